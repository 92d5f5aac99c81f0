"""Who is calling, and the memory that they may use."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from casegraph.api.tokens import Grant, Role
from casegraph.context.builder import Request
from casegraph.context.results import Context
from casegraph.diagnosis.results import Diagnosis
from casegraph.errors import ForbiddenError, InvalidInputError, StoreUnavailableError, did_you_mean
from casegraph.graph_model.validation import checked
from casegraph.handles import EpisodeHandle
from casegraph.memory import Memory


@dataclass(frozen=True)
class Caller:
    memory: Memory
    grant: Grant
    count: Callable[[Diagnosis], None] = lambda _: None

    def require(self, role: Role, what: str = "This") -> None:
        if not self.grant.allows(role):
            raise ForbiddenError(f"{what} needs the role {role}, and this token's is {self.grant.role}.")

    def diagnose(self, **question: Any) -> Diagnosis:
        self.count(found := self.memory.diagnose(**question))
        if found.scene and not found.causes and not self.memory.scenes(found.scene):
            hint = did_you_mean(found.scene, [each.name for each in self.memory.scenes()])
            return found.model_copy(update={"reason": f"There is no scene {found.scene!r}.{hint}"})
        return found

    def diagnose_episode(self, id: str, **options: Any) -> Diagnosis:
        handle = EpisodeHandle(id, self.memory._recorder, self.memory._diagnoser)
        self.count(found := handle.diagnose(**options))
        with suppress(StoreUnavailableError):
            if not found.degraded and self.grant.allows("agent") and handle.get().cause is None:
                self.memory._scorecard.note(id, found.causes[0].cause if found.causes else None)
        return found

    def context(self, task: str | None = None, episode: str | None = None, **options: Any) -> Context:
        """Nothing is looked up first, so that a store which is down degrades the answer and does not refuse it."""
        if not task and not episode:
            raise InvalidInputError("Name a task or an episode.")
        request = checked(Request, dict(options, task=task, episode=episode, roles=self.grant.roles))
        return self.memory._contexts.build(request, self.memory._helpers.count_tokens)
