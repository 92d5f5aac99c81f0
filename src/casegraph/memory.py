"""`Memory`: the facade. It wires the parts together and holds no logic of its own."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from time import perf_counter
from typing import Any, Self

from casegraph.audit.access_log import AccessLog
from casegraph.audit.explaining import Explanation, Query, explain
from casegraph.audit.scorecard import Scorecard
from casegraph.case_files import ReadOptions
from casegraph.cold_storage.files import ColdFiles
from casegraph.cold_storage.mover import Mover
from casegraph.cold_storage.reembedding import reembed
from casegraph.cold_storage.references import References
from casegraph.cold_storage.tier import ColdTier
from casegraph.cold_storage.upkeep import warm
from casegraph.context.builder import ContextBuilder, Request
from casegraph.context.results import Context, Phase
from casegraph.core.answers import Answer
from casegraph.core.background import Background
from casegraph.core.validation import checked
from casegraph.core.values import Clock, in_utc, system_clock
from casegraph.diagnosis.diagnoser import Diagnoser, Incident
from casegraph.diagnosis.results import Diagnosis
from casegraph.embedding.embedders import Embedder, EmbedFunction, load_embedder
from casegraph.embedding.vector_space import VectorSpace
from casegraph.facade.causes import Causes
from casegraph.facade.connections import Connections
from casegraph.facade.handles import DecisionHandle, EpisodeHandle, EvidenceList
from casegraph.facade.health import Check, run_checks
from casegraph.facade.rules import Rules
from casegraph.facade.tiers import Tiers
from casegraph.facts.facade import Facts
from casegraph.facts.stores import Stores
from casegraph.facts.usage import Used
from casegraph.graph_model.curation import CURATION_KEY, Curation, read_curation
from casegraph.graph_model.exchange import export_lines
from casegraph.graph_model.inputs import accept
from casegraph.graph_model.models import Episode, Status
from casegraph.index import browsing
from casegraph.index.browsing import Listing, Page, Related, SceneSummary, Walk
from casegraph.index.tenant import Index
from casegraph.learning.fitter import Fitter
from casegraph.learning.model_files import ModelFiles
from casegraph.learning.models import Models
from casegraph.learning.publications import Publications
from casegraph.learning.shared_models import SharedModels
from casegraph.recall.precedents import Precedent
from casegraph.recall.questions import Question
from casegraph.recall.recaller import Recaller
from casegraph.recording import maintenance
from casegraph.recording.importer import Import, ImportReport, Progress, no_progress, sources_of
from casegraph.recording.recorder import Recorder
from casegraph.recording.writer import Writer
from casegraph.settings import Settings, load_settings
from casegraph.stores.store import Wanted
from casegraph.upkeep.curation import CurationHolder
from casegraph.upkeep.eraser import Eraser
from casegraph.upkeep.holders import Holder
from casegraph.upkeep.receipts import Receipt
from casegraph.upkeep.spellings import SpellingHolder
from casegraph.upkeep.tier_holders import CacheHolder, ColdFileHolder, HotStoreHolder
from casegraph.upkeep.verification import Verification, verify
from casegraph.working_memory.conversation import Summariser
from casegraph.working_memory.handle import Helpers, Probe, TaskHandle
from casegraph.working_memory.keeper import Tasks
from casegraph.working_memory.models import Opening
from casegraph.working_memory.tokens import TokenCounter, estimate_tokens

Fields = Mapping[str, Any]
FilePath = str | os.PathLike[str]


class Memory:
    """One tenant's memory. Any number of threads and processes may share one.

    Every setting can be given by name, such as `graph_url=...`. Those left out come from `settings` if it is given,
    else from the environment and then `casegraph.toml`. `embedder` is a model's name, `"none"`, or a function from a
    list of texts to an array.
    """

    def __init__(
        self,
        home: FilePath | None = None,
        *,
        tenant: str | None = None,
        embedder: str | EmbedFunction | Embedder | None = None,
        clock: Clock = system_clock,
        settings: Settings | None = None,
        count_tokens: TokenCounter = estimate_tokens,
        summariser: Summariser | None = None,
        connections: Connections | None = None,
        **named: Any,
    ) -> None:
        function = embedder if callable(embedder) or isinstance(embedder, Embedder) else None
        named |= dict(home=home, tenant=tenant, embedder=None if function else embedder)
        self.settings = load_settings(settings, **named)
        self.tenant = self.settings.tenant
        self._clock: Clock = lambda: in_utc(clock())
        self._given_clock = None if clock is system_clock else self._clock
        self._helpers = Helpers(count_tokens, summariser)
        self._connections, self._owns_connections = (
            connections or Connections(self.settings),
            connections is None,
        )
        self._store, self._sql = (
            self._connections.episodes,
            Stores(self.settings, self._connections.database),
        )
        self._wire(load_embedder(function or self.settings.embedder))

    def _wire(self, embedder: Embedder) -> None:
        store, tenant, settings, clock = self._store, self.tenant, self.settings, self._clock
        self._cold = ColdTier(store, tenant, ColdFiles(self._connections.folder), settings.cache)
        background = Background(settings, embedder.name if embedder.is_model else "none")
        self._index = Index(store, tenant, self._cold, settings.cache / "index", background)
        self._space = VectorSpace(embedder, store, tenant, self._cold.with_vectors)
        self._writer = Writer(store, tenant, self._space, self._index, self._cold)
        self._scorecard = Scorecard(store, tenant, clock)
        self._references = References(store, tenant, clock, settings.hot_references)
        # With no cold_url, all that share the cold files share the home, and so the cache.
        self._shared_models = None
        if settings.cold_url:
            self._shared_models = SharedModels(self._connections.folder, tenant, self._cold)
        files = ModelFiles(settings.cache / "models", self._shared_models, self._cold.after_save)
        publications = Publications(self._writer)
        fitter = Fitter(files, publications, embedder)
        self._models = Models(self._index, files, publications, fitter, background)
        self._recaller = Recaller(self._index, self._space, self._models, clock)
        self._recorder = Recorder(self._writer, settings, clock, self._recaller.failed_precedents)
        self._log = AccessLog(
            self._sql, store, settings.access_log_days, clock, self._recorder.actor
        )
        self._diagnoser = Diagnoser(
            self._recaller,
            self._models,
            self._references.add,
            self._log.record,
            settings.fallback_advice,
        )
        self.facts = Facts(
            self._sql, self._log, self._index, embedder, settings, clock, self._recorder.actor
        )
        self._keeper = Tasks(self._connections.tasks, self._recorder, settings, self._given_clock)
        self._contexts = ContextBuilder(
            self._keeper, self._diagnoser, self.facts._searcher, self._log, clock
        )
        self._mover = Mover(self._writer, self._cold, clock)
        self._eraser = Eraser(self._mover, self._holders(), self.facts._upkeep.owners)
        self.causes = Causes(self._index, self._mover, settings.scrub_secrets)
        self.rules = Rules(self._writer, self._recorder, self._recaller, clock)
        self.tiers = Tiers(
            self._mover,
            self._eraser,
            self._index,
            self._models,
            self._references,
            settings,
            [self._keeper.sweep, self._log.expire, self._scorecard.expire],
        )

    def _holders(self) -> list[Holder]:
        """All that keeps a tenant's data. The last holder in a database clears its freed space."""
        return [
            ColdFileHolder(self._mover),
            CurationHolder(self._writer, self._index),
            SpellingHolder(self._writer, self._index),
            self._references,
            self._scorecard,
            self._log,
            self.facts._upkeep,
            self._keeper,
            CacheHolder(self._cold),
            *([self._shared_models] if self._shared_models else []),
            HotStoreHolder(self._mover),
        ]

    def for_tenant(self, tenant: str) -> "Memory":
        """Another tenant's memory, with the same connections and embedder. Close it before this one."""
        shared: dict[str, Any] = dict(embedder=self._space.embedder, connections=self._connections)
        shared |= dict(count_tokens=self._helpers.count_tokens, summariser=self._helpers.summariser)
        return Memory(
            settings=self.settings, tenant=tenant, clock=self._given_clock or system_clock, **shared
        )

    def tenants(self) -> list[str]:
        """Every tenant that has episodes or facts."""
        return sorted(
            {*self._store.tenants(), *(self._sql.facts.tenants() if self._sql.in_use else ())}
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the connections. Every acknowledged write is durable without it."""
        self._references.flush()
        self._log.flush()
        self._models.forget()
        if self._owns_connections:
            self._connections.close()

    def start(
        self,
        text: str = "",
        *,
        scene: str | None = None,
        conditions: Fields | None = None,
        evidence: EvidenceList = (),
        owner: str | None = None,
        agent: str | None = None,
        url: str | None = None,
        metadata: Fields | None = None,
        time: datetime | str | None = None,
        id: str | None = None,
    ) -> EpisodeHandle:
        """Open an investigation. It needs text or conditions."""
        fields: dict[str, Any] = dict(
            text=text,
            scene=scene,
            conditions=conditions,
            evidence=evidence,
            owner=owner,
            agent=agent,
        )
        fields |= dict(url=url, metadata=metadata, time=time, id=id)
        return EpisodeHandle(self._recorder.start(fields), self._recorder, self._diagnoser)

    def episode(self, id: str) -> EpisodeHandle:
        """Carry on an investigation, from any process."""
        self._keeper.land_idle()
        return EpisodeHandle(self._recorder.get(id).id, self._recorder, self._diagnoser)

    def decision(self, id: str) -> DecisionHandle:
        """Carry on from a decision, to record its outcome."""
        return DecisionHandle(str(id), self._recorder.holder_of(id), self._recorder)

    def get(self, id: str) -> Episode:
        """A trajectory, as plain data."""
        self._keeper.land_idle()
        episode = self._recorder.get(id)
        self._references.add([episode.id])
        return episode

    def episodes(
        self,
        *,
        scene: str | None = None,
        status: Status | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page:
        """A page of episodes, newest first."""
        self._keeper.land_idle()
        listing = checked(Listing, dict(scene=scene, status=status, limit=limit, cursor=cursor))
        return browsing.page(self._index.view(listing.scene), listing)

    def scenes(self, name: str | None = None) -> list[SceneSummary]:
        """Each scene, or the one named, with its counts and the names of its conditions."""
        return browsing.summaries(self._index.view(checked(Listing, {"scene": name}).scene))

    def related(self, id: str, depth: int = 1, *, limit: int = 1000) -> list[Related]:
        """Episodes within `depth` (at most 3) steps of a shared confirmed cause or evidence source."""
        walk = checked(Walk, dict(id=id, depth=depth, limit=limit))
        return browsing.related(self._index.view(), self._recorder.get(walk.id), walk)

    def recall(
        self,
        text: str = "",
        *,
        scene: str | None = None,
        conditions: Fields | None = None,
        where: Fields | None = None,
        k: int = 5,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        agent: str | None = None,
        decision_type: str | None = None,
        half_life: timedelta | None = None,
        confirmed: bool = False,
        exclude: str | None = None,
    ) -> Answer[Precedent]:
        """The `k` best precedents among those that pass every filter. With no scene, all scenes are searched."""
        fields: dict[str, Any] = dict(
            text=text,
            scene=scene,
            conditions=conditions,
            where=where,
            k=k,
            since=since,
            until=until,
            agent=agent,
            decision_type=decision_type,
            half_life=half_life,
            confirmed=confirmed,
            exclude=exclude,
        )
        began, question = (
            perf_counter(),
            accept(Question, fields, scrub_secrets=self.settings.scrub_secrets),
        )
        found = self._recaller.recall(question)
        self._references.add(each.id for each in found)
        used: list[Used] = [("episode", each.id, each.score) for each in found]
        return Answer(
            found, self._log.record("recall", (question.scene, question.text), used, began)
        )

    def diagnose(
        self,
        text: str = "",
        *,
        scene: str | None = None,
        conditions: Fields | None = None,
        where: Fields | None = None,
        k: int | None = 10,
        costs: Mapping[str, float] | None = None,
    ) -> Diagnosis:
        """The likely causes of an incident, at most `k` of them. Nothing is recorded."""
        fields: dict[str, Any] = dict(
            text=text, scene=scene, conditions=conditions, where=where, k=k, costs=costs
        )
        return self._diagnoser.diagnose(
            lambda: accept(Incident, fields, scrub_secrets=self.settings.scrub_secrets)
        )

    def task(
        self, id: str, *, episode: str | EpisodeHandle | None = None, intent: str = ""
    ) -> TaskHandle:
        """Open a task on an episode; or, with the id alone, carry one on from any process."""
        fields = dict(id=id, episode=getattr(episode, "id", episode), intent=intent)
        task = self._keeper.open(accept(Opening, fields, scrub_secrets=self.settings.scrub_secrets))
        return TaskHandle(task.id, task.episode, self._keeper, self._helpers)

    def register_probe(self, name: str, probe: Probe) -> None:
        """For actions that name this probe, in this process. It is given the action, and returns the state."""
        self._helpers.probes[name] = probe

    def context(
        self,
        task: TaskHandle | EpisodeHandle | str,
        budget: int = 2000,
        *,
        phase: Phase = "diagnosing",
        scenes: Sequence[str] = (),
        roles: Sequence[str] = (),
    ) -> Context:
        """What an agent needs for a task or its id, or for an episode's handle, in at most `budget` tokens."""
        request = checked(
            Request, dict(budget=budget, phase=phase, scenes=scenes, roles=roles) | _ids_of(task)
        )
        return self._contexts.build(request, self._helpers.count_tokens)

    def breakers(self) -> dict[str, str]:
        """Whether each store's circuit breaker is `closed`, `open` or `probing`."""
        return {part: guard.breaker.state for part, guard in self._connections.guards.items()}

    def explain(self, query_id: str, *, roles: Sequence[str] = ()) -> Explanation:
        """Which memories an answer used, who asked, and how long it took."""
        return explain(
            checked(Query, dict(id=query_id, roles=roles)), self._log, self._sql, self._index
        )

    def lost_log_entries(self) -> int:
        """How many entries the access log has lost, because the facts database was down."""
        return self._log.lost()

    def ignore_conditions(
        self, scene: str | None, names: Iterable[str], *, undo: bool = False
    ) -> tuple[str, ...]:
        """Keep conditions out of a scene's scores and learning, and return all that it ignores. They stay stored."""
        return self.causes._ignore(scene, names, undo)

    def curation(self) -> Curation:
        """Each scene's aliases and ignored conditions."""
        return read_curation(self._store.read(self.tenant, Wanted(entries=[CURATION_KEY])).entries)

    def import_cases(
        self,
        source: FilePath | Iterable[FilePath] | Iterable[Fields],
        *,
        scene: str | None = None,
        update: bool = False,
        dry_run: bool = False,
        skip_bad: bool = False,
        cold: bool = False,
        options: ReadOptions | None = None,
        progress: Progress = no_progress,
    ) -> ImportReport:
        """Import cases or exported trajectories from files or rows. A bad row stops it before anything is written."""
        scrub = self.settings.scrub_secrets
        job = Import(
            self._writer,
            self._clock(),
            scrub,
            scene,
            update,
            options,
            progress,
            self._mover.add if cold else None,
        )
        report = job.run(sources_of(source), dry_run=dry_run, skip_bad=skip_bad)
        if not dry_run:
            self._index.save_after_writing(report.added + report.updated)
        if cold and not dry_run:
            warm(self._mover, sorted(self._cold.current().scenes), progress)
        return report

    def export(self, *, scene: str | None = None) -> Iterator[dict[str, Any]]:
        """Every episode as of one moment, in order of id, in the form that `import_cases` reads back."""
        self._keeper.land_idle()
        view = self._index.existing(checked(Listing, {"scene": scene}).scene)
        return export_lines(browsing.everything(view), read_curation(view.entries))

    def reembed(self, progress: Callable[[int], None] | None = None) -> int:
        """Replace the stored vectors with this memory's embedder's, and return how many episodes that changed."""
        return reembed(self._mover, progress or (lambda _: None))

    def refit(self, scene: str) -> None:
        """Fit a scene's models now if they are out of date, so that no question has to wait for that."""
        self._models.refit(checked(Listing, {"scene": scene}).scene)

    def erase(
        self, *, episode: str | None = None, owner: str | None = None, all: bool = False
    ) -> Receipt:
        """Erase an episode, an owner or the whole tenant, from every store, tier, cache and model."""
        return self._eraser.erase_one(episode, owner, all)

    def resume_erasures(self) -> list[Receipt]:
        """Finish the erasures that were interrupted."""
        return self._eraser.resume()

    def verify(self, progress: Progress = no_progress) -> Verification:
        """Check that each episode exists once and whole, each file matches its checksum, and erasures hold."""
        return verify(self._mover, self._eraser, self.facts._upkeep.audit, progress)

    def accept_changes(self) -> None:
        """Carry on with what the store holds, after episodes were removed from it outside casegraph."""
        maintenance.accept_changes(self._writer)

    def check(self) -> list[Check]:
        """Try each part, and describe it or say what is wrong with it."""
        return run_checks(
            {
                "settings": lambda: f"tenant {self.tenant}, home {self.settings.home}",
                "graph": self._store.describe,
                "episodes": lambda: f"{sum(scene.episodes for scene in self.scenes()):,}",
                "cold": lambda: (
                    f"{len(self._mover.listing()):,} files in {self._cold.files.folder.locate('')}"
                ),
                "facts": lambda: (
                    f"{self._sql.database.describe()}; {self._log.lost():,} log entries lost"
                ),
                "working": lambda: self._connections.tasks().describe(),
                "embedder": self._space.describe,
            }
        )


def _ids_of(task: TaskHandle | EpisodeHandle | str) -> dict[str, Any]:
    if isinstance(task, EpisodeHandle):
        return {"episode": task.id}
    return (
        {"task": task.id, "episode": task.episode_id}
        if isinstance(task, TaskHandle)
        else {"task": task or " "}
    )
