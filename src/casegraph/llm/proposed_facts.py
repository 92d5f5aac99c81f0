"""The model's facts: untrusted, held for review, and erased with what they were drawn from."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from casegraph.cold_storage.tier import ColdTier
from casegraph.core.erasure import Erasure, among
from casegraph.core.keys import id_key
from casegraph.core.names import name_key
from casegraph.core.postings import Longs
from casegraph.facts.facade import Facts
from casegraph.facts.models import Fact
from casegraph.facts.stores import Stores
from casegraph.index.tenant import Index

AUTHOR = "casegraph llm"
"""The source of the model's facts, and who its proposals and lessons are by."""


class ProposedFacts:
    part = "LLM's facts"

    def __init__(self, facts: Facts, stores: Stores, index: Index, cold: ColdTier) -> None:
        self._cold = cold
        self._facts = facts
        self._stores = stores
        self._index = index

    def stored(self) -> list[Fact]:
        """Every fact of the tenant, whoever wrote it."""
        rows = self._stores.facts.everything() if self._stores.in_use else []
        return [row.fact for row in rows if row.fact]

    def propose(
        self,
        claim: dict[str, Any],
        quotes: Sequence[str],
        *,
        episodes: Iterable[str] = (),
        facts: Iterable[Fact] = (),
        task: str | None = None,
    ) -> None:
        """What has been proposed before, even if it was rejected, is not proposed again."""
        earlier = self._facts.history(claim["subject"], claim["predicate"])
        if any(_says_the_same(fact, claim) for fact in earlier):
            return
        origin = {
            "quotes": list(quotes),
            "episode_keys": [str(id_key(id)) for id in episodes],
            "fact_keys": [str(id_key(fact.id)) for fact in facts],
            "task_keys": [str(id_key(task))] if task else [],
        }
        proposed = self._facts.add(
            **claim, source=AUTHOR, trust="untrusted", review=True, inherit=False, metadata=origin
        )
        # A source may have been erased or deleted while the model was reading it.
        if not self._has_its_sources(proposed):
            self._erase([proposed])

    def drop_orphans(self) -> int:
        """Erase those of erased episodes, which a run that was killed as it wrote may have left.

        A fact whose episodes are only absent stays: it may have been moved here without them.
        """
        return self._erase(self._citing("episode_keys", self._cold.current().erased_keys))

    def erase_of_task(self, id: str) -> int:
        return self._erase(self._citing("task_keys", np.array([id_key(id)])))

    def erase_of_fact(self, id: str) -> int:
        return self._erase(self._citing("fact_keys", np.array([id_key(id)])))

    def erase(self, erasure: Erasure) -> None:
        """The holder of all facts takes an owner's. A digest has the owner of its facts."""
        self._erase(self._citing("episode_keys", erasure.keys))

    def inspect(self, erasure: Erasure) -> list[str] | None:
        left = self._citing("episode_keys", erasure.keys)
        return [f"The LLM's fact {fact.id} tells of an erased episode." for fact in left] or None

    def _citing(self, name: str, sorted_keys: Longs) -> list[Fact]:
        if not len(sorted_keys):
            return []
        own = (fact for fact in self.stored() if fact.source == AUTHOR)
        return [fact for fact in own if among(list(_cited(fact, name)), sorted_keys).any()]

    def _has_its_sources(self, fact: Fact) -> bool:
        episodes = _cited(fact, "episode_keys")
        for scene in self._index.view().scenes:
            episodes -= {listed.key for listed in scene.find(sorted(episodes))}
        facts = _cited(fact, "fact_keys")
        if facts:
            facts -= {id_key(stored.id) for stored in self.stored()}
        return not episodes and not facts

    def _erase(self, facts: Sequence[Fact]) -> int:
        return self._facts.upkeep.erase_versions(facts) if facts else 0


def quotes_of(fact: Fact) -> tuple[str, ...]:
    return tuple(map(str, _listed(fact, "quotes")))


def episodes_behind(fact: Fact, index: Index) -> list[str]:
    """The ids of the stored episodes from which a fact or a skill was drawn."""
    keys = sorted(_cited(fact, "episode_keys"))
    return sorted(listed.id for scene in index.view().scenes for listed in scene.find(keys))


def _cited(fact: Fact, name: str) -> set[int]:
    keys = map(str, _listed(fact, name))
    return {int(key) for key in keys if key.isdecimal() and int(key).bit_length() < 64}


def _listed(fact: Fact, name: str) -> list[Any]:
    """Any writer may give a fact this source, and any metadata."""
    listed = fact.metadata.get(name)
    return listed if isinstance(listed, list) else []


def _says_the_same(fact: Fact, claim: dict[str, Any]) -> bool:
    if (fact.owner, name_key(fact.scene)) != (claim.get("owner"), name_key(claim["scene"])):
        return False
    return fact.superseded is None and str(fact.value).casefold() == claim["value"].casefold()
