"""What the host of a tool decides, and a model cannot change."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from casegraph.api.caller import Watcher, unwatched
from casegraph.errors import InvalidInputError, StoreUnavailableError
from casegraph.index.kinds import Kinds
from casegraph.memory import Memory

DEFAULT_BUDGET = 2000
"""Tokens, as for `Memory.context`."""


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
        """A model must not be able to name a file of its host's."""
        if not self.reads_files:
            object.__setattr__(self, "memory", self.memory.without_files())

    @property
    def makes_ids(self) -> bool:
        """If not, telemetry need not be read a second time for its hash."""
        return self.write_id is not _no_id

    def kinds(self, scene: str | None) -> Kinds:
        """The conditions that a scene holds, or that all do."""
        # A bad name or an outage is for the call that follows to report, or to degrade on.
        with suppress(InvalidInputError, StoreUnavailableError):
            return Kinds.joined([each.kinds for each in self.memory.parts.index.view(scene).scenes])
        return Kinds.of(())
