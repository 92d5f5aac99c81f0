"""One tenant's parts, wired together. `Memory`, the API and the jobs all work through them."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial

from casegraph.audit.access_log import AccessLog
from casegraph.audit.first_diagnoses import FirstDiagnoses
from casegraph.audit.quality import QualityReports
from casegraph.audit.scorecard import Scorecard
from casegraph.cold_storage.files import ColdFiles
from casegraph.cold_storage.mover import Mover
from casegraph.cold_storage.references import References
from casegraph.cold_storage.tier import ColdTier
from casegraph.cold_storage.windows import WindowFiles
from casegraph.context.builder import ContextBuilder
from casegraph.core.background import Background
from casegraph.core.erasure import Erasure
from casegraph.core.values import Clock, in_utc, system_clock
from casegraph.diagnosis.diagnoser import Diagnoser
from casegraph.embedding.embedders import Embedder
from casegraph.embedding.vector_space import VectorSpace
from casegraph.facade.connections import Connections
from casegraph.facade.handles import EpisodeHandle
from casegraph.facts.corrections import FactCorrections
from casegraph.facts.facade import Facts
from casegraph.facts.stores import Stores
from casegraph.index.tenant import Index
from casegraph.learning.fitter import Fitter
from casegraph.learning.model_files import ModelFiles
from casegraph.learning.models import Models
from casegraph.learning.publications import Publications
from casegraph.learning.shared_models import SharedModels
from casegraph.llm.guard import LlmFunction
from casegraph.llm.ledger import Ledger
from casegraph.llm.proposed_facts import ProposedFacts
from casegraph.llm.server import ChatServer
from casegraph.notifications.storage import Outboxes
from casegraph.recall.recaller import Recaller
from casegraph.recording.recorder import Recorder
from casegraph.recording.writer import Writer
from casegraph.settings import Settings
from casegraph.stores.store import EpisodeStore
from casegraph.telemetry.prometheus import TenantSources
from casegraph.telemetry.sources import Paths
from casegraph.upkeep.changes import ChangeLog
from casegraph.upkeep.corrector import Corrector
from casegraph.upkeep.curation import CurationHolder
from casegraph.upkeep.deleter import Deleter
from casegraph.upkeep.eraser import Eraser
from casegraph.upkeep.former_names import FormerNameHolder
from casegraph.upkeep.holders import Holder
from casegraph.upkeep.receipts import erasures_of_owners, read_receipts
from casegraph.upkeep.renamer import Renamer
from casegraph.upkeep.spellings import SpellingHolder
from casegraph.upkeep.tier_holders import CacheHolder, ColdFileHolder, HotStoreHolder
from casegraph.upkeep.transfer.checked_stores import (
    CheckedEpisodeStore,
    CheckedFactStores,
    CheckedTaskStore,
)
from casegraph.upkeep.windows import WindowUpkeep
from casegraph.working_memory.handle import Helpers
from casegraph.working_memory.keeper import Tasks
from casegraph.working_memory.store import TaskStore


@dataclass(frozen=True)
class WiredParts:
    """`memory.parts`. It is for casegraph's own packages, and may change in any release."""

    settings: Settings
    clock: Clock
    """Always in UTC."""
    helpers: Helpers
    background: Background

    # Where the data is
    connections: Connections
    store: EpisodeStore
    cold: ColdTier
    windows: WindowFiles
    sql: Stores
    prometheus: TenantSources

    # Reading
    index: Index
    space: VectorSpace
    models: Models
    recaller: Recaller
    diagnoser: Diagnoser
    contexts: ContextBuilder

    # Writing
    writer: Writer
    recorder: Recorder
    corrector: Corrector
    tasks: Tasks
    facts: Facts
    mover: Mover
    eraser: Eraser
    deleter: Deleter
    renamer: Renamer
    changes: ChangeLog
    window_upkeep: WindowUpkeep
    outboxes: Outboxes

    # The optional LLM
    llm: LlmFunction | None
    llm_ledger: Ledger
    llm_facts: ProposedFacts

    # What is noted of the memory's use
    access_log: AccessLog
    references: References
    scorecard: Scorecard
    first_diagnoses: FirstDiagnoses
    quality: QualityReports

    def episode_handle(self, id: str, paths: Paths | None = None) -> EpisodeHandle:
        """It looks nothing up, so it can be made while the store is down."""
        return EpisodeHandle(id, self.recorder, self.diagnoser, self.corrector, paths)

    def flush(self) -> None:
        """Write what is buffered, and let go of the models. The parts can still be used."""
        self.references.flush()
        self.access_log.flush()
        self.models.forget()
        self.facts.queue.close()


def wire(
    settings: Settings,
    connections: Connections,
    embedder: Embedder,
    given_clock: Clock,
    helpers: Helpers,
    llm: LlmFunction | None = None,
    *,
    checked: bool = True,
) -> WiredParts:
    """Makes each part after those that it uses. Nothing is read from a store yet.

    Only a move turns `checked` off, to work on a copy that the tenant does not use.
    """
    tenant = settings.tenant
    store = connections.episodes
    sql = Stores(settings, connections.database)
    task_store: Callable[[], TaskStore] = connections.tasks
    if checked:
        in_use = connections.stores_in_use(settings)
        store = CheckedEpisodeStore(store, tenant, in_use)
        sql = CheckedFactStores(settings, connections.database, in_use)
        task_store = cache(partial(CheckedTaskStore, connections.tasks, in_use))

    def clock() -> datetime:
        return in_utc(given_clock())

    cold = ColdTier(store, tenant, ColdFiles(connections.folder), settings.cache)
    background = Background(settings, embedder.name if embedder.is_model else "none")
    index = Index(store, tenant, cold, settings.cache / "index", background)
    space = VectorSpace(embedder, store, tenant, cold.with_vectors)
    writer = Writer(store, tenant, space, index, cold)
    mover = Mover(writer, cold, clock)
    windows = WindowFiles(writer, cold, clock)
    window_upkeep = WindowUpkeep(windows, mover)

    # With no cold_url, all that share the cold files share the home, and so the cache.
    shared_models = SharedModels(connections.folder, tenant, cold) if settings.cold_url else None
    model_files = ModelFiles(settings.cache / "models", shared_models, cold.after_save)
    publications = Publications(writer)
    fitter = Fitter(model_files, publications, embedder)
    models = Models(index, model_files, publications, fitter, background)

    recaller = Recaller(index, space, models, clock)
    recorder = Recorder(writer, windows, settings, clock, recaller.failed_precedents)
    scorecard = Scorecard(store, tenant, clock)
    first_diagnoses = FirstDiagnoses(store, tenant, index)
    references = References(store, tenant, clock, settings.hot_references)
    access_log = AccessLog(sql, store, settings.access_log_days, clock, recorder.actor)
    prometheus = connections.prometheus.of(tenant)
    diagnoser = Diagnoser(
        recaller,
        models,
        prometheus,
        references.add,
        access_log.record,
        first_diagnoses.keep,
        settings.fallback_advice,
    )

    def erasures() -> list[Erasure]:
        return erasures_of_owners(read_receipts(cold.entries()))

    facts = Facts(sql, access_log, index, space, settings, clock, recorder.actor, erasures)
    # Unless a clock is given, tasks go by their store's, on which all processes agree.
    task_clock = None if given_clock is system_clock else clock
    if llm is None and settings.llm_url:
        llm = ChatServer(settings.llm_url, settings)
    llm_ledger = Ledger(store, tenant)
    llm_facts = ProposedFacts(facts, sql, index, cold)
    tasks = Tasks(task_store, recorder, settings, task_clock, has_llm=llm is not None)
    contexts = ContextBuilder(tasks, diagnoser, index, facts.searcher, access_log, clock)

    changes = ChangeLog(writer, clock, recorder.actor)
    outboxes = Outboxes(writer)
    corrections = FactCorrections(sql)
    curators_decisions: list[Holder] = [
        CurationHolder(writer, index),
        FormerNameHolder(writer, changes),
    ]

    # All that keeps a tenant's data. The last holder in a database clears its freed space.
    holders: list[Holder] = [
        ColdFileHolder(mover),
        window_upkeep,
        *curators_decisions,
        SpellingHolder(writer, index),
        references,
        scorecard,
        first_diagnoses,
        access_log,
        facts.upkeep,
        llm_facts,
        llm_ledger,
        tasks,
        outboxes,
        CacheHolder(cold),
    ]
    if shared_models is not None:
        holders.append(shared_models)
    holders.append(HotStoreHolder(mover))
    # What curators decided still stands when a deleted episode is imported again.
    purged_by_deletion = [holder for holder in holders if holder not in curators_decisions]

    of_old_versions: list[Holder] = [
        ColdFileHolder(mover),
        CurationHolder(writer, index),
        SpellingHolder(writer, index),
        HotStoreHolder(mover),
    ]
    corrector = Corrector(recorder, mover, windows, models, of_old_versions, settings.scrub_secrets)

    return WiredParts(
        settings=settings,
        background=background,
        clock=clock,
        helpers=helpers,
        connections=connections,
        store=store,
        cold=cold,
        windows=windows,
        window_upkeep=window_upkeep,
        sql=sql,
        prometheus=prometheus,
        index=index,
        space=space,
        models=models,
        recaller=recaller,
        diagnoser=diagnoser,
        contexts=contexts,
        writer=writer,
        recorder=recorder,
        corrector=corrector,
        tasks=tasks,
        facts=facts,
        mover=mover,
        eraser=Eraser(mover, holders, facts.upkeep, window_upkeep),
        deleter=Deleter(mover, purged_by_deletion, corrections, changes),
        renamer=Renamer(mover, models, corrections, changes),
        changes=changes,
        outboxes=outboxes,
        llm=llm,
        llm_ledger=llm_ledger,
        llm_facts=llm_facts,
        access_log=access_log,
        references=references,
        scorecard=scorecard,
        first_diagnoses=first_diagnoses,
        quality=QualityReports(index, first_diagnoses, clock),
    )
