"""The fixes that are open to one incident, and those that it has tried.

A cause may be borrowed, and its fixes are then those of the scene that lent it. A cause for which
nothing is recorded still has one fix, named after it, so that the search for it can go on.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from casegraph.core.names import name_key
from casegraph.core.postings import Floats, Mask
from casegraph.core.terms import action_name, fold
from casegraph.curation.costs import ESCALATE, unrecorded_fix
from casegraph.diagnosis.fixes import Fixes, FixTable
from casegraph.diagnosis.incident import Incident

FIX_COST = 10.0
"""Unless the question or the scene gives another. A check costs 1."""
_CHANCE_OF_AN_UNRECORDED_FIX = 0.95
"""By judgement, that whoever sets out to fix a cause does so, if it is the cause."""
_CHANCE_OF_A_NEW_FIX = 0.5
"""The same for a new action that names a cause whose usual fixes are others."""
_NO_CHANCE = 0.001
SOME_CHANCE = 0.02
"""With less, an action that went well was only ever a step on the way, such as a heap dump."""
_WORD = re.compile(r"[a-z0-9]+(?:[-_.][a-z0-9]+)*|[^\W_]")
"""Other scripts go by single letters, since some of them put no spaces between words."""


class Trial(NamedTuple):
    """All that this incident has seen of one action."""

    wording: str
    key: str
    failures: int
    worked: bool


@dataclass
class Option:
    """A fix, with its record for each of the causes that were asked about."""

    key: str
    name: str
    cost: float
    chances: Floats
    worked: Floats
    failed: Floats
    is_recorded: bool = True


@dataclass
class Repairs:
    incident: Incident
    own: Fixes | None
    """None where the scene does not exist yet."""
    borrowed: Mapping[str, Fixes]
    """By cause."""
    aliases: Mapping[str, str]
    """The causes that other wordings were merged into."""
    tried: list[Trial] = field(init=False)

    def __post_init__(self) -> None:
        covered = [name for each in self.incident.failed for name in self.covered_by(each)]
        failed = [*covered, *self.incident.failed]
        wordings = {self.key(each): each for each in (*failed, *self.incident.worked)}
        failures = Counter(map(self.key, failed))
        worked = set(map(self.key, self.incident.worked))
        self.tried = [Trial(wordings[key], key, failures[key], key in worked) for key in wordings]

    def after_failure_of(self, action: str) -> "Repairs":
        incident = self.incident.model_copy(update={"failed": (*self.incident.failed, action)})
        return Repairs(incident, self.own, self.borrowed, self.aliases)

    def key(self, wording: str) -> str:
        return self.own.key(wording) if self.own else action_name(wording)

    @property
    def scenes(self) -> list[Fixes]:
        return list(dict.fromkeys([*filter(None, [self.own]), *self.borrowed.values()]))

    def covered_by(self, wording: str) -> list[str]:
        """The known fixes that have failed too, if this has."""
        return list(
            dict.fromkeys(name for each in self.scenes for name in each.covered_by(wording))
        )

    def of(self, cause: str) -> Fixes:
        fixes = self.borrowed.get(cause, self.own)
        assert fixes is not None, "Every cause is some scene's"
        return fixes

    def is_understood(self, wording: str, causes: Collection[str]) -> bool:
        """Whether it has been tried before, or names one of the causes."""
        is_known = any(fixes.knows(wording) for fixes in self.scenes)
        return is_known or bool(self._named_by(wording, list(causes)))

    def is_a_cure(self, wording: str, causes: Sequence[str]) -> bool:
        chances = self.chances_of(wording, causes)
        return chances is not None and bool((chances > SOME_CHANCE).any())

    def has_a_cost(self, name: str, causes: Collection[str]) -> bool:
        """Whether it is a step that a plan may hold, other than a check."""
        return name_key(name) == ESCALATE or self.is_understood(name, causes)

    def chances_of(self, wording: str, causes: Sequence[str]) -> Floats | None:
        """That it works for each cause. None if nothing is known of it."""
        chances = np.full(len(causes), _NO_CHANCE)
        is_known = False
        for fixes, columns, names in self._by_scene(causes):
            if fixes.knows(wording):
                chances[columns] = fixes.chances(wording, names)
                is_known = True
        named = self._named_by(wording, causes)
        for column in named:
            if not self._has_a_cure(causes[column]):
                chances[column] = _CHANCE_OF_AN_UNRECORDED_FIX
            elif not is_known:
                chances[column] = _CHANCE_OF_A_NEW_FIX
        return chances if is_known or named else None

    def options(self, causes: Sequence[str]) -> list[Option]:
        """What has been done about these causes before, whether or not it was tried here."""
        rows: dict[str, int] = {}
        options: list[Option] = []
        tables = [
            (fixes, columns, fixes.table(names)) for fixes, columns, names in self._by_scene(causes)
        ]
        # A row for each option. Every cause may need an unrecorded fix.
        most = sum(len(table.keys) for _, _, table in tables) + len(causes)
        chances, worked, failed = np.zeros((3, most, len(causes)))

        def row_of(key: str, name: str, fixes: Fixes) -> int:
            if key not in rows:
                row = rows[key] = len(options)
                cost = self._cost(name, fixes)
                options.append(Option(key, name, cost, chances[row], worked[row], failed[row]))
            return rows[key]

        has_a_cure = np.zeros(len(causes), bool)
        for fixes, columns, table in tables:
            has_a_cure[columns] = _cures_in(table).any(axis=0)
            its_rows = [
                row_of(key if fixes is self.own else self.key(name), name, fixes)
                for key, name in zip(table.keys, table.names, strict=True)
            ]
            cells = np.array(its_rows, np.int64)[:, None], np.array(columns)
            chances[cells] = table.chance
            worked[cells] = table.worked
            failed[cells] = table.failed
        for column in np.flatnonzero(~has_a_cure).tolist():
            name = unrecorded_fix(causes[column])
            row = row_of(self.key(name), name, self.of(causes[column]))
            chances[row, column] = _CHANCE_OF_AN_UNRECORDED_FIX
            options[row].is_recorded = False
        return options

    def untried(self, options: Sequence[Option], causes: Sequence[str]) -> list[Option]:
        """An action that names a cause with no recorded fix stands for that cause's."""
        if not self.tried:
            return list(options)
        keys = {trial.key for trial in self.tried}
        named = {causes[at] for trial in self.tried for at in self._named_by(trial.wording, causes)}
        keys |= {self.key(unrecorded_fix(each)) for each in named if not self._has_a_cure(each)}
        failed = [trial.wording for trial in self.tried if not trial.worked]
        pairs = list(product(self.scenes, failed))

        def is_retold(option: Option) -> bool:
            retellings = (fixes.retells(option.name, wording) for fixes, wording in pairs)
            return option.is_recorded and any(retellings)

        return [each for each in options if each.key not in keys and not is_retold(each)]

    def have_all_failed(self, causes: Sequence[str]) -> Mask:
        """By cause, whether this incident has tried every known fix of it."""
        is_touched = np.zeros(len(causes), bool)
        for trial in self.tried:
            chances = self.chances_of(trial.wording, causes)
            if chances is not None:
                is_touched |= chances > SOME_CHANCE
        touched = [causes[at] for at in np.flatnonzero(is_touched).tolist()]
        has_a_fix_left = np.zeros(len(touched), bool)
        for each in self.untried(self.options(touched), touched):
            is_its_fix = each.worked > 0 if each.is_recorded else True
            has_a_fix_left |= is_its_fix & (each.chances > SOME_CHANCE)
        is_touched[is_touched] = ~has_a_fix_left
        return is_touched

    def _has_a_cure(self, cause: str) -> bool:
        return bool(_cures_in(self.of(cause).table([cause])).any())

    def _cost(self, name: str, lender: Fixes) -> float:
        """The question's, or else this scene's, or else that of the scene that lent the fix."""
        for fixes in (self.own or lender, lender):
            cost = fixes.cost(name, self.incident.costs)
            if cost is not None:
                return cost
        return FIX_COST

    def _named_by(self, action: str, causes: Sequence[str]) -> list[int]:
        """The positions of the causes that it names, by their own names or by former ones."""
        aliases = list(self.aliases)
        named = _named_by(action, [*causes, *aliases])
        if not aliases:
            return named
        merged = {self.aliases[aliases[at - len(causes)]] for at in named if at >= len(causes)}
        return [at for at, cause in enumerate(causes) if at in named or cause in merged]

    def _by_scene(self, causes: Sequence[str]) -> Iterator[tuple[Fixes, list[int], list[str]]]:
        """Each scene's fixes, with the positions and names of the causes that it answers for."""
        columns = defaultdict(list)
        for column, cause in enumerate(causes):
            columns[self.of(cause)].append(column)
        for fixes, its_columns in columns.items():
            yield fixes, its_columns, [causes[column] for column in its_columns]


def _cures_in(table: FixTable) -> Mask:
    return (table.worked > 0) & (table.chance > SOME_CHANCE)


def _named_by(action: str, causes: Sequence[str]) -> list[int]:
    """The positions of the causes that it names, less those that are part of a longer name."""
    words = _spaced_words(action)
    names = {at: name for at, name in enumerate(map(_spaced_words, causes)) if name in words}
    return [
        at
        for at, name in names.items()
        if not any(name in other and name != other for other in names.values())
    ]


@lru_cache(maxsize=1 << 14)
def _spaced_words(text: str) -> str:
    """With a space at each end too, so that only whole words match."""
    return f" {' '.join(_WORD.findall(fold(text)))} "
