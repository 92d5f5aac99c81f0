"""What a scene's history says of each fix, for one incident."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from casegraph.core.actions.normal_form import AND
from casegraph.core.lazy import lazy_property
from casegraph.core.postings import Floats, Longs
from casegraph.core.terms import action_name
from casegraph.core.values import Conditions
from casegraph.curation.action_wordings import is_short_for
from casegraph.diagnosis.fix_conditions import chance_under, in_words
from casegraph.diagnosis.fix_record import FixRecord, Method, Row
from casegraph.diagnosis.results import Action
from casegraph.graph_model.curation import Curation, read_curation
from casegraph.graph_model.entries import HasBody
from casegraph.index.scene import SceneView

_PAIRS_REMEMBERED = 1 << 12
"""Of wordings. Every plan compares its first fix with each of the others."""


class FixTable(NamedTuple):
    """The arrays are by action and then by cause."""

    keys: tuple[str, ...]
    names: tuple[str, ...]
    worked: Longs
    failed: Longs
    chance: Floats
    """That the action works, given the cause and the incident's conditions."""


class Fixes:
    def __init__(
        self, scene: SceneView, curation: Curation, conditions: Conditions, exclude: str | None
    ) -> None:
        self._scene = scene
        self._curation = curation
        self._conditions = conditions
        self._keys: dict[str, str] = {}
        self._record = FixRecord(scene, curation.action_names(scene.name), exclude)
        self._ignored = curation.ignored.get(scene.name, ())
        self._given: dict[str, float] = {}
        self._given_by_key: dict[str, float] = {}

    def table(self, causes: Sequence[str]) -> FixTable:
        """Its actions are those that worked most for each cause, and those that failed most."""
        record = self._record
        actions = dict.fromkeys(each for cause in causes for each in record.actions_for(cause))
        rows = record.rows(list(actions))
        columns = np.array([record.column(cause) for cause in causes], np.int64)
        shape = len(rows), len(record.columns) + 1
        chance = np.array([row.chance for row in rows]).reshape(shape)[:, columns]
        for at, row in enumerate(rows):
            if row.mixed:
                self._apply_conditions(row, causes, chance[at])
        return FixTable(
            keys=tuple(row.key for row in rows),
            names=tuple(row.name for row in rows),
            worked=np.array([row.worked for row in rows], np.int64).reshape(shape)[:, columns],
            failed=np.array([row.failed for row in rows], np.int64).reshape(shape)[:, columns],
            chance=chance,
        )

    def key(self, wording: str) -> str:
        """The same for all wordings of one action, and for one that is close to no other."""
        if wording not in self._keys:
            self._keys[wording] = self._record.meant_by(wording)
        return self._keys[wording]

    def covered_by(self, wording: str) -> list[str]:
        """The names of the other known actions that have been tried once this one has.

        A known action that is merely more exact covers only those that cure a cause of its own.
        "Restart the db pods" is not "Restart the pods", where they are for different causes.
        """
        own = self._record.row(self.key(wording))
        clauses = action_name(wording).split(AND)
        return [
            row.name
            for row in self._record.rows_within(wording)
            if not own.worked.any() or row.key in clauses or (own.worked * row.worked).any()
        ]

    def retells(self, name: str, tried: str) -> bool:
        """Whether a known action looks like the one that was tried, told in more detail.

        It must have cured only causes for which that one has always worked.
        """
        if not _is_briefer(tried, name):
            return False
        record = self._record
        brief, detailed = record.row(self.key(tried)), record.row(self.key(name))
        if not record.names.apart.isdisjoint([brief.key, detailed.key]):
            return False
        cured = detailed.worked > 0
        return bool(cured.any() and brief.worked[cured].all() and not brief.failed[cured].any())

    def common_names(self) -> list[str]:
        """Of the actions that are listed for the commonest causes."""
        return [row.name for row in self._record.common_rows()]

    def knows(self, wording: str) -> bool:
        """Whether a confirmed episode has tried it."""
        return bool(self._record.row(self.key(wording)).name)

    def chances(self, wording: str, causes: Sequence[str]) -> Floats:
        """That it works for each cause. They are all near 0 for an action that is not known."""
        row = self._record.row(self.key(wording))
        chances = row.chance[[self._record.column(cause) for cause in causes]]
        self._apply_conditions(row, causes, chances)
        return chances

    def condition_for(self, key: str, cause: str) -> str | None:
        """When the action works for this cause, such as "load < 0.8", if the history shows it."""
        return in_words(self._record.splits(self._record.row(key), cause, self._ignored))

    def episodes(self, key: str, cause: str | None, worked: bool, most: int) -> tuple[str, ...]:
        """The ids of those in which it worked, or failed, latest first."""
        return self._record.episodes(self._record.row(key), cause, worked)[:most]

    def actions(self, cause: str) -> tuple[Action, ...]:
        """Those that worked most come first."""
        actions = []
        for row, action in self._record.listed(cause):
            splits = self._record.splits(row, cause, self._ignored)
            if splits:
                chance = chance_under(action.chance, splits, self._conditions)
                action = action.model_copy(update={"chance": chance, "when": in_words(splits)})
            actions.append(action)
        return tuple(actions)

    def how_checked(self, condition: str) -> Method:
        """How confirmed episodes usually looked at it, and the latest that did it that way."""
        return self._record.method(condition)

    def cost(self, wording: str, given: Mapping[str, float]) -> float | None:
        """Of an action: as the question gives it, or else as the scene has it stored."""
        if not given and not self._stored_by_key:
            return None
        key = self.key(wording)
        if given != self._given:
            self._given, self._given_by_key = dict(given), self._by_key(given)
        return self._given_by_key.get(key, self._stored_by_key.get(key))

    @lazy_property
    def _stored_by_key(self) -> dict[str, float]:
        return self._by_key(self._curation.costs.get(self._scene.name, {}))

    def _by_key(self, costs: Mapping[str, float]) -> dict[str, float]:
        """Of two costs for one action the higher stands, so that "never" is never lost."""
        kinds = self._scene.kinds
        by_key = {}
        for name in sorted(costs, key=costs.__getitem__):
            is_a_check = kinds.spelling(name) in kinds.names
            by_key[self._record.names.key(name) if is_a_check else self.key(name)] = costs[name]
        return by_key

    def _apply_conditions(self, row: Row, causes: Sequence[str], chances: Floats) -> None:
        if not row.mixed or not self._conditions:
            return
        for at, cause in enumerate(causes):
            if self._record.columns.get(cause) in row.mixed:
                splits = self._record.splits(row, cause, self._ignored)
                if splits:
                    chances[at] = chance_under(chances.item(at), splits, self._conditions)


@lru_cache(maxsize=_PAIRS_REMEMBERED)
def _is_briefer(wording: str, than: str) -> bool:
    return is_short_for(action_name(wording), action_name(than))


def fixes_of(
    scene: SceneView,
    entries: Mapping[str, HasBody],
    conditions: Conditions,
    exclude: str | None = None,
) -> Fixes:
    """`conditions` are in the scene's own terms. The episode `exclude` is left out."""
    return Fixes(scene, read_curation(entries), conditions, exclude)
