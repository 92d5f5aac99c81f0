"""A first pass over cases in JSON. What it learns decides how each row is read."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from casegraph.case_files.event_logs import id_of
from casegraph.case_files.json_conditions import JsonCondition
from casegraph.case_files.options import ReadOptions
from casegraph.case_files.results import Row
from casegraph.case_files.roles import spelled_alike
from casegraph.case_files.tables.cells import ValueSet
from casegraph.case_files.tables.times import ORDERS, written_readings


class JsonSurvey:
    """Exported episodes are left out, as they hold what was stored."""

    def __init__(self, batches: Iterable[list[Row]], options: ReadOptions) -> None:
        self.conditions: dict[tuple[str, str], JsonCondition] = {}
        """By scene and name."""
        self.ids: Counter[str] = Counter()
        """Counted only in an event log."""
        self.spelled_alike: dict[str, None] = {}
        self.date_orders: set[str] = set()
        """Day first or month first, as dates such as 13/2/10 show."""
        self._options = options
        self._na = ValueSet(options.na) if options.na else None
        for batch in batches:
            cases = [row.fields for row in batch if "trajectory" not in row.fields]
            self._add_fields(cases)
            self._add_conditions(cases)

    def _add_fields(self, cases: list[dict[str, Any]]) -> None:
        for case in cases:
            id = id_of(case) if self._options.event_log else None
            if id is not None:
                self.ids[id] += 1
            order = _order_shown(case.get("time"))
            if order:
                self.date_orders.add(order)

    def _add_conditions(self, cases: list[dict[str, Any]]) -> None:
        values_of: dict[tuple[str, str], list[Any]] = defaultdict(list)
        for case in cases:
            scene = scene_of(case)
            for name, value in given_conditions(case, self._na).items():
                values_of[scene, name].append(value)
        for (scene, name), values in values_of.items():
            if (scene, name) not in self.conditions:
                self.conditions[scene, name] = JsonCondition(name, self._options.decimal)
            self.conditions[scene, name].add(values)
        # No one case can hold two spellings of a name unless the batch as a whole does.
        if spelled_alike({name for _, name in values_of}):
            for case in cases:
                alike = spelled_alike(given_conditions(case, self._na))
                self.spelled_alike.update(dict.fromkeys(alike))


def scene_of(case: dict[str, Any]) -> str:
    """The key under which a case's conditions are surveyed."""
    return str(case.get("scene"))


def given_conditions(case: dict[str, Any], na: ValueSet | None) -> dict[str, Any]:
    """A copy of the case's conditions without null, NaN and the values of --na."""
    conditions = case.get("conditions")
    if not isinstance(conditions, dict):
        return {}
    # Only NaN differs from itself. This runs twice for every value, so it makes no call.
    given = {
        name: value for name, value in conditions.items() if value is not None and value == value
    }
    if na is None:
        return given
    return {name: value for name, value in given.items() if value not in na}


def _order_shown(time: Any) -> str | None:
    """Day first or month first, if this time can be read in only one of them."""
    if not isinstance(time, str) or time[: len("YYYY")].isdigit():
        return None
    orders = written_readings(time).keys() & set(ORDERS)
    return orders.pop() if len(orders) == 1 else None
