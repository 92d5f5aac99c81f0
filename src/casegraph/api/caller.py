"""Who is calling, and the memory that they may use."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from casegraph.api.tokens import Grant, Role
from casegraph.context.results import Context
from casegraph.core.keys import id_key
from casegraph.diagnosis.results import Diagnosis
from casegraph.errors import (
    CasegraphError,
    ForbiddenError,
    InvalidInputError,
    StoreUnavailableError,
)
from casegraph.facade import asking
from casegraph.memory import Memory

if TYPE_CHECKING:
    from anyio import CapacityLimiter

    from casegraph.api.http.turns import Turns
    from casegraph.jobs.fetching import Fetcher

Watcher = Callable[[Diagnosis, str | None], None]
"""Is told of each diagnosis that is given, with its episode's id if it has one."""


def unwatched(diagnosis: Diagnosis, episode_id: str | None) -> None:
    """The watcher for hosts that keep no metrics."""


@dataclass(frozen=True)
class Caller:
    memory: Memory
    grant: Grant
    count: Callable[[Diagnosis], None] = lambda _: None
    """Adds a diagnosis to the process's metrics."""
    threads: "CapacityLimiter | None" = None
    """The tenant's share of a server's threads. With None, AnyIO's shared ones are used."""
    fetcher: "Fetcher | None" = None
    """It fetches the metrics of the tenant's alerts, where the tenant has a Prometheus."""
    turns: "Turns | None" = None
    """For the tenant's questions. With None, they all run at once."""

    def __post_init__(self) -> None:
        """Every request is served through here, so none can name a file of the server's."""
        object.__setattr__(self, "memory", self.memory.without_files())

    def require(self, role: Role, what: str = "This") -> None:
        if not self.grant.allows(role):
            raise ForbiddenError(
                f"{what} needs the role {role}, and this token's is {self.grant.role}."
            )

    def diagnose(self, **question: Any) -> Diagnosis:
        found = self.memory.diagnose(**question)
        self.watch(found, None)
        return found

    def diagnose_episode(self, id: str, **options: Any) -> Diagnosis:
        found = episode_diagnosis(self.memory, id, **options)
        self.watch(found, id)
        return found

    def watch(self, diagnosis: Diagnosis, episode_id: str | None) -> None:
        """Counts it, and keeps an open episode's best guess to be scored once it is confirmed."""
        self.count(diagnosis)
        if episode_id is None or diagnosis.degraded or not self.grant.allows("agent"):
            return
        guess = diagnosis.causes[0].cause if diagnosis.causes else None
        with suppress(StoreUnavailableError):
            if self._is_unconfirmed(episode_id, diagnosis.scene):
                self.memory.parts.scorecard.note(episode_id, guess)

    def _is_unconfirmed(self, episode_id: str, scene: str | None) -> bool:
        """The diagnosis has just brought the index up to date, so no record need be parsed."""
        scenes = self.memory.parts.index.view(scene).scenes
        found = (listed for each in scenes for listed in each.find([id_key(episode_id)]))
        return any(listed.cause is None for listed in found)

    def context(
        self, task: str | None = None, episode: str | None = None, **options: Any
    ) -> Context:
        if not task and not episode:
            raise InvalidInputError("Name a task or an episode.")
        return briefing(self.memory, task=task, episode=episode, roles=self.grant.roles, **options)


# These look nothing up first, so a store that is down degrades the answer and does not refuse it.


def episode_diagnosis(memory: Memory, id: str, **options: Any) -> Diagnosis:
    return memory.parts.episode_handle(id).diagnose(**options)


def diagnosis_or_reason(memory: Memory, id: str) -> Diagnosis:
    """For a view of the episode, which is worth showing even if it cannot be diagnosed."""
    try:
        return episode_diagnosis(memory, id)
    except CasegraphError as error:
        return Diagnosis(scene=None, degraded=True, reason=str(error))


def briefing(memory: Memory, **request: Any) -> Context:
    return asking.context(memory.parts, request)
