"""An example as it looked, or might have looked, part of the way through its investigation."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from casegraph.learning.model.features import Readings
from casegraph.learning.training_set import Example

_PATCHY_BELOW = 0.95
"""A condition that fewer examples than this hold is recorded only now and then. By judgement."""
_MOST_CHECKS = 12
"""In a simulated investigation. By judgement: about as many as a person or an agent makes."""


class Stage(NamedTuple):
    readings: Readings
    empty: Collection[str] = ()
    """The conditions that were looked at, with nothing found."""


class Recording:
    """How a scene's conditions come to be recorded."""

    def __init__(self, examples: Sequence[Example], readings: Sequence[Readings]) -> None:
        self._examples = examples
        self._readings = readings
        held = Counter(name for known in readings for name in known)
        measured = {name for known in readings for name in known if known[name].number is not None}
        found_empty = {name for example in examples for name in example.empty}
        # A gauge that nobody read would still have given a number, unless one has been seen not to.
        self.may_be_empty = found_empty | {
            name
            for name, count in held.items()
            if count < _PATCHY_BELOW * len(examples) and name not in measured
        }
        self._checkable = sorted(self.may_be_empty)
        counts = np.array([held[name] + 1.0 for name in self._checkable])
        self._chances_of_a_check = counts / counts.sum()
        self.is_patchy = bool(found_empty) or any(
            count < _PATCHY_BELOW * len(examples) for count in held.values()
        )

    def final(self, position: int) -> Stage:
        return Stage(self._readings[position], self._examples[position].empty.keys())

    def opening(self, position: int, random: np.random.Generator) -> Stage:
        """Where the order of the findings was not recorded, some of them at random."""
        example = self._examples[position]
        if example.steps:
            return self._after(position, step=0)
        return self.random_part(position, random)

    def midway(self, position: int, random: np.random.Generator) -> Stage:
        example = self._examples[position]
        if example.steps:
            return self._after(position, step=int(random.integers(example.steps + 1)))
        return self.random_part(position, random)

    def after_checks(self, position: int, random: np.random.Generator) -> Stage:
        """The opening and some checks, each of which finds what was recorded, or else nothing."""
        stage = self.opening(position, random)
        if not self._checkable:
            return stage
        count = min(int(random.integers(1, _MOST_CHECKS + 1)), len(self._checkable))
        drawn = random.choice(len(self._checkable), count, False, self._chances_of_a_check)
        checked, known = [self._checkable[at] for at in drawn], self._readings[position]
        found = {name: known[name] for name in checked if name in known}
        return Stage({**stage.readings, **found}, [name for name in checked if name not in known])

    def random_part(self, position: int, random: np.random.Generator) -> Stage:
        known = self._readings[position]
        shuffled = random.permutation(len(known))
        # From none to all, and log-uniform, as an investigation mostly has few conditions.
        count = int((len(known) + 2) ** random.random()) - 1
        kept = set(shuffled[:count].tolist())
        return Stage({name: known[name] for at, name in enumerate(known) if at in kept})

    def any_stage(self, position: int, random: np.random.Generator) -> Stage:
        draws = [self.random_part]
        if self._examples[position].steps:
            draws = [self.opening, self.midway]
        if self._checkable:
            draws.append(self.after_checks)
        draw = draws[random.integers(len(draws))] if len(draws) > 1 else draws[0]
        return draw(position, random)

    def _after(self, position: int, step: int) -> Stage:
        example, known = self._examples[position], self._readings[position]
        return Stage(
            {name: known[name] for name in known if example.found_at.get(name, 0) <= step},
            [name for name, at in example.empty.items() if at <= step],
        )
