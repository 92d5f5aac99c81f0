"""The spans as trees, in arrays. Orphans become roots, cycles are cut and duplicates dropped."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from casegraph.core.postings import Longs
from casegraph.graph_model.pod_names import component_of
from casegraph.graph_model.signals import Call

Flags = NDArray[np.bool_]
ROOT = -1
"""The parent of a span that has none."""
_SURE_CALLEE = 0.9
"""The share of a client span's answers that must come from one service for it to be expected."""
_ERROR_HANDLER = re.compile(r"(error|exception)s?_?(controller|handler)", re.IGNORECASE)
"""A web framework runs one for an exception that nothing caught, and may set no status."""


@dataclass(frozen=True)
class Spans:
    """Each array has an entry for each span. Spans are in the order of their starts."""

    services: list[str]
    operations: list[str]
    """A name is here once for each service that has it."""
    row: Longs
    """In the table."""
    service: Longs
    operation: Longs
    trace: Longs
    parent: Longs
    start: Longs
    duration: Longs
    error: Flags

    def __len__(self) -> int:
        return len(self.start)

    @cached_property
    def end(self) -> Longs:
        return np.asarray(self.start + self.duration)

    @cached_property
    def children(self) -> Longs:
        """The spans that have a parent."""
        return np.flatnonzero(self.parent != ROOT)

    @cached_property
    def called(self) -> Longs:
        """The spans whose parent is in another service."""
        children = self.children
        return np.asarray(children[self.service[children] != self.caller[children]])

    @cached_property
    def is_entry(self) -> Flags:
        """Whether a request enters a service with this span."""
        is_entry = self.parent == ROOT
        is_entry[self.called] = True
        return np.asarray(is_entry)

    @cached_property
    def entry(self) -> Longs:
        """The span with which the request entered this span's service."""
        return furthest(np.where(self.is_entry, np.arange(len(self)), self.parent))

    @cached_property
    def visits(self) -> Longs:
        """The entries, but for those that the edges of the window may have cut short."""
        is_whole = (self.start >= self.end.min()) & (self.end <= self.start.max())
        # Nor is an orphan, whose operation usually runs inside a visit.
        is_inner = np.bincount(self.operation, self.is_entry) < np.bincount(self.operation) / 2
        is_orphan = (self.parent == ROOT) & is_inner[self.operation]
        return np.flatnonzero(self.is_entry & is_whole & ~is_orphan)

    @cached_property
    def child_count(self) -> Longs:
        return np.bincount(self.parent[self.children], minlength=len(self))

    @cached_property
    def answers(self) -> Longs:
        """The entries whose parent is a client's span: one that does nothing but call them."""
        parent = self.parent[self.called]
        is_client = (self.child_count[parent] == 1) & ~self.is_entry[parent]
        return np.asarray(self.called[is_client])

    @cached_property
    def callee(self) -> Longs:
        """The service that each client's span called, or usually calls. -1 for other self."""
        callee = np.full(len(self), -1)
        answers = self.answers
        if not len(answers):
            return callee
        # Clients' spans often share a name, such as GET, so their order in the visit is used too.
        namesakes = paired(self.entry, self.operation)
        order = np.argsort(namesakes, kind="stable")
        rank = np.empty_like(order)
        rank[order] = np.arange(len(order)) - np.searchsorted(namesakes[order], namesakes[order])
        role = paired(paired(self.operation[self.entry], self.operation), rank)
        client = self.parent[answers]
        pairs = paired(role[client], self.service[answers])
        _, example, counts = np.unique(pairs, return_index=True, return_counts=True)
        sure = example[counts >= _SURE_CALLEE * np.bincount(role[client])[role[client[example]]]]
        usual = np.full(role.max() + 1, -1)
        usual[role[client[sure]]] = self.service[answers[sure]]
        callee = np.where((self.child_count == 0) & ~self.is_entry, usual[role], callee)
        callee[client] = self.service[answers]
        return callee

    @cached_property
    def unanswered(self) -> Longs:
        """The clients' spans that have no child, although such a span usually has one."""
        return np.flatnonzero((self.callee >= 0) & (self.child_count == 0))

    @cached_property
    def clock_error(self) -> Longs:
        """What to add to each span's times to put them on the clock of its trace's root.

        An answer outside its caller's span is moved to its middle, as Jaeger does."""
        called = self.called
        parent = self.parent[called]
        early = self.start[parent] - self.start[called]
        room = self.duration[parent] - self.duration[called]
        is_outside = (early > 0) | (self.end[called] > self.end[parent])
        error = np.zeros(len(self), np.int64)
        error[called] = np.where(is_outside & (room >= 0), early + room // 2, np.maximum(early, 0))
        above = np.where(self.parent == ROOT, np.arange(len(self)), self.parent)
        # Each round doubles the number of ancestors that are summed. Roots add nothing.
        while (self.parent[above] != ROOT).any():
            error += error[above]
            above = above[above]
        return error

    def service_of(self, span: int) -> str:
        return self.services[int(self.service[span])]

    def operation_of(self, span: int) -> str:
        return self.operations[self.operation[span]] or "a request"

    def own_times(self) -> Longs:
        """For each entry, the time in which it waited for no other service.

        Only the starts of its calls are compared with each other, as clocks may differ."""
        calls = self.called.copy()
        calls[np.isin(calls, self.answers)] = self.parent[self.answers]
        calls = np.r_[calls, self.unanswered]
        visit = self.entry[self.parent[calls]]
        order = np.lexsort((self.start[calls], visit))
        calls, visit = calls[order], visit[order]
        length = np.minimum(self.duration[calls], self.duration[visit])
        first = calls[np.searchsorted(visit, visit)]
        offset = np.minimum(self.start[calls] - self.start[first], self.duration[visit])
        # Visits are laid end to end on one line, so one running maximum serves them all.
        room = 2 * self.duration
        begin = (np.cumsum(room) - room)[visit] + offset
        reached = np.maximum.accumulate(np.r_[0, begin + length])
        newly_covered = reached[1:] - np.maximum(reached[:-1], begin)
        covered = np.bincount(visit, newly_covered, minlength=len(self)).astype(np.int64)
        return np.asarray(np.maximum(self.duration - covered, 0))

    @cached_property
    def caller(self) -> Longs:
        """The service of the parent. For a root it is one more than the last service."""
        return np.where(self.parent == ROOT, len(self.services), self.service[self.parent])

    def calls(self) -> set[Call]:
        count = len(self.services)
        edges = self.service[self.parent[self.called]] * count + self.service[self.called]
        return {
            (self.services[edge // count], self.services[edge % count]) for edge in np.unique(edges)
        }


def spans_of(table: pa.Table) -> Spans:
    start = table["time"].cast(pa.int64()).to_numpy()
    pods, pod = encoded(table["service"])
    services, service_of_pod = np.unique([component_of(name) for name in pods], return_inverse=True)
    service = service_of_pod[pod]
    trace = _codes(table["trace"])
    ids = _codes(pa.chunked_array(table["span"].chunks + table["parent"].chunks))
    span_key, parent_key = np.split(paired(np.tile(trace, 2), ids), 2)
    kept = np.sort(np.unique(paired(span_key, service), return_index=True)[1])
    kept = kept[np.argsort(start[kept], kind="stable")]
    names, name = encoded(table["operation"])
    operation = paired(service[kept], name[kept])
    example = kept[np.unique(operation, return_index=True)[1]]
    is_handler = np.array([bool(_ERROR_HANDLER.search(written)) for written in names])
    return Spans(
        services=services.tolist(),
        operations=[names[code] for code in name[example]],
        row=kept,
        service=service[kept],
        operation=operation,
        trace=trace[kept],
        parent=_parents(span_key[kept], parent_key[kept]),
        start=start[kept],
        duration=table["duration_us"].to_numpy()[kept],
        error=(table["error"].to_numpy() | is_handler[name])[kept],
    )


def encoded(column: pa.ChunkedArray) -> tuple[list[str], Longs]:
    """The distinct texts, and each row's place among them."""
    coded = column.combine_chunks().dictionary_encode()
    return coded.dictionary.to_pylist(), coded.indices.to_numpy().astype(np.int64)


def _codes(column: pa.ChunkedArray) -> Longs:
    coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    return np.asarray(coded.indices.to_numpy(), dtype=np.int64)


def paired(first: Longs, second: Longs) -> Longs:
    """Numbers the distinct pairs from 0, in their order."""
    return np.unique(first * (second.max(initial=0) + 1) + second, return_inverse=True)[1]


def furthest(step: Longs) -> Longs:
    """Where repeated steps lead: to a place that steps to itself, or into a cycle."""
    for _ in range(len(step).bit_length()):
        doubled = step[step]
        if np.array_equal(doubled, step):
            break
        step = doubled
    return step


def _parents(span_key: Longs, parent_key: Longs) -> Longs:
    place = np.arange(len(span_key))
    place_of_key = np.full(max(span_key.max(), parent_key.max()) + 1, ROOT)
    place_of_key[span_key] = place
    parent = place_of_key[parent_key]
    # Going up ends at a root or in a cycle, each of whose spans is then made a root.
    parent[furthest(np.where(parent == ROOT, place, parent))] = ROOT
    return parent
