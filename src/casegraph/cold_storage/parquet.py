"""The layout of a cold file.

`record` is what casegraph reads back. The typed columns are for other tools.
"""

import json
from collections.abc import Callable, Sequence
from itertools import accumulate, groupby, pairwise
from operator import attrgetter
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from casegraph.core import byte_vectors
from casegraph.core.terms import as_number
from casegraph.core.workers import mapped
from casegraph.embedding.vector_space import width_in
from casegraph.errors import FormatVersionError
from casegraph.graph_model.models import Decision, Outcome, Reflection
from casegraph.stores.store import StoredEpisode

COLD_FORMAT = 2
"""In format 1, each step of a record repeated all earlier conditions. Both formats are read."""
ROW_GROUP = 500
"""By judgement, as a read of one row decodes its whole group. Readers count on it: see `_take`."""
_FORMAT_KEY = b"casegraph.format"
_VECTORS_KEY = b"casegraph.vectors"
"""It is `int8` where they are codes. A file without it, as in format 1, has float32."""
_GROUPS_IN_A_TASK = 4
"""Row groups that one core lays out at a time. By judgement: about a tenth of a second's work."""
_COPIED_FIELDS = ["id", "time", "owner", "agent", "cause", "detail", "action", "url"]
"""The columns that hold an episode's field of the same name."""
_STORED_COLUMNS = ["id", "scene_name", "embedder", "record", "vectors"]
_ZSTD_LEVELS = {"text": 6, "record": 6}
"""Prose gains most from a level above 1, and little more from one above this."""
_REPEATING_COLUMNS = [
    *("scene_name", "owner", "agent", "cause", "confirmed_by", "embedder"),
    "words.key_value.value.list.element",
]


def _list_of(**fields: Any) -> Any:
    return pa.list_(pa.struct(fields))


_TEXT = pa.string()
_NUMBER = pa.float64()
_TIME = pa.timestamp("us", "UTC")
_CONDITIONS = {"numbers": pa.map_(_TEXT, _NUMBER), "words": pa.map_(_TEXT, pa.list_(_TEXT))}
_REFLECTIONS = _list_of(
    tag_type=_TEXT, suggestion=_TEXT, severity=_NUMBER, rule_id=_TEXT, rule_version=pa.int32()
)
SCHEMA = pa.schema(
    {
        **dict.fromkeys(["id", "scene_name"], _TEXT),
        "time": _TIME,
        **dict.fromkeys(
            ["owner", "agent", "text", "cause", "detail", "action", "url", "confirmed_by"], _TEXT
        ),
        **_CONDITIONS,
        "decisions": _list_of(
            id=_TEXT,
            text=_TEXT,
            decision_type=_TEXT,
            time=_TIME,
            expected=_NUMBER,
            **_CONDITIONS,
            evidence=_list_of(
                source_type=_TEXT, source_id=_TEXT, relevance=_NUMBER, status=_TEXT, summary=_TEXT
            ),
            outcomes=_list_of(
                metric=_TEXT,
                value=_NUMBER,
                value_text=_TEXT,
                unit=_TEXT,
                success=pa.bool_(),
                impact=_NUMBER,
                time=_TIME,
                reflections=_REFLECTIONS,
            ),
        ),
        "reflections": _REFLECTIONS,
        "embedder": _TEXT,
        "vectors": pa.large_binary(),
        "record": pa.large_string(),
    },
    metadata={_FORMAT_KEY: str(COLD_FORMAT), _VECTORS_KEY: "int8"},
)


def with_codes(episodes: Sequence[StoredEpisode]) -> list[StoredEpisode]:
    """As a file holds them: their vectors at eight bits a number, and no place in the hot store."""
    return _converted(episodes, byte_vectors.packed)


def _converted(
    episodes: Sequence[StoredEpisode], convert: Callable[[bytes, int], bytes]
) -> list[StoredEpisode]:
    """Many rows' vectors are converted in one call, and then cut apart again."""
    found = []
    for start in range(0, len(episodes), ROW_GROUP):
        for embedder, run in groupby(episodes[start : start + ROW_GROUP], attrgetter("embedder")):
            rows = list(run)
            before = b"".join([row.vectors for row in rows])
            after = convert(before, width_in(embedder)) if before else b""
            sizes = (len(row.vectors) * len(after) // max(len(before), 1) for row in rows)
            spans = pairwise(accumulate(sizes, initial=0))
            found += [
                StoredEpisode(row.id, row.scene, 0, 0, embedder, row.record, after[first:end])
                for row, (first, end) in zip(rows, spans, strict=True)
            ]
    return found


def encode(coded: Sequence[StoredEpisode]) -> bytes:
    """Of episodes that have been through `with_codes`."""
    size = ROW_GROUP * _GROUPS_IN_A_TASK
    tasks = (coded[start : start + size] for start in range(0, len(coded), size))
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        SCHEMA,
        compression="zstd",
        compression_level=_ZSTD_LEVELS,
        use_dictionary=_REPEATING_COLUMNS,
        write_statistics=["time", "cause"],
        write_page_checksum=True,
    ) as writer:
        for tables in mapped(_row_groups, tasks):
            for table in tables:
                writer.write_table(table)
    return bytes(sink.getvalue().to_pybytes())


def _row_groups(coded: Sequence[StoredEpisode]) -> list[Any]:
    groups = (coded[start : start + ROW_GROUP] for start in range(0, len(coded), ROW_GROUP))
    return [pa.Table.from_pylist([_row(stored) for stored in group], SCHEMA) for group in groups]


def decode(source: Any, rows: Sequence[int] | None = None) -> list[StoredEpisode]:
    """Every row of a file or of its bytes, or those named. Their vectors are float32."""
    file = _opened(source)
    held = _as_held(file, rows)
    has_codes = _VECTORS_KEY in (file.metadata.metadata or {})
    return _converted(held, byte_vectors.unpacked) if has_codes else held


def decode_coded(source: Any) -> list[StoredEpisode]:
    """What `encode` was given."""
    return _as_held(_opened(source), None)


def has_codes(source: Any) -> bool:
    """Whether it holds its vectors at a byte a number, and not as float32."""
    return _VECTORS_KEY in (_opened(source).metadata.metadata or {})


def _as_held(file: Any, rows: Sequence[int] | None) -> list[StoredEpisode]:
    table = file.read(_STORED_COLUMNS, use_threads=False) if rows is None else _take(file, rows)
    columns = zip(
        table["id"].to_pylist(),
        table["scene_name"].to_pylist(),
        table["embedder"].to_pylist(),
        table["record"].cast(pa.large_binary()).to_pylist(),
        table["vectors"].to_pylist(),
        strict=True,
    )
    return [
        StoredEpisode(id, scene, 0, 0, embedder, record, vectors)
        for id, scene, embedder, record, vectors in columns
    ]


def _take(file: Any, rows: Sequence[int]) -> Any:
    """Reads only the groups that hold these rows. Every group but the last is full."""
    groups = sorted({row // ROW_GROUP for row in rows})
    table = file.read_row_groups(groups, _STORED_COLUMNS, use_threads=False)
    start_of_group = {group: position * ROW_GROUP for position, group in enumerate(groups)}
    places = [start_of_group[row // ROW_GROUP] + row % ROW_GROUP for row in rows]
    return pa.concat_tables([table.slice(place, 1) for place in places])


def decode_names(source: Any) -> list[tuple[str, str | None, list[str]]]:
    """Each row's id, owner and later decisions' ids, without reading the rest."""
    table = _opened(source).read(["id", "owner", "decisions.list.element.id"], use_threads=False)
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return [(id, owner, [each["id"] for each in decisions]) for id, owner, decisions in rows]


def _opened(source: Any) -> Any:
    if isinstance(source, bytes):
        source = pa.BufferReader(source)
    file = pq.ParquetFile(source, page_checksum_verification=True)
    metadata = file.metadata.metadata or {}
    found = int(metadata.get(_FORMAT_KEY, 0))
    if found > COLD_FORMAT:
        raise FormatVersionError(
            f"A cold file has format {found}, and this casegraph reads up to {COLD_FORMAT}. "
            "Upgrade casegraph."
        )
    return file


def _row(stored: StoredEpisode) -> dict[str, Any]:
    episode = stored.episode()
    return {
        # Only what the columns need: models that outlive their row burden the garbage collector.
        **{name: getattr(episode, name) for name in _COPIED_FIELDS},
        **_conditions(episode.conditions),
        "scene_name": episode.scene,
        "text": episode.text,
        "confirmed_by": episode.confirmations[-1].by if episode.confirmations else None,
        "decisions": tuple(map(_decision, episode.decisions[1:])),
        "reflections": _reflections(episode.reflections),
        "embedder": stored.embedder,
        "vectors": stored.vectors,
        "record": stored.record,
    }


def _decision(decision: Decision) -> dict[str, Any]:
    return {
        **vars(decision),
        **_conditions(decision.conditions),
        "expected": None if decision.expected is None else as_number(decision.expected),
        "evidence": [vars(each) for each in decision.evidence],
        "outcomes": [_outcome(each) for each in decision.outcomes],
    }


def _outcome(outcome: Outcome) -> dict[str, Any]:
    return {
        **vars(outcome),
        "value": as_number(outcome.value),
        "value_text": _word(outcome.value),
        "reflections": _reflections(outcome.reflections),
    }


def _reflections(reflections: Sequence[Reflection]) -> tuple[dict[str, Any], ...]:
    return tuple(map(vars, reflections))


def _conditions(conditions: dict[str, Any]) -> dict[str, Any]:
    numbers, words = [], []
    for name, value in conditions.items():
        if isinstance(value, list):
            words.append((name, tuple(map(_word, value))))
            continue
        number = as_number(value)
        if number is None:
            words.append((name, (_word(value),)))
        else:
            numbers.append((name, number))
    return {"numbers": tuple(numbers), "words": tuple(words)}


def _word(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
