"""The layout of a cold file. `record` is what casegraph reads back; the typed columns are for other tools."""

import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from casegraph.core.terms import as_number
from casegraph.errors import FormatVersionError
from casegraph.graph_model.models import Decision, Reflection
from casegraph.stores.store import StoredEpisode

COLD_FORMAT = 2
"""In format 1, each step of a record repeated all earlier conditions. Both formats are read."""
ROW_GROUP = 500
_FORMAT_KEY = b"casegraph.format"
_OWN = ["id", "time", "owner", "agent", "cause", "detail", "action", "url"]
_STORED = ["id", "scene_name", "embedder", "record", "vectors"]


def _list_of(**fields: Any) -> Any:
    return pa.list_(pa.struct(fields))


_TEXT, _NUMBER, _TIME = pa.string(), pa.float64(), pa.timestamp("us", "UTC")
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
    metadata={_FORMAT_KEY: str(COLD_FORMAT)},
)


def encode(episodes: Sequence[StoredEpisode]) -> bytes:
    sink = pa.BufferOutputStream()
    repeating = ["scene_name", "owner", "agent", "cause", "confirmed_by", "embedder"]
    options = dict(
        use_dictionary=repeating, write_statistics=["time", "cause"], write_page_checksum=True
    )
    with pq.ParquetWriter(sink, SCHEMA, compression="zstd", **options) as writer:
        for start in range(0, len(episodes), ROW_GROUP):
            writer.write_table(
                pa.Table.from_pylist(
                    [_row(each) for each in episodes[start : start + ROW_GROUP]], SCHEMA
                )
            )
    return bytes(sink.getvalue().to_pybytes())


def decode(source: Any, rows: Sequence[int] | None = None) -> list[StoredEpisode]:
    """Every row of a file or of its bytes, or those named."""
    file = _opened(source)
    if rows is None:
        table = file.read(_STORED, use_threads=False)
    else:
        groups = {group: at for at, group in enumerate(sorted({row // ROW_GROUP for row in rows}))}
        places = [groups[row // ROW_GROUP] * ROW_GROUP + row % ROW_GROUP for row in rows]
        table = file.read_row_groups(list(groups), _STORED, use_threads=False)
        table = pa.concat_tables([table.slice(place, 1) for place in places])
    columns = [
        table[name].cast(pa.large_binary()) if name == "record" else table[name] for name in _STORED
    ]
    return [
        StoredEpisode(id, scene, 0, 0, embedder, record, vectors)
        for id, scene, embedder, record, vectors in zip(
            *(column.to_pylist() for column in columns), strict=True
        )
    ]


def decode_names(source: Any) -> list[tuple[str, str | None, list[str]]]:
    """Each row's id, owner and later decisions' ids, without reading the rest."""
    table = _opened(source).read(["id", "owner", "decisions.list.element.id"], use_threads=False)
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return [(id, owner, [each["id"] for each in decisions]) for id, owner, decisions in rows]


def _opened(source: Any) -> Any:
    file = pq.ParquetFile(
        pa.BufferReader(source) if isinstance(source, bytes) else source,
        page_checksum_verification=True,
    )
    if (found := int((file.metadata.metadata or {}).get(_FORMAT_KEY, 0))) > COLD_FORMAT:
        raise FormatVersionError(
            f"A cold file has format {found}, and this casegraph reads up to {COLD_FORMAT}. Upgrade casegraph."
        )
    return file


def _row(stored: StoredEpisode) -> dict[str, Any]:
    episode = stored.episode()
    return {
        # Only what the columns need: models that outlive their row make work for the garbage collector.
        **{name: getattr(episode, name) for name in _OWN},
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
    outcomes = [
        vars(each)
        | {
            "value": as_number(each.value),
            "value_text": _word(each.value),
            "reflections": _reflections(each.reflections),
        }
        for each in decision.outcomes
    ]
    expected = None if decision.expected is None else as_number(decision.expected)
    parts = {
        "expected": expected,
        "evidence": [vars(each) for each in decision.evidence],
        "outcomes": outcomes,
    }
    return vars(decision) | _conditions(decision.conditions) | parts


def _reflections(reflections: Sequence[Reflection]) -> tuple[dict[str, Any], ...]:
    return tuple(map(vars, reflections))


def _conditions(conditions: dict[str, Any]) -> dict[str, Any]:
    numbers, words = [], []
    for name, value in conditions.items():
        if isinstance(value, list):
            words.append((name, tuple(map(_word, value))))
        elif (number := as_number(value)) is None:
            words.append((name, (_word(value),)))
        else:
            numbers.append((name, number))
    return {"numbers": tuple(numbers), "words": tuple(words)}


def _word(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
