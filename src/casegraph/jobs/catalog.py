"""The jobs. Each takes a memory and a progress function, and says in one line what it did."""

from collections.abc import Callable

from casegraph.errors import StoreError
from casegraph.memory import Memory
from casegraph.recording.importer import Progress

_LLM_SECONDS = 120
"""A runner does one job at a time, so a slow model must give way. Chosen by judgement."""


class JobFailedError(StoreError):
    """A failure whose message quotes nothing from the memory, and so may be stored."""


def _rebalance(memory: Memory, progress: Progress) -> str:
    moved = memory.tiers.rebalance(progress=progress)
    return f"{moved.archived:,} archived, {moved.restored:,} restored"


def _compact(memory: Memory, progress: Progress) -> str:
    return f"{memory.tiers.compact(progress):,} files replaced"


def _sweep(memory: Memory, progress: Progress) -> str:
    swept = memory.tiers.sweep()
    files = f"{swept.deleted:,} deleted, {len(swept.unknown):,} unknown"
    return f"{files}, {swept.erasures_finished:,} erasures finished"


def _refit(memory: Memory, progress: Progress) -> str:
    scenes = [scene.name for scene in memory.scenes() if scene.resolved]
    for done, scene in enumerate(scenes):
        progress("Fitting", done, len(scenes))
        memory.refit(scene)
    return f"{len(scenes):,} scenes up to date"


def _reread(memory: Memory, progress: Progress) -> str:
    return f"{memory.reread(progress):,} episodes' telemetry read again"


def _skills(memory: Memory, progress: Progress) -> str:
    return f"{len(memory.facts.propose_skills()):,} proposed"


def _facts(memory: Memory, progress: Progress) -> str:
    flushed = memory.facts.flush()
    if flushed.refused:
        raise JobFailedError(f"{len(flushed.refused):,} refused; `casegraph facts flush` says why")
    return f"{flushed.applied:,} queued facts recorded"


def _retention(memory: Memory, progress: Progress) -> str:
    settings = memory.settings
    if not (settings.retention_days or settings.retention_count or settings.telemetry_days):
        return "off: set retention_days or retention_count"
    receipt = memory.tiers.retain()
    return f"{receipt.episodes if receipt else 0:,} erased"


def _verify(memory: Memory, progress: Progress) -> str:
    found = memory.verify(progress)
    if found.problems:
        # The result is stored, so it must not quote an episode that may later be erased.
        raise JobFailedError(f"{len(found.problems):,} problems; `casegraph verify` names them")
    episodes = f"{found.hot:,} hot and {found.cold:,} cold episodes"
    return f"{episodes} are sound, with {len(found.notes):,} notes"


def _llm(memory: Memory, progress: Progress) -> str:
    if memory.parts.llm is None:
        return "off: set llm_url"
    report = memory.llm.run(seconds=_LLM_SECONDS, progress=progress)
    if report.failed:
        raise JobFailedError(str(report))
    return str(report)


JOBS: dict[str, Callable[[Memory, Progress], str]] = {
    "rebalance": _rebalance,
    "compact": _compact,
    "sweep": _sweep,
    "refit": _refit,
    "skills": _skills,
    "facts": _facts,
    "retention": _retention,
    "verify": _verify,
    "reread": _reread,
    "llm": _llm,
}
