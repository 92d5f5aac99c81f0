"""Which wordings are one action in a scene, once its curators have merged and split them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from casegraph.core.terms import action_name, plain_wording


def apart_name(wording: str) -> str:
    """The key of a wording that has been split off. No `action_name` has a capital letter."""
    return f"ONLY {plain_wording(wording)}"


@dataclass(frozen=True)
class ActionNames:
    apart: frozenset[str] = frozenset()
    """The `apart_name` of each wording that has been split off."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """From key to key."""

    @classmethod
    def of(cls, merged: Mapping[str, str], split: Iterable[str]) -> "ActionNames":
        unmerged = cls(frozenset(map(apart_name, split)))
        aliases = {unmerged.own_key(each): unmerged.own_key(into) for each, into in merged.items()}
        return cls(unmerged.apart, aliases)

    def own_key(self, wording: str) -> str:
        """Before any merge."""
        if self.apart and apart_name(wording) in self.apart:
            return apart_name(wording)
        return action_name(wording)

    def key(self, wording: str) -> str:
        own = self.own_key(wording)
        return self.aliases.get(own, own)

    def name_among(self, uses: Mapping[str, int]) -> str:
        """What to call the action that has these wordings."""
        return min(uses, key=lambda wording: (-uses[wording], wording))
