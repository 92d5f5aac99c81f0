"""Counts a log's entries by kind: the component, the level, the template and the exception."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from casegraph.core.postings import Longs
from casegraph.graph_model.pod_names import component_of
from casegraph.telemetry.logs.columns import first_rows, holding, mapped
from casegraph.telemetry.logs.exceptions import HAS_TRACE, Raised, raised_in
from casegraph.telemetry.logs.templates import WILDCARD, templates_in

_BATCH_ROWS = 100_000
_MOST_KINDS = 20_000
_MOST_KINDS_OF_TROUBLE = 40_000
"""By judgement. Past these, further templates count as one, which bounds time and memory."""
_FEWEST_VARIANTS = 5
"""By judgement: so many words in one place of one template are values, such as users' names."""
_FEWEST_WORDS = 3
_MOST_WORDS = 24
_WORD = re.compile(r"[^\W\d][\w.-]*")

_NEGATED = (
    r"(?i)(?:\bno|without|\*|zero) (?:errors|failures)\b|\bno error"
    r"|\b(?:errors|failed|failures)[=:] ?\*(?:$|[ ,])|\berror\W{1,3}(?:nil|null|none|false)"
)
_ERROR_WORDS = (
    r"(?i)\b(?:errors?|fatal|panic|fail(?:ed|ure|s)?|refused|denied|timed out|unable to|cannot"
    r"|could not|out of memory|oom-?kill|killed|segfault|segmentation fault|deadlock|unreachable)\b"
    r"|\w(?-i:Exception|Error)\b|\bexception\b"
)
_SERVER_ERROR = r"""(?i)(?:status|code|HTTP/\*"|HTTP)\W{1,3}5\d\d\b"""


class Kind(NamedTuple):
    component: str
    level: str
    """Where the log gives none, what the words suggest. Fatal counts as error."""
    template: str
    raised: Raised | None


@dataclass(frozen=True)
class Events:
    kinds: list[Kind]
    numbers: NDArray[np.int32]
    """The kind of each entry."""
    times: Longs
    """Of each entry. One without a time is taken to be at the onset."""


def events_in(table: pa.Table, onset_us: int) -> Events:
    known: dict[Kind, int] = {}
    batches = table.to_batches(_BATCH_ROWS)
    parts = [_numbered(batch, known) for batch in batches if len(batch)]
    pa.default_memory_pool().release_unused()
    merged: dict[Kind, int] = {}
    renumbered = [merged.setdefault(kind, len(merged)) for kind in _without_values(list(known))]
    numbers = np.array(renumbered, np.int32)[np.concatenate(parts)]
    times = table["time"].cast(pa.int64()).fill_null(onset_us)
    return Events(list(merged), numbers, times.to_numpy())


def _numbered(batch: pa.RecordBatch, known: dict[Kind, int]) -> NDArray[np.int32]:
    """Adds the kinds that are not yet known."""
    templates = templates_in(batch["message"])
    has_trace = holding(templates.samples, HAS_TRACE)
    traces: dict[Raised | None, int] = {None: 0}
    trace_numbers = np.zeros(len(has_trace), np.int64)
    trace_numbers[has_trace] = [
        traces.setdefault(raised_in(message), len(traces))
        for message in templates.samples.filter(has_trace).to_pylist()
    ]
    texts = templates.texts.dictionary_encode()
    text_numbers = texts.indices.to_numpy()
    components = mapped(batch["source"].fill_null(""), component_of, pa.string())
    levels = batch["level"].fill_null("")

    keys = (trace_numbers * len(texts.dictionary) + text_numbers)[templates.numbers]
    for column in (components, levels):
        encoded = column.dictionary_encode()
        keys = keys * len(encoded.dictionary) + encoded.indices.to_numpy()
    distinct = pa.array(keys).dictionary_encode()
    rows = first_rows(distinct.indices.to_numpy(), len(distinct.dictionary))

    chosen = templates.texts.take(templates.numbers[rows])
    raised = list(traces)
    exceptions = [raised[number] for number in trace_numbers[templates.numbers[rows]]]
    kinds = map(
        Kind,
        components.take(rows).to_pylist(),
        _levels(levels.take(rows), chosen, has_trace[templates.numbers[rows]]),
        chosen.to_pylist(),
        exceptions,
    )
    numbers = np.array([_number_of(kind, known) for kind in kinds], np.int32)
    return np.asarray(numbers[distinct.indices.to_numpy()])


def _levels(given: pa.Array, templates: pa.Array, has_trace: NDArray[np.bool_]) -> list[str]:
    levels = given.to_numpy(zero_copy_only=False)
    reads_as_error = has_trace | (holding(templates, _ERROR_WORDS) & ~holding(templates, _NEGATED))
    is_error = (levels == "fatal") | ((levels == "") & reads_as_error)
    is_error |= holding(templates, _SERVER_ERROR) & (levels != "warning")
    levels[(levels == "") | (levels == "debug")] = "info"
    levels[is_error] = "error"
    return list(levels)


def _number_of(kind: Kind, known: dict[Kind, int]) -> int:
    most = _MOST_KINDS if kind.level == "info" else _MOST_KINDS_OF_TROUBLE
    if len(known) >= most and kind not in known:
        kind = Kind(kind.component, kind.level, WILDCARD, None)
    return known.setdefault(kind, len(known))


def _without_values(kinds: list[Kind]) -> list[Kind]:
    """Stars a word that varies in an otherwise equal template, as a user's name does."""
    variants = Counter(gap for kind in kinds for gap in _gaps(kind))
    starred = []
    for kind in kinds:
        common = max(_gaps(kind), key=variants.__getitem__, default=None)
        if common is not None and variants[common] >= _FEWEST_VARIANTS:
            kind = kind._replace(template=common[-1])
        starred.append(kind)
    return starred


def _gaps(kind: Kind) -> Iterator[tuple[str, str, str]]:
    """The template with each word starred in turn. A code is no value, and stays."""
    words = list(_WORD.finditer(kind.template))
    if len(words) < _FEWEST_WORDS or kind.raised is not None:
        return
    for word in words[1:_MOST_WORDS]:
        starred = kind.template[: word.start()] + WILDCARD + kind.template[word.end() :]
        yield kind.component, kind.level, starred
