"""The model's facts: untrusted, held for review, and erased with what they were drawn from."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from casegraph.core.erasure import Erasure
from casegraph.core.keys import id_key
from casegraph.core.names import name_key
from casegraph.facts.facade import Facts
from casegraph.facts.models import Fact
from casegraph.facts.stores import Stores
from casegraph.index.tenant import Index

AUTHOR = "casegraph llm"
"""The source of the model's facts, and who its proposals and lessons are by."""


class ProposedFacts:
    part = "LLM's facts"

    def __init__(self, facts: Facts, stores: Stores, index: Index) -> None:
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
        self._facts.add(
            **claim, source=AUTHOR, trust="untrusted", review=True, inherit=False, metadata=origin
        )
        # An erasure may have passed while the model was reading.
        self.drop_orphans()

    def drop_orphans(self) -> int:
        """Erase those whose episodes or facts have gone."""
        return self._erase(self._orphans())

    def erase_of_task(self, task: str) -> int:
        return self._erase(self._own(lambda fact: id_key(task) in _cited(fact, "task_keys")))

    def erase(self, erasure: Erasure) -> None:
        """It follows the holder of all facts, which takes an owner's and a tenant's."""
        self.drop_orphans()

    def inspect(self, erasure: Erasure) -> list[str] | None:
        return [
            f"The LLM's fact {fact.id} outlives its source." for fact in self._orphans()
        ] or None

    def _own(self, chosen: Callable[[Fact], bool]) -> list[Fact]:
        return [fact for fact in self.stored() if fact.source == AUTHOR and chosen(fact)]

    def _orphans(self) -> list[Fact]:
        stored = self.stored()
        own = [fact for fact in stored if fact.source == AUTHOR]
        if not own:
            return []
        facts = {id_key(fact.id) for fact in stored}
        cited = sorted({key for fact in own for key in _cited(fact, "episode_keys")})
        scenes = self._index.view().scenes
        episodes = {listed.key for scene in scenes for listed in scene.find(cited)}
        return [
            fact
            for fact in own
            if _cited(fact, "episode_keys") - episodes or _cited(fact, "fact_keys") - facts
        ]

    def _erase(self, facts: Sequence[Fact]) -> int:
        return self._facts.upkeep.erase_versions(facts) if facts else 0


def quotes_of(fact: Fact) -> tuple[str, ...]:
    return tuple(map(str, _listed(fact, "quotes")))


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
