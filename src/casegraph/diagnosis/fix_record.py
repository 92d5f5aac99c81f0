"""A scene's record of its fixes, apart from any question. It works out only what is asked.

Each result is kept under a digest of the episodes that it rests on. So after a write only that
cause, and the actions that it tried, are worked out again.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import compress, islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from casegraph.core.actions.containment import contained_in
from casegraph.core.lazy import lazy_property
from casegraph.core.postings import Floats, Longs
from casegraph.core.terms import action_name, plain_wording
from casegraph.curation.action_wordings import is_respelling, is_short_for, respellings
from casegraph.diagnosis.fix_chances import bystanders, chances_of, cure_record, scene_rate
from casegraph.diagnosis.fix_conditions import (
    LEAST_OF_A_VERDICT,
    MOST_OF_A_VERDICT,
    Split,
    splits_in,
)
from casegraph.diagnosis.results import Action
from casegraph.graph_model.action_names import ActionNames
from casegraph.index.attempt_conditions import features_at
from casegraph.index.attempts import ActionCounts, Tried, action_key
from casegraph.index.scene import SceneView

T = TypeVar("T")

MOST_CITED = 100
"""Episodes, for one verdict on one action. By judgement, as are the constants below."""
_MOST_CURES = 5
_MOST_FAILURES = 3
"""These two bound the actions that are listed for a cause."""
_COMMON_CAUSES = 30
"""The commonest hold most attempts. They stand for the scene, so a long tail is not counted."""
_CHECKS_READ = 50
_MOST_KEPT = 20_000
_MOST_CELLS_KEPT = 500_000


class Row(NamedTuple):
    """One action, with a value for each of the record's `columns` and one for any other cause."""

    action: int
    key: str
    name: str
    """Empty for an action that was never tried, as `key` is."""
    worked: Longs
    failed: Longs
    interim: Longs
    chance: Floats
    digest: Longs
    mixed: frozenset[int]
    """The columns with enough successes and failures to look for a condition."""


class Method(NamedTuple):
    how: str | None
    episodes: tuple[str, ...]


class _Summary(NamedTuple):
    """Of one cause."""

    actions: tuple[int, ...]
    """The most useful first."""
    cures_worked: float
    cures_failed: float


class _Kept:
    """Results that a scene's next record can use. They hold no part of the index."""

    def __init__(self, names: ActionNames) -> None:
        self.names = names
        self._values: dict[Hashable, tuple[int, Any]] = {}

    def get(self, key: Hashable, digest: int, compute: Callable[[], T]) -> T:
        found = self._values.get(key)
        if found is None or found[0] != digest:
            if len(self._values) >= _MOST_KEPT:
                self._values.clear()
            found = self._values[key] = digest, compute()
        value: T = found[1]
        return value


class _Current:
    """What holds until any episode with a fix or a check changes."""

    def __init__(self, tried: Tried) -> None:
        episodes = tried.episodes()
        self.columns = {cause: column for column, cause in enumerate(episodes)}
        self.episodes = np.array([*episodes.values(), 0], np.int64)
        self.summaries: dict[str, _Summary] = {}
        self.bystanders: dict[str, set[int]] = {}
        self.rows: dict[int, Row] = {}
        self.listed: dict[str, list[tuple[Row, Action]]] = {}


class FixRecord:
    def __init__(self, scene: SceneView, names: ActionNames, exclude: str | None = None) -> None:
        self.names = names
        self.tried = Tried(scene, names, exclude)
        kept: _Kept | None = scene.carried.get("fixes")
        if kept is None or kept.names != names:
            kept = scene.carried["fixes"] = _Kept(names)
        self.kept = kept
        self._current = kept.get("current", self.tried.digest, lambda: _Current(self.tried))
        self.columns = self._current.columns
        """A number for each cause that anything was tried for."""

    def column(self, cause: str) -> int:
        return self.columns.get(cause, len(self.columns))

    def actions_for(self, cause: str) -> tuple[int, ...]:
        """Those that worked most, and then those that failed most."""
        return self._summary(cause).actions if cause in self.columns else ()

    def rows(self, actions: Sequence[int]) -> list[Row]:
        """No action may be given twice."""
        known = self._current.rows
        if len(known) * len(self._current.episodes) > _MOST_CELLS_KEPT or len(known) > _MOST_KEPT:
            known = self._current.rows = {}
        missing = [action for action in actions if action not in known]
        if missing:
            known.update({row.action: row for row in self._counted(missing)})
        return [known[action] for action in actions]

    def episodes(self, row: Row, cause: str | None, worked: bool) -> tuple[str, ...]:
        """The latest `MOST_CITED`, latest first."""
        if cause is None:
            digest = int(row.digest.sum())
        elif (row.worked if worked else row.failed).item(self.column(cause)):
            digest = row.digest.item(self.column(cause))
        else:
            return ()

        def find() -> tuple[str, ...]:
            trials = self.tried.trials(row.action, cause, worked, MOST_CITED)
            return tuple(map(self.tried.id_of, trials))

        return self.kept.get(("ids", row.action, cause, worked), digest, find)

    def listed(self, cause: str) -> list[tuple[Row, Action]]:
        """The cause's actions, with chances for no particular conditions. The best come first."""
        known = self._current.listed
        if cause not in known:
            rows, at = self.rows(self.actions_for(cause)), self.column(cause)
            rows.sort(key=lambda row: row.failed[at] + row.interim[at] - row.worked[at])
            known[cause] = [(row, self._action(row, cause)) for row in rows]
        return known[cause]

    def _action(self, row: Row, cause: str) -> Action:
        column = self.column(cause)
        return Action(
            action=row.name,
            worked=self.episodes(row, cause, worked=True)[::-1],
            failed=self.episodes(row, cause, worked=False)[::-1],
            times_worked=row.worked.item(column),
            times_failed=row.failed.item(column),
            chance=row.chance.item(column),
        )

    def splits(self, row: Row, cause: str, ignored: tuple[str, ...]) -> tuple[Split, ...]:
        """The conditions on which the action's success for this cause depends."""
        column = self.column(cause)
        if column not in row.mixed:
            return ()

        def find() -> tuple[Split, ...]:
            worked = self.tried.trials(row.action, cause, worked=True, most=MOST_OF_A_VERDICT)
            failed = self.tried.trials(row.action, cause, worked=False, most=MOST_OF_A_VERDICT)
            features = features_at(self.tried, worked + failed, ignored, LEAST_OF_A_VERDICT)
            return splits_in(features, np.arange(len(worked + failed)) < len(worked))

        return self.kept.get(("splits", row.action, cause, ignored), row.digest.item(column), find)

    def row(self, key: str) -> Row:
        (row,) = self.rows([action_key(key)])
        return row

    def meant_by(self, wording: str) -> str:
        """Its action's key. If no episode has that, the key of the only one that is close."""
        key = self.names.key(wording)
        if not self.columns or self.row(key).name:
            return key
        return self.kept.get(("meant", key), self.tried.digest, lambda: self._close_to(key))

    def _close_to(self, key: str) -> str:
        close = self._respelled(key)
        if not close:
            rows = self.common_rows()
            close = {row.key for row in rows if is_short_for(key, action_name(row.name))}
        return close.pop() if len(close) == 1 else key

    def common_rows(self) -> list[Row]:
        """The actions that are listed for the commonest causes."""
        actions = dict.fromkeys(each for cause in self._common_causes for each in cause.actions)
        return self.rows(list(actions))

    def rows_within(self, wording: str) -> list[Row]:
        """The known actions that this wording contains, other than its own."""
        if self.names.own_key(wording) in self.names.apart:
            return []
        within = self.kept.get(("in", wording), self.tried.digest, lambda: self._within(wording))
        return self.rows(within)

    def _within(self, wording: str) -> list[int]:
        keys = {self.names.aliases.get(key, key) for key in contained_in(action_name(wording))}
        actions = np.array([action_key(key) for key in sorted(keys)], np.int64)
        rows = self.rows(actions[self.tried.holding(actions)].tolist())
        return [row.action for row in rows if row.name and row.key != self.meant_by(wording)]

    def _respelled(self, key: str) -> set[str]:
        spellings = respellings(key)
        keys = [self.names.aliases.get(spelling, spelling) for spelling in spellings]
        held = self.tried.holding(np.array([action_key(each) for each in keys], np.int64))
        return {
            keys[at]
            for at in np.flatnonzero(held).tolist()
            if is_respelling(key, spellings[at]) and self.row(keys[at]).name
        }

    def method(self, condition: str) -> Method:
        return self.kept.get(("how", condition), self.tried.digest, lambda: self._method(condition))

    def _method(self, condition: str) -> Method:
        """The commonest among the latest checks. Of equals, the latest."""
        alike = defaultdict(list)
        for check in self.tried.checks(condition, _CHECKS_READ):
            alike[plain_wording(self.tried.method_of(check))].append(check)
        if not alike:
            return Method(None, ())
        usual = max(alike.values(), key=len)
        return Method(self.tried.method_of(usual[0]), tuple(map(self.tried.id_of, usual)))

    @lazy_property
    def _common_causes(self) -> list[_Summary]:
        return [self._summary(cause) for cause in islice(self.columns, _COMMON_CAUSES)]

    @lazy_property
    def _usual_rate(self) -> float:
        summaries = self._common_causes
        worked = sum(each.cures_worked for each in summaries)
        return scene_rate(worked, sum(each.cures_failed for each in summaries))

    def _summary(self, cause: str) -> _Summary:
        summaries = self._current.summaries
        if cause not in summaries:
            digest = self.tried.cause_digest(cause)
            summaries[cause] = self.kept.get(("cause", cause), digest, lambda: self._summed(cause))
        return summaries[cause]

    def _summed(self, cause: str) -> _Summary:
        counts = self.tried.for_cause(cause)
        # Successes that ended an incident outrank any number that did not.
        merit = (counts.worked - counts.interim) * counts.interim.max(initial=0) + counts.worked
        cures = _greatest(merit, counts.latest, _MOST_CURES)
        failed = counts.failed.copy()
        failed[cures] = 0
        chosen = np.concatenate([cures, _greatest(failed, counts.latest, _MOST_FAILURES)])
        return _Summary(tuple(counts.action[chosen].tolist()), *cure_record(counts))

    def _counted(self, actions: Sequence[int]) -> list[Row]:
        counts = self.tried.for_actions(actions, self.columns)
        self._settle_contests(actions, counts)
        chances = chances_of(counts, self._current.episodes, self._usual_rate)
        digests = counts.digest.sum(axis=1).tolist()
        is_mixed = np.minimum(counts.worked, counts.failed) >= LEAST_OF_A_VERDICT
        rows = []
        for at, action in enumerate(actions):
            key, name = self._named(action, digests[at])
            row = Row(
                action=action,
                key=key,
                name=name,
                worked=counts.worked[at],
                failed=counts.failed[at],
                interim=counts.interim[at],
                chance=chances[at],
                digest=counts.digest[at],
                mixed=frozenset(is_mixed[at].nonzero()[0].tolist()),
            )
            rows.append(row)
        return rows

    def _settle_contests(self, actions: Sequence[int], counts: ActionCounts) -> None:
        """Moves the credit in `counts` from bystanders to the successes that they came with."""
        causes = list(self.columns)
        for at, column in np.argwhere(counts.contested).tolist():
            idle = self._bystanders(causes[column])
            contested, interim = counts.contested[at, column], counts.interim[at, column]
            if actions[at] in idle:
                counts.interim[at, column] = counts.worked[at, column]
            elif idle:
                counts.interim[at, column] = max(interim - contested, 0)

    def _bystanders(self, cause: str) -> set[int]:
        known = self._current.bystanders
        if cause not in known:
            rivals = self.actions_for(cause)
            found = bystanders(self.tried.for_actions(rivals, self.columns), self.column(cause))
            known[cause] = set(compress(rivals, found))
        return known[cause]

    def _named(self, action: int, digest: int) -> tuple[str, str]:
        def find() -> tuple[str, str]:
            wordings: Counter[str] = self.tried.wordings(action)
            if not wordings:
                return "", ""
            name = self.names.name_among(wordings)
            return self.names.key(name), name

        return self.kept.get(("name", action), digest, find)


def _greatest(counts: Longs, latest: Longs, most: int) -> Longs:
    """Where the greatest counts above 0 are. Of equals the latest leads, and then the first."""
    at = np.flatnonzero(counts)
    if len(at) > most:
        # Free text makes thousands of actions that were tried once, which are slow to sort.
        bar = np.partition(counts[at], -most)[-most]
        level = at[counts[at] == bar]
        if len(level) > most:
            level = level[latest[level] >= np.partition(latest[level], -most)[-most]]
        at = np.concatenate([at[counts[at] > bar], level])
    chosen: Longs = at[np.lexsort((-latest[at], -counts[at]))][:most]
    return chosen
