"""Which wordings are one action in a scene, once its curators have merged and split them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

from pydantic import Field

from casegraph.core.terms import action_name, is_imperative, is_padded, plain_wording
from casegraph.core.validation import Model
from casegraph.core.values import MAX_WORD

Wording = Annotated[str, Field(max_length=MAX_WORD, pattern=r"\S")]
_APART = "ONLY "
"""No `action_name` has a capital letter, so none begins like this."""


def apart_name(wording: str) -> str:
    """The key of a wording that has been split off."""
    return _APART + plain_wording(wording)


@dataclass(frozen=True)
class ActionNames:
    """`CuratedActions` in terms of keys."""

    apart: frozenset[str] = frozenset()
    aliases: Mapping[str, str] = field(default_factory=dict)
    given_names: Mapping[str, str] = field(default_factory=dict)
    """What curators have called the actions that they merged."""

    def own_key(self, wording: str) -> str:
        """Before any merge."""
        if self.apart and apart_name(wording) in self.apart:
            return apart_name(wording)
        return action_name(wording)

    def key(self, wording: str) -> str:
        own = self.own_key(wording)
        return self.aliases.get(own, own)

    def own_keys_of(self, key: str) -> set[str]:
        return {key, *(own for own, into in self.aliases.items() if into == key)}

    def split_from(self, own_key: str) -> list[str]:
        """The keys of the wordings that would have this one, had they not been split off."""
        return [each for each in self.apart if action_name(each.removeprefix(_APART)) == own_key]

    def name_among(self, uses: Mapping[str, int]) -> str:
        """What to call the action with these wordings: a plan gives orders, so one that does."""
        usual = min(
            uses, key=lambda each: (is_padded(each), not is_imperative(each), -uses[each], each)
        )
        return self.given_names.get(self.key(usual), usual)


class CuratedActions(Model):
    """Of one scene. It holds wordings and no keys, so it outlasts a change to `action_name`."""

    merged: dict[Wording, Wording] = Field(default_factory=dict)
    """From an episode's wording to its action's name. A name that leads to itself is an episode's
    wording, and goes when that is erased. Any other is a curator's own."""
    apart: tuple[Wording, ...] = ()

    @cached_property
    def names(self) -> ActionNames:
        apart = frozenset(map(apart_name, self.apart))
        own_key = ActionNames(apart).own_key
        return ActionNames(
            apart=apart,
            aliases={own_key(wording): own_key(name) for wording, name in self.merged.items()},
            given_names={own_key(name): name for name in self.merged.values()},
        )

    def with_merge(self, wordings: Iterable[str], into: str) -> "CuratedActions":
        """Merging an action into one of its own wordings renames it."""
        key, listed = self.names.key, list(wordings)
        gone = {key(wording) for wording in listed}
        if key(into) not in gone and key(into) != self.names.own_key(into):
            into = self.names.given_names[key(into)]
        gone.add(key(into))
        merged = {each: into if key(name) in gone else name for each, name in self.merged.items()}
        return CuratedActions(merged=merged | dict.fromkeys(listed, into), apart=self.apart)

    def with_split(self, wording: str, variant: str | None) -> "CuratedActions":
        """A wording that a merge named leaves with its variants. Any other leaves alone.

        `variant` is one of those that stay, if there is any.
        """
        own_key = self.names.own_key
        is_named = plain_wording(wording) in map(plain_wording, self.merged)
        action = self.names.key(wording)
        fellows = {own_key(each) for each in self.merged if self.names.key(each) == action}
        if is_named and len(fellows) > 1:
            leaving = own_key(wording)
            return self._merges_reworded(lambda each: None if own_key(each) == leaving else each)
        if apart_name(wording) in self.names.apart and not is_named:
            return self
        rest = self._merges_reworded(
            lambda each: variant if plain_wording(each) == plain_wording(wording) else each
        )
        # A curator's name that reads like this wording would go with it, and take the rest along.
        merged = {
            each: each if apart_name(name) == apart_name(wording) else name
            for each, name in rest.merged.items()
        }
        return CuratedActions(merged=merged, apart=tuple(dict.fromkeys((*self.apart, wording))))

    def reworded(self, survivor: Callable[[str], str | None]) -> "CuratedActions":
        """With each episode's wording replaced as `survivor` says, or dropped if it says None."""
        apart = tuple(wording for wording in self.apart if survivor(wording) == wording)
        return CuratedActions(merged=self._merges_reworded(survivor).merged, apart=apart)

    def joined(self, other: "CuratedActions") -> "CuratedActions":
        """With the other's decisions too, except about wordings that this one has settled."""
        settled = set(map(plain_wording, (*self.merged, *self.apart)))
        apart = [wording for wording in other.apart if plain_wording(wording) not in settled]
        result = CuratedActions(merged=self.merged, apart=(*self.apart, *apart))
        for name in dict.fromkeys(other.merged.values()):
            wordings = [
                wording
                for wording, into in other.merged.items()
                if into == name
                and plain_wording(wording) not in settled
                and self.names.own_key(wording) not in self.names.aliases
            ]
            if wordings:
                result = result.with_merge(wordings, name)
        return result

    def _merges_reworded(self, survivor: Callable[[str], str | None]) -> "CuratedActions":
        merged: dict[str, str] = {}
        heirs: dict[str, str] = {}
        for wording, name in self.merged.items():
            kept = survivor(wording)
            if kept is not None:
                new_name = survivor(name) if name in self.merged else name
                merged[kept] = heirs.setdefault(name, new_name or kept)
        return CuratedActions(merged=merged, apart=self.apart)
