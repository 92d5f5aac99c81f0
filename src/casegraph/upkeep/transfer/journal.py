"""The note at the destination by which a move tells its own work from anyone else's writes.

Before each batch it says what the destination holds apart from that batch, and names the batch.
So wherever the move is killed, the destination agrees with it. The removal of either copy keeps the
same account of that copy.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal

from casegraph.core.validation import Model
from casegraph.errors import FormatVersionError
from casegraph.stores.store import EpisodeStore
from casegraph.upkeep.transfer.census import digest_of
from casegraph.upkeep.transfer.holding import hash_of

Stage = Literal["copying", "verified", "removing the source", "source removed", "abandoning"]

_FORMAT = 1
_MOVES = "\x1fmoves"
"""No tenant can have this name, so the note is no part of what is moved. It holds only hashes."""


class Standing(Model):
    format: int = _FORMAT
    route: str
    """A hash of the addresses that the move is between."""
    stage: Stage
    digest: str
    """Of the marks of all that the destination holds, but for those in flight. In hexadecimal."""
    in_flight: frozenset[str] = frozenset()
    erasures: frozenset[str] = frozenset()
    """Once it is verified, the ids of the finished erasures, which both copies have had."""

    def agrees_with(self, digest: int) -> bool:
        return int(self.digest, 16) == digest


class Journal:
    def __init__(
        self, destination: EpisodeStore, tenant: str, route: str, *, keeps_hot_store: bool
    ) -> None:
        self._store = destination
        # One hot store may see its cold files move, and its tasks too before that move has ended.
        self._key = hash_of(tenant, route) if keeps_hot_store else hash_of(tenant)
        self._route = route
        self.digest = 0
        """Of the marks of all that the destination holds."""

    def read(self) -> Standing | None:
        """None also if the note is of a move between other addresses."""
        body = self._store.notes(_MOVES, self._key).get(self._key)
        if body is None:
            return None
        standing = Standing.model_validate_json(body)
        if standing.format > _FORMAT:
            raise FormatVersionError("A newer casegraph began this move. Upgrade casegraph.")
        return standing if standing.route == self._route else None

    @contextmanager
    def adding(self, marks: Iterable[str | None]) -> Iterator[None]:
        in_flight = frozenset(filter(None, marks))
        self._write("copying", self.digest, in_flight)
        yield
        self.digest ^= digest_of(in_flight)

    @contextmanager
    def dropping(self, marks: Iterable[str | None], stage: Stage) -> Iterator[None]:
        in_flight = frozenset(filter(None, marks))
        rest = self.digest ^ digest_of(in_flight)
        self._write(stage, rest, in_flight)
        yield
        self.digest = rest

    def reach(self, stage: Stage, erasures: Iterable[str] = ()) -> None:
        self._write(stage, self.digest, frozenset(), erasures)

    def discard(self) -> None:
        self._store.drop_notes(_MOVES, [self._key])

    def _write(
        self, stage: Stage, digest: int, in_flight: frozenset[str], erasures: Iterable[str] = ()
    ) -> None:
        new = Standing(
            route=self._route,
            stage=stage,
            digest=f"{digest:x}",
            in_flight=in_flight,
            erasures=frozenset(erasures),
        )
        self._store.put_note(_MOVES, self._key, new.model_dump_json())
