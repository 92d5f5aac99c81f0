"""Makes a call again and again under faults until it is acknowledged, and judges each attempt."""

import multiprocessing
import random
import signal
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from residue import traces
from support import Place

from casegraph import Memory
from casegraph.errors import OutcomeUnknownError, StoreError
from soaking import model
from soaking.calls import Call
from soaking.injector import (
    CACHE,
    CUT_REQUEST,
    DAMAGED_FILE,
    FAILED_ACCESS,
    FAILED_WRITE,
    KILLED_CLIENT,
    KILLED_SERVER,
    LOST_REPLY,
    ON_DISK,
    S3,
    SQLITE,
    Attempt,
    Fault,
    Hit,
    Steps,
    injector,
)
from soaking.model import Items
from soaking.stores import Stores

_CLEAN_TRIES = 5
"""After a server's restart, each connection in a pool may fail once."""
_STORE_WEIGHTS = {S3: 6}
"""Few calls reach S3, and only in one leg."""
_LOOK_SHARE = 0.5
"""Of failed writes, whose items are read before the repeat. A read may mend what a repeat meets."""

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [
        "soaking.runner",
        "casegraph.cold_storage.parquet",
        "casegraph.facts.sql.database",
        "casegraph.stores.neo4j_store",
        "casegraph.stores.sql_store",
        "sqlalchemy.dialects.postgresql",
        "casegraph.learning.fitting.scene",
        "alembic.command",
        "psycopg",
        "oracledb",
        "redis",
    ]
)


class Mix(NamedTuple):
    most_faults: int
    """In a row, for one call."""
    kill_share: float
    """A new process costs as much as dozens of other faults."""
    lasting_share: float
    """A call often rides out one that does not last, and is then over."""
    earliness: float
    """Above 1, early steps are likelier. What resumes has fewer steps left each time."""


EVERYDAY = Mix(most_faults=8, kill_share=0.02, lasting_share=0.08, earliness=1)
MIGRATING = Mix(most_faults=20, kill_share=0.1, lasting_share=0.8, earliness=3)


class StuckError(Exception):
    """A call fails though no fault is injected, so the leg cannot go on."""


@dataclass
class Tally:
    hits: Counter[Hit] = field(default_factory=Counter)
    by_call: Counter[str] = field(default_factory=Counter)
    felt: int = 0
    """The faults after which the call raised or died. It rode out the others."""
    acknowledged: int = 0
    problems: list[str] = field(default_factory=list)


class Client:
    """A memory that can be opened anew, or in another process."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.memory = Memory(**settings)

    def reopen(self) -> None:
        self.memory.close()
        self.memory = Memory(**self.settings)


@dataclass
class _Outcome:
    answer: Any = None
    error: Exception | None = None
    is_acknowledged: bool = False


class Runner:
    def __init__(self, stores: Stores, draw: random.Random) -> None:
        self.tally = Tally()
        self.servers_to_kill: list[str] = []
        self.damaged: set[str] = set()
        """Files of which `verify` may rightly complain."""
        self._stores = stores
        self._draw = draw
        # A process that closes a SQLite file loses its locks on it, so another one reads the bytes.
        self._scanner = stores.cleanup.enter_context(ProcessPoolExecutor(1, _forks))
        self._steps: dict[str, list[Counter[Steps]]] = defaultdict(list)
        """Those of each kind of call, whenever it went through at once. A repeat has fewer."""

    def run(self, client: Client, call: Call, items: Items, mix: Mix = EVERYDAY) -> None:
        """`items` takes the call's writes."""
        may_be_written = False
        story = []
        for number in range(mix.most_faults + _CLEAN_TRIES):
            fault = self._some_fault(call, mix) if number < mix.most_faults else None
            attempt, outcome = self._attempt(client, call, fault)
            story.append(f"{fault if attempt.hit else 'no fault'}: {outcome.error!r}")
            self._count(call, attempt, outcome)
            if outcome.is_acknowledged and number == 0:
                self._steps[call.name].append(attempt.steps)
            wrong = self._wrong_with(client, call, outcome)
            if not outcome.is_acknowledged:
                may_be_written = may_be_written or not _promises_no_write(call, outcome)
                if attempt.hit and self._draw.random() < _LOOK_SHARE:
                    wrong += _half_written(client, call, items, may_be_written)
            self.tally.problems += [f"{call.name}: {each}\nafter {story}" for each in wrong]
            if outcome.is_acknowledged:
                items.update(call.writes)
                return
        raise StuckError(f"{call.name} does not recover: {story}") from outcome.error

    def read_damaged(self, client: Client, call: Call) -> None:
        """A new memory meets a damaged cache file. It counts only if the call reads that file."""
        files = sorted(path for path in client.memory.settings.cache.rglob("*") if path.is_file())
        files = [path for path in files if path.stat().st_size]
        if not files:
            return
        client.reopen()
        path = self._draw.choice(files)
        _damage(path, self._draw)
        self.damaged.add(str(path))
        attempt, outcome = self._attempt(client, call, None)
        if str(path) in attempt.files_read:
            attempt.hit = Hit(CACHE, DAMAGED_FILE)
        self._count(call, attempt, outcome)
        wrong = self._wrong_with(client, call, outcome)
        if outcome.error:
            wrong.append(f"it raised {outcome.error!r}")
        self.tally.problems += [f"{call.name}: {each}\nafter damage to {path}" for each in wrong]

    def _some_fault(self, call: Call, mix: Mix) -> Fault | None:
        draw = self._draw
        steps = draw.choice(self._steps[call.name] or [None])
        if not steps:
            return None
        choices = sorted(steps)
        (among,) = draw.choices(choices, [_STORE_WEIGHTS.get(each.store, 1) for each in choices])
        if among.store in self.servers_to_kill and among.commits_only and call.writes:
            kind = KILLED_SERVER
        elif draw.random() < mix.kill_share:
            kind = KILLED_CLIENT
        elif among.store == SQLITE:
            kind = FAILED_WRITE
        elif among.store in ON_DISK:
            kind = draw.choice([FAILED_WRITE, FAILED_ACCESS])
        else:
            kind = draw.choice([CUT_REQUEST, LOST_REPLY])
        number = 1 + int(steps[among] * draw.random() ** mix.earliness)
        return Fault(kind, among, number, draw.random() < mix.lasting_share)

    def _attempt(self, client: Client, call: Call, fault: Fault | None) -> tuple[Attempt, _Outcome]:
        attempt, outcome = Attempt(fault), _Outcome()
        if fault and fault.kind == KILLED_CLIENT:
            return attempt, _in_doomed_process(client, call, attempt)
        if fault and fault.kind == KILLED_SERVER:
            attempt.kill = self._stores.servers[fault.among.store].kill
        try:
            with injector().during(attempt):
                outcome = _Outcome(call.act(client.memory), is_acknowledged=True)
        except Exception as error:
            outcome.error = error
        if attempt.hit and attempt.hit.kind == KILLED_SERVER:
            self.servers_to_kill.remove(attempt.hit.store)
            self._stores.restart(attempt.hit.store)
        return attempt, outcome

    def _count(self, call: Call, attempt: Attempt, outcome: _Outcome) -> None:
        if attempt.hit:
            self.tally.hits[attempt.hit] += 1
            self.tally.by_call[call.name] += 1
            self.tally.felt += not outcome.is_acknowledged
        if outcome.is_acknowledged:
            self.tally.acknowledged += 1
        for relay in self._stores.relays.values():
            relay.requests.clear()

    def _wrong_with(self, client: Client, call: Call, outcome: _Outcome) -> list[str]:
        if outcome.error and not isinstance(outcome.error, StoreError):
            trace = "".join(traceback.format_exception(outcome.error, limit=-8))
            return [f"{type(outcome.error).__name__} is no StoreError\n{trace}"]
        if not outcome.is_acknowledged:
            return []
        if not call.is_right(outcome.answer):
            return [f"it answered {outcome.answer}"]
        home = Place({"home": client.memory.settings.home})
        scans = {word: self._scanner.submit(traces, home, word) for word in call.erased_words}
        return [f"{file} holds {word}" for word, scan in scans.items() for file in scan.result()]


def patiently(read: Callable[[], Any]) -> Any:
    for _ in range(_CLEAN_TRIES):
        try:
            return read()
        except StoreError:
            continue
    return read()


def _promises_no_write(call: Call, outcome: _Outcome) -> bool:
    is_refusal = isinstance(outcome.error, StoreError)
    return call.is_atomic and is_refusal and not isinstance(outcome.error, OutcomeUnknownError)


def _half_written(client: Client, call: Call, items: Items, may_be_written: bool) -> list[str]:
    found = patiently(lambda: {key: model.read(client.memory, key) for key in call.writes})
    before = {key: items.get(key) for key in call.writes}
    if found == before:
        return []
    if not may_be_written:
        return [f"it was refused, yet {before} became {found}"]
    if call.is_atomic:
        is_whole = found == call.writes
    else:
        is_whole = all(found[key] in (before[key], call.writes[key]) for key in found)
    return [] if is_whole else [f"{before} became {found}, on the way to {call.writes}"]


def _in_doomed_process(client: Client, call: Call, attempt: Attempt) -> _Outcome:
    """It kills itself at a step on disk, and is killed from here at a server's reply."""
    arguments = client.settings, call.act, attempt.fault
    child = _forks.Process(target=_act_until_killed, args=arguments)
    attempt.kill = child.kill
    # Armed here, a fault on disk could be met by one of this process's background writes.
    with nullcontext() if attempt.fault.among.store in ON_DISK else injector().during(attempt):
        child.start()
        child.join()
    was_killed = child.exitcode == -signal.SIGKILL
    attempt.hit = Hit(attempt.fault.among.store, KILLED_CLIENT) if was_killed else None
    error = None if was_killed or child.exitcode == 0 else ChildProcessError(child.exitcode)
    child.close()
    # Even if it got to the end, nobody heard its answer.
    return _Outcome(error=error)


def _act_until_killed(settings: dict[str, Any], act: Callable[..., Any], fault: Fault) -> None:
    faults = injector()
    with Memory(**settings) as memory, faults.during(Attempt(fault)):
        act(memory)


def _damage(path: Path, draw: random.Random) -> None:
    content = bytearray(path.read_bytes())
    place = draw.randrange(len(content))
    if draw.random() < 0.5:
        del content[place:]
    else:
        content[place] ^= 0xFF
    path.write_bytes(content)
