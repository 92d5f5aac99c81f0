"""`memory.facts`: what is known. It wires the parts together and holds no logic of its own."""

import time
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any

from casegraph.case_files import ReadOptions
from casegraph.core.answers import Answer
from casegraph.core.measuring import measured, note_lookup
from casegraph.core.values import Clock, Id
from casegraph.embedding.vector_space import VectorSpace
from casegraph.errors import ForbiddenError, InvalidInputError, NotFoundError
from casegraph.facts import skills
from casegraph.facts.evaluation import FactEvaluation, Gate, evaluate
from casegraph.facts.exchange import Source, export_lines, import_facts
from casegraph.facts.models import (
    DOCUMENT,
    Fact,
    Kind,
    Policy,
    accept_fact,
    refuse_blank_selectors,
    spelled_scene,
)
from casegraph.facts.moving import OwnerFacts
from casegraph.facts.policies import Judge, WeightedJudge
from casegraph.facts.question_files import Questions, read_questions
from casegraph.facts.queue import Erasures, FactQueue
from casegraph.facts.resolver import LiveSource, Lookup, Resolver, Viewpoint
from casegraph.facts.results import FactHit, FactImport, Flushed, Resolution
from casegraph.facts.rows import digest
from casegraph.facts.scenes import Scenes
from casegraph.facts.search_index import FactIndex
from casegraph.facts.searcher import FactQuestion, Searcher
from casegraph.facts.spellings import FactSpellings
from casegraph.facts.stores import Stores
from casegraph.facts.upkeep import FactUpkeep
from casegraph.facts.usage import UsageLog, Used
from casegraph.facts.writer import FactWriter, Roles
from casegraph.graph_model.inputs import G, accept
from casegraph.index.tenant import Index
from casegraph.settings import Settings

Strings = str | Sequence[str]


class _Named(Viewpoint):
    id: Id


class Facts:
    def __init__(
        self,
        stores: Stores,
        log: UsageLog,
        episodes: Index,
        space: VectorSpace,
        settings: Settings,
        clock: Clock,
        actor: Callable[[], str],
        erasures: Erasures,
    ) -> None:
        self._stores = stores
        self._log = log
        self._episodes = episodes
        self._settings = settings
        self._scenes = Scenes(settings)
        self._spellings = FactSpellings(stores, self._scenes, episodes.renames)
        self._writer = FactWriter(stores, self._spellings, clock, actor)
        self.of_owners = OwnerFacts(stores, self._writer, settings)
        self._resolver = Resolver(stores, self._writer, self._spellings, settings, clock)
        self._index = FactIndex(stores, space, clock)
        self.searcher = Searcher(self._index, self._resolver, stores, settings, clock)
        self.queue = FactQueue(self._writer, settings, clock, actor, erasures)
        self.upkeep = FactUpkeep(stores, self._writer, self._index, log, self.queue, episodes)

    def add(
        self,
        subject: str,
        predicate: str,
        value: Any,
        *,
        replaces: str | None = None,
        as_roles: Roles = None,
        **fields: Any,
    ) -> Fact:
        """Record a value. Its `state` says if it is held for review.

        With `replaces`, it is recorded only if that version is still current.
        """
        refuse_blank_selectors(fields)
        claim = {**fields, "subject": subject, "predicate": predicate, "value": value}
        given = accept_fact(claim, self._settings)
        return self._writer.add(given, replaces, as_roles)

    def enqueue(
        self, subject: str, predicate: str, value: Any, *, as_roles: Roles = None, **fields: Any
    ) -> int:
        """Check a value and queue it durably, for `flush` or the `facts` job to record.

        It returns how many writes now wait. Where `facts_url` is set, a value with a `role` is
        recorded at once.
        """
        refuse_blank_selectors(fields)
        claim = {**fields, "subject": subject, "predicate": predicate, "value": value}
        return self.queue.put(accept_fact(claim, self._settings), as_roles)

    def flush(self, *, discard_refused: bool = False) -> Flushed:
        """Record the queued values, in order. One that is refused stays, unless discarded."""
        return self.queue.flush(discard_refused)

    def retire(self, id: str) -> Fact:
        """End a version now, such as one of several values. It stays in the history."""
        return self._writer.retire(self._accept(_Named, id=id).id)

    def use(self, id: str, *, roles: Strings = ()) -> Fact:
        """Say that a fact was of use, which strengthens it in searches."""
        fact = self.get(id, roles=roles)
        self.searcher.strengthen(fact.id)
        return fact

    def evaluate(
        self,
        questions: Questions,
        *,
        k: int = 5,
        min_recall: float = 1.0,
        min_mrr: float = 0.0,
        min_abstention: float = 1.0,
        options: ReadOptions | None = None,
        as_roles: Roles = None,
    ) -> FactEvaluation:
        """Score the search on questions and their expected answers. It counts as no use."""
        least = {"min_recall": min_recall, "min_mrr": min_mrr, "min_abstention": min_abstention}
        gate = accept(Gate, {"k": k, **least}, scrub_secrets=False)
        labelled = read_questions(questions, options, self._settings)
        if as_roles is not None and any(set(each.roles) - set(as_roles) for each in labelled):
            raise ForbiddenError("A question names a role that you lack.")
        return evaluate(labelled, gate, self.searcher.search)

    def add_document(self, name: str, text: str, **fields: Any) -> Fact:
        """Record a Markdown or text document. A new version retires the old chunks at once."""
        fields["kind"] = DOCUMENT
        return self.add(name, DOCUMENT, text, **fields)

    def import_facts(
        self,
        source: Source,
        *,
        defaults: dict[str, Any] | None = None,
        options: ReadOptions | None = None,
        dry_run: bool = False,
        skip_bad: bool = False,
        as_roles: Roles = None,
    ) -> FactImport:
        """Import facts and documents from files or rows.

        A bad row stops it before anything is written.
        """
        return import_facts(
            self._writer,
            source,
            defaults or {},
            options,
            self._settings,
            dry_run=dry_run,
            skip_bad=skip_bad,
            roles=as_roles,
        )

    def export(self) -> Iterator[dict[str, Any]]:
        """Every version, whatever its role, in the form that `import_facts` reads back."""
        return export_lines([row.fact for row in self._stores.facts.everything() if row.fact])

    @measured("semantic", "resolve")
    def resolve(
        self,
        subject: str,
        predicate: str,
        *,
        scenes: Strings = (),
        task: str = "",
        roles: Strings = (),
        owner: str | None = None,
        as_of: datetime | str | None = None,
        policy: Policy | None = None,
        unit: str | None = None,
    ) -> Resolution:
        """The value for a task in these scenes, why it won, and why each other lost."""
        began = time.perf_counter()
        lookup = self._accept(
            Lookup,
            subject=subject,
            predicate=predicate,
            owner=owner,
            scenes=scenes,
            task=task,
            roles=roles,
            as_of=as_of,
            policy=policy,
            unit=unit,
        )
        answer = self._resolver.resolve(lookup)
        note_lookup("semantic", "resolve", is_hit=answer.value is not None)
        used: list[Used] = [("fact", each.id, float(each.won)) for each in answer.candidates]
        query_id = self._log.record("resolve", lookup, used, began)
        return answer.model_copy(update={"query_id": query_id})

    @measured("semantic", "search")
    def search(
        self,
        text: str,
        *,
        scenes: Strings = (),
        task: str = "",
        roles: Strings = (),
        kind: Kind | None = None,
        owner: str | None = None,
        k: int = 5,
    ) -> Answer[FactHit]:
        """The current facts and document chunks that best match the text.

        With no scenes, all are searched.
        """
        began = time.perf_counter()
        search = self._accept(
            FactQuestion,
            text=text,
            scenes=scenes,
            task=task,
            roles=roles,
            kind=kind,
            owner=owner,
            k=k,
        )
        hits = self.searcher.search(search)
        note_lookup("semantic", "search", is_hit=any(not hit.error for hit in hits))
        used: list[Used] = [("fact", hit.id, hit.score) for hit in hits]
        return Answer(hits, self._log.record("search", search, used, began))

    @measured("semantic", "read")
    def get(self, id: str, *, roles: Strings = ()) -> Fact:
        """One version, whatever its state."""
        named = self._accept(_Named, id=id, roles=roles)
        for row in self._stores.facts.by_key([digest(self._stores.tenant, named.id)]):
            if row.fact and named.sees(row.fact):
                return row.fact
        raise NotFoundError(f"There is no fact {id!r}.")

    @measured("semantic", "read")
    def history(
        self, subject: str, predicate: str, *, scenes: Strings = (), roles: Strings = ()
    ) -> Answer[Fact]:
        """Every version from every source, oldest first. With no scenes, those of all."""
        began = time.perf_counter()
        lookup = self._accept(
            Lookup, subject=subject, predicate=predicate, scenes=scenes, roles=roles
        )
        by_topic = self._stores.facts.by_topic
        rows = self._spellings.rows_of(lookup.subject, lookup.predicate, lambda k: by_topic([k]))
        facts = [row.fact for row in rows if row.fact and lookup.sees(row.fact)]
        if lookup.scenes:
            facts = self._scenes.facts_in(lookup.scenes, facts)
        facts.sort(
            key=lambda fact: (fact.valid_from, fact.scene, fact.source, fact.version, fact.id)
        )
        used: list[Used] = [("fact", fact.id, 0.0) for fact in facts]
        return Answer(facts, self._log.record("history", lookup, used, began))

    @measured("semantic", "read")
    def conflicts(self, *, scenes: Strings = (), roles: Strings = ()) -> list[Resolution]:
        """The ties, clashes of units and disputes between equally trusted sources, as of now."""
        return self._resolver.conflicts(self._accept(Viewpoint, scenes=scenes, roles=roles))

    @measured("semantic", "read")
    def pending(self) -> list[Fact]:
        """The review queue, oldest first and whatever the role."""
        facts = [row.fact for row in self._stores.facts.everything("held") if row.fact]
        return sorted(facts, key=lambda fact: (fact.recorded, fact.id))

    def approve(self, id: str) -> Fact:
        """Accept a held fact. It is then trusted as much as what it displaces."""
        return self._writer.review(self._accept(_Named, id=id).id, approve=True)

    def reject(self, id: str) -> Fact:
        """Turn a held fact down. The same claim is not queued again."""
        return self._writer.review(self._accept(_Named, id=id).id, approve=False)

    def propose_skills(self) -> list[Fact]:
        """Queue for review each action that keeps fixing a cause."""
        view = self._episodes.view()
        scenes = view.scenes
        subjects = {skills.subject_of(cause) for scene in scenes for cause in scene.causes}
        topics = self._spellings.topics((subject, skills.PREDICATE) for subject in subjects)
        rows = self._stores.facts.by_topic(topics)
        known = [row.fact for row in rows if row.fact and row.fact.vouched]
        proposals = (skills.proposals(scene, view.entries, known) for scene in scenes)
        return [self._writer.add(given) for of_a_scene in proposals for given in of_a_scene]

    def register_judge(self, name: str, judge: Judge, *, weight: float = 1.0) -> None:
        """Register a judge for `domain_expert_voting`, in this process.

        It is given a scene's rival facts, and returns one or None.
        """
        if not callable(judge) or not weight > 0:
            raise InvalidInputError("A judge is a function, and its weight is above 0.")
        self._resolver.judges[name] = WeightedJudge(judge, weight)

    def register_source(self, name: str, fetch: LiveSource) -> None:
        """Register how to refresh the facts with this `live_source`, in this process.

        It is given the stale fact, and returns the value.
        """
        if not callable(fetch):
            raise InvalidInputError("A live source is a function from a fact to its present value.")
        self._resolver.sources[name] = fetch

    def _accept(self, model: type[G], /, **fields: Any) -> G:
        refuse_blank_selectors(fields)
        given = accept(model, fields, scrub_secrets=self._settings.scrub_secrets)
        scenes = tuple(
            spelled_scene(scene, self._settings) for scene in getattr(given, "scenes", ())
        )
        if scenes:
            scenes = tuple(map(self._episodes.renames().scene, scenes))
        return given.model_copy(update={"scenes": scenes})
