"""The conditions that a scene holds, so that a question can be put in the scene's own terms."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from casegraph.core.names import name_key
from casegraph.core.postings import Floats
from casegraph.core.terms import as_number, spelled_number, written_percentage
from casegraph.core.values import Conditions
from casegraph.index.percentages import Extent

NumbersOf = Callable[[str], Sequence[Floats]]
"""The numbers that confirmed steps hold for a condition, in any number of pieces."""


def _no_numbers(name: str) -> Sequence[Floats]:
    return ()


class Kind(NamedTuple):
    """A condition as a number, or as words. A scene may hold it both ways."""

    name: str
    is_number: bool


@dataclass(frozen=True)
class Kinds:
    """Confirmed steps have the first say, so that an agent cannot change how a question is read."""

    confirmed: frozenset[Kind]
    unconfirmed: frozenset[Kind]
    numbers_of: NumbersOf = field(default=_no_numbers, compare=False)
    _extents: dict[str, Extent | None] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, held: Iterable[tuple[Kind, bool]], numbers_of: NumbersOf = _no_numbers) -> "Kinds":
        """From kinds, each with whether a confirmed step holds it."""
        pairs = set(held)
        return cls(
            confirmed=frozenset(kind for kind, is_confirmed in pairs if is_confirmed),
            unconfirmed=frozenset(kind for kind, is_confirmed in pairs if not is_confirmed),
            numbers_of=numbers_of,
        )

    @classmethod
    def joined(cls, scenes: Sequence["Kinds"]) -> "Kinds":
        if len(scenes) == 1:
            return scenes[0]
        return cls(
            confirmed=frozenset().union(*(each.confirmed for each in scenes)),
            unconfirmed=frozenset().union(*(each.unconfirmed for each in scenes)),
            numbers_of=lambda name: [piece for each in scenes for piece in each.numbers_of(name)],
        )

    @cached_property
    def confirmed_names(self) -> frozenset[str]:
        return frozenset(kind.name for kind in self.confirmed)

    @cached_property
    def names(self) -> frozenset[str]:
        return self.confirmed_names | {kind.name for kind in self.unconfirmed}

    @cached_property
    def _confirmed_spellings(self) -> dict[str, str]:
        return _by_key(self.confirmed_names)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return _by_key(self.names)

    def spelling(self, name: str) -> str:
        """How the scene spells this name; as it is given if the scene does not hold it."""
        if name in self.confirmed_names:
            return name
        if name_key(name) in self._confirmed_spellings:
            return self._confirmed_spellings[name_key(name)]
        return name if name in self.names else self._spellings.get(name_key(name), name)

    def holds_only_numbers(self, name: str) -> bool:
        held = self._deciding(name)
        return Kind(name, is_number=True) in held and Kind(name, is_number=False) not in held

    def holds_only_words(self, name: str) -> bool:
        held = self._deciding(name)
        return Kind(name, is_number=False) in held and Kind(name, is_number=True) not in held

    def extent(self, name: str) -> Extent | None:
        """None if no confirmed step holds a number for it."""
        if name not in self._extents:
            self._extents[name] = Extent.of(self.numbers_of(name))
        return self._extents[name]

    def on_its_scale(self, name: str, value: Any) -> Any:
        """97 for "97%" where the condition runs to 100. Anything else is unchanged."""
        percentage = written_percentage(value)
        if percentage is None or name not in self.names:
            return value
        extent = self.extent(name)
        if extent is None or not extent.holds_as_written(percentage):
            return value
        return int(percentage) if percentage.is_integer() else percentage

    def rescaled(self, given: Conditions) -> Conditions:
        """With each percentage on its condition's scale. The names stay as they are given."""
        if not self.names:
            return given
        return {
            name: self.on_its_scale(self.spelling(name), value) for name, value in given.items()
        }

    def conformed(self, name: str, value: Any) -> Any:
        """A value in the scene's own kind: "0.60" is a load's number, and a version's word."""
        if isinstance(value, list):
            return value
        value = self.on_its_scale(name, value)
        if self.holds_only_numbers(name):
            return spelled_number(value)
        if self.holds_only_words(name) and as_number(value) is not None:
            # In a list, a number is read as a word.
            return [value]
        return value

    def conditions(self, given: Conditions) -> Conditions:
        """A question's conditions. Two spellings of one name that it gives together stay apart."""
        spellings = {name: self.spelling(name) for name in given}
        uses = Counter(spellings.values())
        conformed = {}
        for name, value in given.items():
            spelling = spellings[name] if uses[spellings[name]] == 1 else name
            conformed[spelling] = self.conformed(spelling, value)
        return conformed

    def _deciding(self, name: str) -> frozenset[Kind]:
        return self.confirmed if name in self.confirmed_names else self.unconfirmed


def _by_key(names: Iterable[str]) -> dict[str, str]:
    """Where there are several spellings, the first in the alphabet stands."""
    return {name_key(name): name for name in sorted(names, reverse=True)}
