"""Tries each part of a memory: what it must read and what it must write. No data changes."""

import secrets
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryFile

from casegraph.cold_storage.folder import Folder, reaching
from casegraph.core.validation import Model
from casegraph.errors import CasegraphError, StoreError, StoreUnavailableError
from casegraph.facade.llm import describe_llm
from casegraph.facade.parts import WiredParts
from casegraph.facts.reranker import load_reranker
from casegraph.index import browsing
from casegraph.notifications.status import routes_of, status_of
from casegraph.notifications.target import Target
from casegraph.notify_settings import Route
from casegraph.telemetry.prometheus import Source

_TRIAL_CONTENT = b"Written by `casegraph doctor`, and safe to delete.\n"


class HealthCheck(Model):
    part: str
    ok: bool
    detail: str


def run_checks(parts: WiredParts) -> list[HealthCheck]:
    probes = list(_PROBES.items())
    probes += [("prometheus", partial(_prometheus, source)) for source in parts.prometheus.all()]
    if parts.settings.prometheus and not parts.prometheus.all():
        probes.append(("prometheus", lambda _: "none, as no table names this tenant"))
    routes = routes_of(parts.settings)
    probes += [("notify", partial(_route, route)) for route in routes]
    if parts.settings.notify and not routes:
        probes.append(("notify", lambda _: "none, as no table names this tenant"))
    if parts.settings.reranker:
        probes.append(("reranker", partial(_reranker, parts.settings.reranker)))
    if parts.llm:
        probes.append(("llm", describe_llm))
    checks = []
    for name, probe in probes:
        try:
            checks.append(HealthCheck(part=name, ok=True, detail=probe(parts)))
        except (CasegraphError, OSError) as error:
            checks.append(HealthCheck(part=name, ok=False, detail=str(error)))
    return checks


def _settings(parts: WiredParts) -> str:
    """Even with every store on a server, the home holds the caches."""
    settings = parts.settings
    for folder in (settings.home, settings.cache):
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            TemporaryFile(dir=folder).close()
        except OSError as error:
            raise StoreError(
                f"Cannot write in {folder}: {error.strerror}. "
                "Let this user write there, or set CASEGRAPH_HOME to another folder."
            ) from error
    return f"tenant {settings.tenant}, home {settings.home}"


def _episodes(parts: WiredParts) -> str:
    scenes = browsing.summaries(parts.index.view())
    return f"{sum(scene.episodes for scene in scenes):,}"


def _cold(parts: WiredParts) -> str:
    folder = parts.cold.files.folder
    files = parts.mover.listing()
    _try_a_file(folder)
    return f"{len(files):,} files in {folder.locate('')}"


def _try_a_file(folder: Folder) -> None:
    """It lies outside every tenant's folder, so no sweep or erasure meets it."""
    path = f"doctor-{secrets.token_hex(8)}.txt"
    with reaching(folder, path):
        folder.put(path, _TRIAL_CONTENT)
        try:
            with folder.open(path) as file:
                file.read()
        finally:
            folder.delete(path)


def _facts(parts: WiredParts) -> str:
    parts.sql.database.check_privileges()
    return f"{parts.sql.database.describe()}; {parts.access_log.lost():,} log entries lost"


def _reranker(name: str, parts: WiredParts) -> str:
    load_reranker(name)("a question", ["an answer"])
    return name


def _prometheus(source: Source, parts: WiredParts) -> str:
    return source.describe(parts.clock())


def _route(route: Route, parts: WiredParts) -> str:
    """It sends nothing, so it knows of a dead target only from the outbox."""
    target = Target(route, parts.settings)
    status = status_of(route, parts.outboxes)
    scenes = ", ".join(route.scenes) or "all scenes"
    detail = f"{route.name}: {target.service} for {scenes}; {len(status.waiting):,} waiting"
    if status.error:
        raise StoreUnavailableError(f"{detail}. {status.error} See `casegraph notify status`.")
    return detail if status.is_served else f"{detail}; it starts with `casegraph serve`"


_PROBES: dict[str, Callable[[WiredParts], str]] = {
    "settings": _settings,
    "graph": lambda parts: parts.store.describe(),
    "episodes": _episodes,
    "cold": _cold,
    "facts": _facts,
    "working": lambda parts: parts.connections.tasks().describe(),
    "embedder": lambda parts: parts.space.describe(),
}
"""Each describes its part, or raises the error that a user of that part would get."""
