"""What the host of a tool decides, and a model cannot change."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from casegraph.api.caller import Watcher, unwatched
from casegraph.core.keys import key_of
from casegraph.errors import InvalidInputError, StoreUnavailableError
from casegraph.index.kinds import Kinds
from casegraph.memory import Memory

DEFAULT_BUDGET = 2000
"""Tokens, as for `Memory.context`."""
UNNAMED_AGENT = "agent"
_ID_DIGITS = 20


def hashed_id(kind: str, *parts: Any) -> str:
    digest = hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()
    return f"{kind}-{digest[:_ID_DIGITS]}"


def _no_id(kind: str, *content: str) -> None:
    """For a host that replays no call."""


@dataclass(frozen=True)
class Session:
    memory: Memory
    agent: str | None = None
    """Signs what the tools write."""
    roles: Sequence[str] = ()
    """For facts that need a role."""
    scene: str | None = None
    """For calls that name none."""
    budget: int = DEFAULT_BUDGET
    """The tokens of a briefing, for calls that name none."""
    watch: Watcher = unwatched
    write_id: Callable[..., str | None] = _no_id
    """Makes a write's id from its content, where the host may replay a call."""
    reads_files: bool = False
    """Only for the command line, whose caller owns the files."""

    def __post_init__(self) -> None:
        if isinstance(self.roles, str):
            object.__setattr__(self, "roles", (self.roles,))
        # A model must not be able to name a file of its host's.
        if not self.reads_files:
            object.__setattr__(self, "memory", self.memory.without_files())

    @property
    def makes_ids(self) -> bool:
        """If not, telemetry need not be read a second time for its hash."""
        return self.write_id is not _no_id

    def step_id(self, kind: str, within: str, given: str | None, content: str) -> str | None:
        """The id of a write to an episode or a task: from the model's own, or else the host's."""
        if given is None:
            return self.write_id(kind, within, content)
        # A step's id is unique in the tenant, and a model's "1" only in its episode.
        return f"{kind}-{key_of(within, given):x}"

    def kinds(self, scene: str | None) -> Kinds:
        """The conditions that a scene holds, or that all do."""
        # A bad name or an outage is for the call that follows to report, or to degrade on.
        with suppress(InvalidInputError, StoreUnavailableError):
            return Kinds.joined([each.kinds for each in self.memory.parts.index.view(scene).scenes])
        return Kinds.of(())
