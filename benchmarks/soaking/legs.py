"""One leg of the soak: migrations, then everyday calls, then moves, on one set of stores."""

import faulthandler
import logging
import random
import shutil
import tempfile
import traceback
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any, NamedTuple

from released import pinned, questions
from support import FakeClock, word_vectors

from casegraph import Memory
from soaking import model
from soaking.calls import Call, Caller
from soaking.injector import NEO4J, REDIS, injector
from soaking.runner import MIGRATING, Client, Runner, Tally, patiently
from soaking.stores import Stores, on_neo4j, on_oracle, on_postgresql, on_sqlite

_COMMON_SETTINGS = {
    # A fit in the calling process meets that call's faults.
    "background": False,
    "sweep_hours": 0,
    "hot_references": 1000,
    # An open breaker would answer for the store, and no fault would reach it.
    "breaker_seconds": 1e-6,
    # On a busy machine a timeout would be a fault that nobody counted.
    "read_timeout": 30,
    "write_timeout": 30,
}
_TENANTS = ("ant", "bee")
_MIGRATION_SHARE = 0.01
"""Of a leg's faults, for each kind of migration. Each round needs a new memory, which is slow."""
_DAMAGE_SHARE = 0.06
_CALLS_A_LINE = 50
"""Of progress."""

_log = logging.getLogger(__name__)


class Plan(NamedTuple):
    start: Callable[[Stores, Path], None]
    share: float
    """Of all faults. Slower stores have fewer."""
    kills: int
    """Of each server."""


PLANS = {
    "neo4j": Plan(on_neo4j, share=0.16, kills=2),
    "oracle": Plan(on_oracle, share=0.03, kills=2),
    "postgresql": Plan(on_postgresql, share=0.21, kills=8),
    "sqlite": Plan(on_sqlite, share=0.6, kills=0),
}


def run_leg(name: str, faults: int, seed: int) -> Tally:
    injector()
    faulthandler.enable()
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.INFO)
    # What the libraries say of each fault would drown the progress.
    logging.root.handlers[0].addFilter(logging.Filter(__name__))
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="casegraph-soak-")))
        stores = Stores(cleanup)
        PLANS[name].start(stores, folder)
        leg = _Leg(name, stores, folder, seed)
        try:
            leg.run(faults, PLANS[name].kills)
        except (Exception, KeyboardInterrupt):
            leg.tally.problems.append(f"The leg stopped.\n{traceback.format_exc()}")
        return leg.tally


class _Leg:
    def __init__(self, name: str, stores: Stores, folder: Path, seed: int) -> None:
        self._name = name
        self._stores = stores
        self._folder = folder
        self._draw = random.Random(f"{name} {seed}")
        self._runner = Runner(stores, self._draw)
        self.tally = self._runner.tally
        self._homes = 0

    def run(self, faults: int, kills: int) -> None:
        few = faults * _MIGRATION_SHARE
        if self._stores.drop_tables:
            self._repeat(self._create_schemas, few)
        else:
            self._repeat(self._open_release, few)
        self._repeat(self._move_in_and_out, few)
        self._serve_tenants(faults, kills)

    def _repeat(self, round: Callable[[], None], faults: float) -> None:
        goal = self.tally.hits.total() + faults
        while self.tally.hits.total() < goal:
            round()
            self._say(round.__name__.strip("_").replace("_", " "))

    def _say(self, doing: str) -> None:
        hits, problems = self.tally.hits.total(), len(self.tally.problems)
        _log.info("%s, %s: %d faults, %d problems", self._name, doing, hits, problems)

    def _serve_tenants(self, faults: int, kills: int) -> None:
        """Each tenant has two clients, so that one must notice what the other left behind."""
        settings = self._settings(self._stores.settings)
        if self._stores.drop_tables:
            # With a `cold_url`, models are published there too.
            settings["cold_url"] = str(settings["home"] / "cold")
        callers = [Caller(tenant, self._draw) for tenant in _TENANTS]
        clients = {
            tenant: [Client({**settings, "tenant": tenant}) for _ in range(2)]
            for tenant in _TENANTS
        }
        kills_due = [faults * (number + 1) / (kills + 1) for number in range(kills)]
        while self.tally.hits.total() < faults:
            if kills_due and self.tally.hits.total() >= kills_due[0]:
                kills_due.pop(0)
                self._runner.servers_to_kill += self._stores.servers
            caller = self._draw.choice(callers)
            client = self._draw.choice(clients[caller.tenant])
            if self._draw.random() < _DAMAGE_SHARE:
                self._runner.read_damaged(client, caller.recall())
            self._runner.run(client, caller.next_call(), caller.items)
            if self.tally.acknowledged % _CALLS_A_LINE == 0:
                self._say("serve tenants")
        for caller in callers:
            for client in clients[caller.tenant]:
                self._audit(client, caller.items)
                client.memory.close()

    def _create_schemas(self) -> None:
        self._stores.drop_tables()
        client = Client(self._settings(self._stores.settings))
        self._migrate(client, Call("create the schemas", _use_every_store))
        caller = Caller(client.memory.tenant, self._draw)
        for next_call in caller.one_of_each():
            _without_faults(client, next_call(), caller.items)
        self._audit(client, caller.items)
        client.memory.close()

    def _open_release(self) -> None:
        home = self._new_home()
        servers = self._stores.servers
        settings = {
            **_COMMON_SETTINGS,
            "home": home,
            "tenant": questions.TENANT,
            "embedder": "none",
            "clock": FakeClock(questions.NOW),
        }
        if NEO4J in servers:
            release, loaded = pinned.SERVERS, pinned.graph_loaded(servers[NEO4J].running)
            shutil.copytree(release / "cold", home / "cold")
            pinned.load_redis(servers[REDIS].url)
            given = self._stores.settings
            settings.update({name: given[name] for name in given if not name.startswith("cold")})
        else:
            release, loaded = pinned.EMBEDDED, nullcontext()
            pinned.load_embedded(home)
        answers = pinned.read_json(release / "answers.json")
        with loaded:
            client = Client(settings)
            self._migrate(client, Call("open format 1", _use_every_store))
            with client.memory as memory:
                pinned.assert_kept(answers["episodes"], questions.about_episodes(memory))
                pinned.assert_kept(answers["task"], questions.about_task(memory))
                if "facts" in answers:
                    pinned.assert_kept(answers["facts"], questions.about_facts(memory))
                self.tally.problems += memory.verify().problems

    def _move_in_and_out(self) -> None:
        """From a folder to this leg's stores, and on to another folder."""
        caller = Caller(f"moved{self._homes}", self._draw)
        client = Client({**self._settings({}), "tenant": caller.tenant})
        for next_call in (*caller.one_of_each(), caller.import_cases, caller.erase_episode):
            _without_faults(client, next_call(), caller.items)
        for name, stores in (("move in", self._stores.settings), ("move out", {})):
            destination = {**stores, "home": self._new_home(), "breaker_seconds": 1e-6}
            move = methodcaller("move", destination)
            self._migrate(client, Call(name, move, is_right=lambda report: report.verified))
            self._audit(client, caller.items)
            client.memory.close()
            client = Client({**self._settings({}), **destination, "tenant": caller.tenant})
        self._audit(client, caller.items)
        client.memory.close()

    def _migrate(self, client: Client, call: Call) -> None:
        self._runner.run(client, call, {}, MIGRATING)

    def _audit(self, client: Client, items: model.Items) -> None:
        patiently(client.memory.tiers.sweep)
        for problem in patiently(partial(model.disagreements, client.memory, items)):
            if not any(f"{path} was damaged" in problem for path in self._runner.damaged):
                self.tally.problems.append(problem)

    def _settings(self, stores: dict[str, Any]) -> dict[str, Any]:
        return {**_COMMON_SETTINGS, **stores, "home": self._new_home(), "embedder": word_vectors}

    def _new_home(self) -> Path:
        self._homes += 1
        return self._folder / str(self._homes) / "home"


def _without_faults(client: Client, call: Call, items: model.Items) -> None:
    call.act(client.memory)
    items.update(call.writes)


def _use_every_store(memory: Memory) -> None:
    memory.episodes()
    memory.facts.pending()
    model.read(memory, model.Key(model.TASK, "none"))
