"""An event log has a row for each change to a ticket. Here those rows become one case."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from casegraph.case_files.results import Row
from casegraph.case_files.tables.markers import is_sure_marker

_OF_THE_TICKET = ("text", "time")
"""Rows that share an id and agree on these are surely about one ticket."""


def one_row_a_ticket(
    rows: Iterable[Row], repeated_ids: Mapping[str, int], *, declared: bool
) -> Iterator[Row]:
    """`repeated_ids` counts the rows of each id that has several. Only those rows are held.

    Unless the user has `declared` an event log, rows that may be different cases are a bad row.
    """
    waiting: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        id = id_of(row.fields)
        if id is None or id not in repeated_ids:
            yield row
            continue
        waiting[id].append(row)
        if len(waiting[id]) == repeated_ids[id]:
            yield _ticket(id, waiting.pop(id), declared)
    for id, events in waiting.items():
        yield _ticket(id, events, declared)


def id_of(fields: Mapping[str, Any]) -> str | None:
    id = fields.get("id")
    return str(id) if isinstance(id, str | int) else None


def repeated(ids: Counter[str]) -> dict[str, int]:
    return {id: count for id, count in ids.items() if count > 1}


def _ticket(id: str, events: Sequence[Row], declared: bool) -> Row:
    for event in events:
        if event.problems:
            # The other rows alone would give the ticket in a state that it has since left.
            return event
    first, last = events[0], events[-1]
    if not (declared or _surely_one_ticket(events)):
        message = (
            f"{id!r} is also on {first.place}, with different content. If each row is a change "
            "to one ticket, pass --event-log. Otherwise give each case its own id."
        )
        return Row(last.place, {"id": id}, (("id", message),))
    return Row(last.place, _merged([event.fields for event in events]))


def _surely_one_ticket(events: Sequence[Row]) -> bool:
    if all(event.fields == events[0].fields for event in events):
        return True
    all_rows_agree_on_one = False
    for name in _OF_THE_TICKET:
        values = [event.fields[name] for event in events if name in event.fields]
        if len(set(values)) > 1:
            return False
        if len(values) == len(events):
            all_rows_agree_on_one = True
    scenes = {event.fields.get("scene") for event in events}
    return all_rows_agree_on_one and len(scenes) == 1


def _merged(events: list[dict[str, Any]]) -> dict[str, Any]:
    """The earliest time, every distinct text, and the latest value of everything else."""
    times = [event["time"] for event in events if "time" in event]
    if len(times) == len(events):
        events = sorted(events, key=lambda event: event["time"])
    ticket: dict[str, Any] = {}
    for event in events:
        for name, value in event.items():
            earlier = ticket.get(name)
            if name == "cause" and earlier and is_sure_marker(value):
                continue
            both_maps = isinstance(earlier, dict) and isinstance(value, dict)
            ticket[name] = {**ticket[name], **value} if both_maps else value
    if times:
        ticket["time"] = min(times)
    texts = [event["text"] for event in events if isinstance(event.get("text"), str)]
    if texts:
        ticket["text"] = "\n".join(dict.fromkeys(texts))
    return ticket
