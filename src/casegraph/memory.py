"""`Memory`: the facade. It checks a caller's arguments, and hands them to the wired parts."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Self

from casegraph.audit.explaining import ExplainRequest, Explanation, explain
from casegraph.audit.quality import QualityRequest
from casegraph.audit.quality_results import Quality
from casegraph.case_files import ReadOptions, SentFile
from casegraph.cold_storage.cold_import import ColdImport
from casegraph.cold_storage.reembedding import reembed
from casegraph.context.results import Context, Phase
from casegraph.core.answers import Answer
from casegraph.core.collector import collecting_seldom
from casegraph.core.measuring import measured
from casegraph.core.validation import checked
from casegraph.core.values import Clock, system_clock
from casegraph.core.workers import using_workers
from casegraph.diagnosis.results import Diagnosis
from casegraph.embedding.embedders import Embedder, EmbedFunction, load_embedder
from casegraph.errors import InvalidInputError
from casegraph.facade import asking, episodes, labelling, moving, renaming, telemetry, transfer
from casegraph.facade.actions import Actions
from casegraph.facade.causes import Causes
from casegraph.facade.connections import Connections
from casegraph.facade.costs import Costs
from casegraph.facade.handles import (
    DecisionHandle,
    EpisodeHandle,
    EpisodeReference,
    EvidenceList,
    WorkReference,
    ids_of,
)
from casegraph.facade.health import HealthCheck, run_checks
from casegraph.facade.ignoring import ignore_conditions
from casegraph.facade.llm import Llm
from casegraph.facade.moving import MergeReport, MergeSource
from casegraph.facade.parts import wire
from casegraph.facade.prometheus import Prometheus
from casegraph.facade.rules import Rules
from casegraph.facade.tiers import Tiers
from casegraph.facade.transfer import MoveReport
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.inputs import accept
from casegraph.graph_model.models import Episode, Status
from casegraph.index import browsing
from casegraph.index.browsing import Listing, Page, Related, SceneSummary, Walk
from casegraph.llm.guard import LlmFunction
from casegraph.recall.precedents import Precedent
from casegraph.recording import maintenance
from casegraph.recording.importer import Import, ImportReport, Progress, no_progress, sources_of
from casegraph.settings import Settings, load_settings
from casegraph.telemetry.sources import Paths
from casegraph.telemetry.window import Window
from casegraph.upkeep.changes import Change
from casegraph.upkeep.receipts import Receipt
from casegraph.upkeep.transfer.destination import Destination
from casegraph.upkeep.verification import Verification, verify
from casegraph.working_memory.conversation import Summariser
from casegraph.working_memory.handle import Helpers, Probe, TaskHandle
from casegraph.working_memory.models import Opening
from casegraph.working_memory.tokens import TokenCounter, estimate_tokens

Fields = Mapping[str, Any]
FilePath = str | os.PathLike[str]


class Memory:
    """One tenant's memory. Any number of threads and processes may share one.

    Every setting can be given by name, such as `graph_url=...`. Those left out come from
    `settings` if it is given, else from the environment and then `casegraph.toml`. `embedder` is
    a model's name, `"none"`, or a function from a list of texts to an array. `llm` is a function
    from chat messages and a JSON schema to the reply, in place of the server at `llm_url`.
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
        llm: LlmFunction | None = None,
        connections: Connections | None = None,
        **named: Any,
    ) -> None:
        # A name is a setting, and is checked with the others. A function is not.
        is_function = callable(embedder) or isinstance(embedder, Embedder)
        embedder_name = None if is_function else embedder
        self.settings = load_settings(
            settings, home=home, tenant=tenant, embedder=embedder_name, **named
        )
        self.tenant = self.settings.tenant
        self._given_clock = clock
        self.paths: Paths | None = Paths()
        self._owns_connections = connections is None
        self.parts = wire(
            self.settings,
            connections or Connections(self.settings),
            load_embedder(embedder if embedder and is_function else self.settings.embedder),
            clock,
            Helpers(count_tokens, summariser),
            llm,
        )
        parts = self.parts
        self.facts = parts.facts
        self.causes = Causes(parts.index, parts.mover, parts.corrector, self.settings.scrub_secrets)
        self.actions = Actions(parts.writer, self.settings.scrub_secrets)
        self.costs = Costs(parts.writer)
        self.prometheus = Prometheus(parts)
        self.rules = Rules(parts.writer, parts.recorder, parts.recaller, parts.clock)
        self.tiers = Tiers(parts)
        self.llm = Llm(parts)

    def for_tenant(self, tenant: str) -> "Memory":
        """Another tenant's memory, on the same connections and embedder. Close it first."""
        other = Memory(
            tenant=tenant,
            embedder=self.parts.space.embedder,
            clock=self._given_clock,
            settings=self.settings,
            count_tokens=self.parts.helpers.count_tokens,
            summariser=self.parts.helpers.summariser,
            llm=self.parts.llm,
            connections=self.parts.connections,
        )
        other.paths = self.paths
        return other

    def without_files(self) -> Self:
        """The same memory for callers from elsewhere: it takes contents, and opens no path."""
        served = copy.copy(self)
        served.paths = None
        return served

    def tenants(self) -> list[str]:
        """Every tenant that has episodes or facts."""
        return episodes.tenants(self.parts)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the connections. Every acknowledged write is durable without it."""
        self.parts.background.announce_close()
        self.parts.flush()
        if self._owns_connections:
            self.parts.connections.close()

    def start(
        self,
        text: str = "",
        *,
        scene: str | None = None,
        conditions: Fields | None = None,
        series: Any = None,
        logs: Any = None,
        traces: Any = None,
        topology: Any = None,
        evidence: EvidenceList = (),
        owner: str | None = None,
        agent: str | None = None,
        url: str | None = None,
        metadata: Fields | None = None,
        time: datetime | str | None = None,
        id: str | None = None,
    ) -> EpisodeHandle:
        """Open an investigation. It needs text, conditions or telemetry.

        Telemetry is a path, a file's contents or a table. With it, `time` is the alert's.
        """
        fields: dict[str, Any] = dict(
            text=text,
            scene=scene,
            conditions=conditions,
            series=series,
            logs=logs,
            traces=traces,
            topology=topology,
            evidence=evidence,
            owner=owner,
            agent=agent,
            url=url,
            metadata=metadata,
            time=time,
            id=id,
        )
        return self.parts.episode_handle(self.parts.recorder.start(fields, self.paths), self.paths)

    def episode(self, id: str) -> EpisodeHandle:
        """Carry on an investigation, from any process."""
        return episodes.handle(self.parts, id, self.paths)

    def decision(self, id: str) -> DecisionHandle:
        """Carry on from a decision, to record its outcome."""
        return DecisionHandle(str(id), self.parts.recorder.holder_of(id), self.parts.recorder)

    def get(self, id: str) -> Episode:
        """A trajectory, as plain data."""
        return episodes.get(self.parts, id)

    def window(self, id: str) -> Window:
        """An episode's raw telemetry, from all the steps that stand."""
        return telemetry.window(self.parts, id)

    @measured("episodic", "read")
    def episodes(
        self,
        *,
        scene: str | None = None,
        status: Status | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page:
        """A page of episodes, newest first."""
        listing = checked(Listing, dict(scene=scene, status=status, limit=limit, cursor=cursor))
        return episodes.page(self.parts, listing)

    @measured("episodic", "read")
    def scenes(self, name: str | None = None) -> list[SceneSummary]:
        """Each scene, or the one named, with its counts and the names of its conditions."""
        return browsing.summaries(self.parts.index.view(_scene(name)))

    def to_confirm(
        self, scene: str | None = None, *, limit: int = 10, skip: Iterable[str] = ()
    ) -> list[labelling.ToConfirm]:
        """The open episodes whose confirmation would teach most, but for those in `skip`."""
        return labelling.to_confirm(self.parts, scene, limit, skip)

    def confirm(self, ids: Iterable[str], cause: str) -> int:
        """Confirm one cause for those of these episodes that are open, and return how many."""
        return labelling.confirm(self.parts, ids, cause)

    @measured("episodic", "read")
    def related(self, id: str, depth: int = 1, *, limit: int = 1000) -> list[Related]:
        """Episodes within `depth` (at most 3) steps of a shared confirmed cause or source."""
        walk = checked(Walk, dict(id=id, depth=depth, limit=limit))
        return browsing.related(self.parts.index.view(), self.parts.recorder.get(walk.id), walk)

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
        series: Any = None,
        logs: Any = None,
        traces: Any = None,
        topology: Any = None,
        time: datetime | str | None = None,
    ) -> Answer[Precedent]:
        """The `k` best precedents that pass every filter. With no scene, all are searched.

        Telemetry is given as to `start`, and `time` is the alert's.
        """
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
            series=series,
            logs=logs,
            traces=traces,
            topology=topology,
            time=time,
        )
        return asking.recall(self.parts, fields, self.paths)

    def diagnose(
        self,
        text: str = "",
        *,
        scene: str | None = None,
        conditions: Fields | None = None,
        where: Fields | None = None,
        k: int | None = 10,
        costs: Mapping[str, float] | None = None,
        empty: Sequence[str] = (),
        failed: Sequence[str] = (),
        worked: Sequence[str] = (),
        ruled_out: Sequence[str] = (),
        findings: Sequence[str] = (),
        series: Any = None,
        logs: Any = None,
        traces: Any = None,
        topology: Any = None,
        time: datetime | str | None = None,
    ) -> Diagnosis:
        """The `k` likeliest causes of an incident, and the next step. Nothing is recorded.

        `empty` names the conditions that were looked at, with nothing found. `failed` and `worked`
        are the actions that were tried, and `findings` what has been found since, in words.
        Telemetry is given as to `start`, and `time` is the alert's.
        """
        fields: dict[str, Any] = dict(
            text=text,
            scene=scene,
            conditions=conditions,
            where=where,
            k=k,
            costs=costs,
            empty=empty,
            failed=failed,
            worked=worked,
            ruled_out=ruled_out,
            findings=findings,
            series=series,
            logs=logs,
            traces=traces,
            topology=topology,
            time=time,
        )
        return asking.diagnose(self.parts, fields, self.paths)

    def task(
        self, id: str, *, episode: EpisodeReference | None = None, intent: str = ""
    ) -> TaskHandle:
        """Open a task on an episode; or, with the id alone, carry one on from any process."""
        fields = dict(id=id, episode=getattr(episode, "id", episode), intent=intent)
        opening = accept(Opening, fields, scrub_secrets=self.settings.scrub_secrets)
        task = self.parts.tasks.open(opening)
        return TaskHandle(task.id, task.episode, self.parts.tasks, self.parts.helpers)

    def register_probe(self, name: str, probe: Probe) -> None:
        """For actions that name it, in this process. It takes the action and returns the state."""
        self.parts.helpers.probes[name] = probe

    def context(
        self,
        task: WorkReference,
        budget: int = 2000,
        *,
        phase: Phase = "diagnosing",
        scenes: Sequence[str] = (),
        roles: Sequence[str] = (),
    ) -> Context:
        """What an agent needs for a task, its id or an episode's handle, in `budget` tokens."""
        fields = dict(budget=budget, phase=phase, scenes=scenes, roles=roles, **ids_of(task))
        return asking.context(self.parts, fields)

    def breakers(self) -> dict[str, str]:
        """Whether each store's circuit breaker is `closed`, `open` or `probing`."""
        return self.parts.connections.breakers()

    def explain(self, query_id: str, *, roles: Sequence[str] = ()) -> Explanation:
        """Which memories an answer used, who asked, and how long it took."""
        query = checked(ExplainRequest, dict(id=query_id, roles=roles))
        return explain(query, self.parts.access_log, self.parts.sql, self.parts.index)

    def quality(
        self, scene: str | None = None, *, days: int | None = None, misses: int = 20
    ) -> Quality:
        """Whether first diagnoses were right, their calibration, and the steps and time to a fix.

        It covers the confirmed episodes that began in the last `days`, or all of them.
        """
        request = checked(QualityRequest, dict(scene=scene, days=days, misses=misses))
        return self.parts.quality.report(request)

    def lost_log_entries(self) -> int:
        """How many entries the access log has lost, because the facts database was down."""
        return self.parts.access_log.lost()

    def ignore_conditions(
        self, scene: str | None, names: Iterable[str], *, undo: bool = False
    ) -> tuple[str, ...]:
        """Keep conditions out of a scene's scores and learning, and return all that it ignores.

        They stay stored.
        """
        return ignore_conditions(self.parts.writer, scene, names, undo)

    def curation(self) -> Curation:
        """Each scene's aliases and ignored conditions."""
        return episodes.curation(self.parts)

    @measured("episodic", "import")
    def import_cases(
        self,
        source: FilePath | SentFile | Iterable[FilePath | SentFile] | Iterable[Fields],
        *,
        scene: str | None = None,
        update: bool = False,
        dry_run: bool = False,
        skip_bad: bool = False,
        cold: bool = False,
        options: ReadOptions | None = None,
        progress: Progress = no_progress,
    ) -> ImportReport:
        """Import cases or exported trajectories from files or rows.

        A bad row stops it before anything is written.
        """
        job = Import(
            self.parts.writer,
            self.parts.windows,
            self.paths,
            self.parts.clock(),
            self.settings.scrub_secrets,
            scene,
            update,
            options,
            progress,
            ColdImport(self.parts.mover) if cold else None,
        )
        with using_workers(self.settings.background), collecting_seldom():
            report = job.run(sources_of(source), dry_run=dry_run, skip_bad=skip_bad)
            if not dry_run:
                episodes.index_imported(self.parts, report, cold, progress)
        return report

    def export(
        self,
        *,
        scene: str | None = None,
        owner: str | None = None,
        as_roles: Sequence[str] | None = None,
    ) -> Iterator[dict[str, Any]]:
        """Every episode as of one moment, in order of id, in a form that `import_cases` reads.

        With `owner`, that owner's episodes, facts and preferences, which `merge_export` reads.
        """
        if owner is None:
            return episodes.export(self.parts, _scene(scene))
        if scene is not None:
            raise InvalidInputError("Export a scene or an owner, not both.")
        return moving.export_owner(self.parts, owner, as_roles)

    def merge_export(
        self, source: MergeSource, *, as_roles: Sequence[str] | None = None
    ) -> MergeReport:
        """Merge in an owner's export, from a file or its lines. Of two versions the newer wins."""
        return moving.merge_export(self.parts, source, self.paths, as_roles)

    def move(
        self, to: Destination, *, dry_run: bool = False, progress: Progress = no_progress
    ) -> MoveReport:
        """Copy this whole tenant to other stores, and verify it. Run it again to resume.

        `to` is an address, a folder, a settings file, or settings. The source is left as it is.
        """
        return transfer.move(self.parts, to, self.paths, dry_run, progress)

    def remove_moved(
        self, to: Destination, *, discard_changes: bool = False, progress: Progress = no_progress
    ) -> MoveReport:
        """Delete this copy of a tenant that was moved, but nothing that the two share."""
        return transfer.remove_moved(self.parts, to, self.paths, discard_changes, progress)

    def abandon_move(
        self, to: Destination, *, discard_changes: bool = False, progress: Progress = no_progress
    ) -> MoveReport:
        """Delete the copy that a move made at `to`, and go on with this one."""
        return transfer.abandon_move(self.parts, to, self.paths, discard_changes, progress)

    def release_move(self) -> None:
        """End a move whose other copy is gone for good, so that files may be deleted again."""
        transfer.release_move(self.parts, self.paths)

    def reembed(self, progress: Callable[[int], object] | None = None) -> int:
        """Replace the stored vectors with this embedder's, and return how many episodes changed."""
        return reembed(self.parts.mover, progress)

    def reread(self, progress: Progress = no_progress) -> int:
        """Read again the telemetry that an earlier version read, and count the episodes changed."""
        return telemetry.reread(self.parts, progress)

    def refit(self, scene: str) -> None:
        """Fit a scene's models now if they are out of date, and wait for that."""
        self.parts.models.refit(_scene(scene))

    def erase(
        self, *, episode: str | None = None, owner: str | None = None, all: bool = False
    ) -> Receipt:
        """Erase an episode, an owner or the tenant, from every store, tier, cache and model."""
        return self.parts.eraser.erase_one(episode, owner, all)

    def delete(
        self,
        *,
        episode: str | None = None,
        scene: str | None = None,
        fact: str | None = None,
        as_roles: Sequence[str] | None = None,
    ) -> Change:
        """Delete a mistake. Unlike what `erase` takes, it may be imported again."""
        change = self.parts.deleter.delete(episode, scene, fact, as_roles)
        if fact:
            self.parts.llm_facts.erase_of_fact(fact)
        return change

    def rename_scene(self, old: str, new: str) -> Change:
        """Rename a scene, or merge it into one that exists. The old name goes on leading to it."""
        return renaming.rename_scene(self.parts, old, new)

    def rename_condition(self, scene: str | None, old: str, new: str) -> Change:
        """Rename a scene's condition. Where a step gave both, the new name's value is kept."""
        return renaming.rename_condition(self.parts, scene, old, new)

    def changes(self) -> list[Change]:
        """Who deleted, renamed, exported or merged what, and when, oldest first."""
        return self.parts.changes.all()

    def resume_erasures(self) -> list[Receipt]:
        """Finish the erasures that were interrupted."""
        return self.parts.eraser.resume()

    def verify(self, progress: Progress = no_progress) -> Verification:
        """Check that each episode exists once and whole, that files are sound and erasures hold."""
        parts = self.parts
        audit = self.facts.upkeep.audit
        with using_workers(self.settings.background):
            return verify(parts.mover, parts.eraser, parts.window_upkeep, audit, progress)

    def accept_changes(self) -> None:
        """Carry on with what the store holds, after episodes were removed outside casegraph."""
        maintenance.accept_changes(self.parts.writer)

    def check(self) -> list[HealthCheck]:
        """Try each part, and describe it or say what is wrong with it."""
        return run_checks(self.parts)


def _scene(name: str | None) -> str | None:
    return checked(Listing, {"scene": name}).scene
