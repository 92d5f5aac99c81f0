"""A random history of writers, readers, movers and erasers, and the model that judges it.

Each has its own process. A seed fixes each one's draws, but not how the processes interleave. Every
call is logged with the times at which it began and ended. In the model an episode is a list of
numbered proposals until it is erased, and a read must show every call that ended before it began,
and none that began after it ended.
"""

import json
import random
import select
import shutil
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

from support import word_vectors

from casegraph import Memory
from casegraph.errors import NotFoundError, StoreUnavailableError

ROLES = ("writer", "writer", "reader", "mover", "mover", "eraser")
SCENES = ("north", "south/冷")
NEVER = float("inf")
LIMITS = {"page": 200, "recall": 1000}
"""The most episodes that each kind of read asks for."""
OWNERS = 12


def proposals(episode):
    return [each.cause for each in episode.proposals]


def exported(memory):
    return [
        (e["id"], [p["cause"] for p in e["trajectory"].get("proposals", [])])
        for e in memory.export()
    ]


class Actor:
    def __init__(self, name, seed, log, patience):
        self.name = name
        self.draw = random.Random(f"{seed}-{name}")
        self.log = log
        self.patience = patience
        self.memory = Memory(embedder=word_vectors, sweep_hours=0, hot_references=1000)
        self.mine = {}  # The number of guesses so far, by episode.
        self.made = 0

    def call(self, kind, action, **facts):
        """A call that meets an outage is repeated, and counts as one long call."""
        began, retries = time.monotonic(), 0
        while True:
            try:
                result = action()
                break
            except NotFoundError:
                result = None
                break
            except StoreUnavailableError:
                if time.monotonic() - began >= self.patience:
                    raise
                retries += 1
                time.sleep(0.5)
        event = dict(
            kind=kind, began=began, ended=time.monotonic(), result=result, retries=retries, **facts
        )
        print(json.dumps(event), file=self.log, flush=True)
        return result

    def some_id(self):
        def page():
            return [each.id for each in self.memory.episodes(limit=LIMITS["page"]).episodes]

        listed = self.call("page", page)
        return self.draw.choice(listed) if listed else None

    def some_owner(self):
        return f"owner {self.draw.randrange(OWNERS)}"

    def writer(self):
        if len(self.mine) < 3 or self.draw.random() < 0.5:
            self.create()
        else:
            self.append()

    def create(self):
        self.made += 1
        id = f"{self.name}-{self.made}"
        owner = self.some_owner()
        cold = self.draw.random() < 0.3
        case = {
            "id": id,
            "owner": owner,
            "text": f"leak {id}",
            "cause": "seal",
            "scene": self.draw.choice(SCENES),
            "time": f"2020-{self.draw.randint(1, 2):02}-{self.draw.randint(1, 28):02}",
        }
        self.call(
            "create", lambda: self.memory.import_cases([case], cold=cold).added, id=id, owner=owner
        )
        self.mine[id] = 0

    def append(self):
        id = self.draw.choice(list(self.mine))
        cause = f"guess {self.mine[id]}"
        self.mine[id] += 1

        def propose():
            self.memory.episode(id).propose(cause, id=f"{id} {cause}")
            return True

        if not self.call("append", propose, id=id):
            del self.mine[id]

    def reader(self):
        def recall():
            found = self.memory.recall("leak", k=LIMITS["recall"])
            return [(each.id, proposals(each.episode)) for each in found]

        kind = self.draw.choice(["export", "recall", "get"])
        if kind == "export":
            self.call(kind, lambda: exported(self.memory))
        elif kind == "recall":
            self.call(kind, recall)
        else:
            id = self.some_id()
            if id:
                self.call(kind, lambda: [(id, proposals(self.memory.get(id)))], id=id)

    def mover(self):
        tiers = self.memory.tiers
        kind = self.draw.choice(["archive", "archive", "restore", "compact", "sweep"])
        if kind == "archive":
            self.call(kind, lambda: tiers.rebalance().archived)
        elif kind == "compact":
            self.call(kind, tiers.compact)
        elif kind == "sweep":
            self.call(kind, lambda: tiers.sweep().deleted)
        else:
            id = self.some_id()
            if id:
                self.call(kind, lambda: tiers.restore(id))

    def eraser(self):
        time.sleep(self.draw.random() / 2)
        if self.draw.random() < 0.3:
            owner = self.some_owner()
            self.call("erase", lambda: self.memory.erase(owner=owner).id, owner=owner)
        else:
            id = self.some_id()
            if id:
                self.call("erase", lambda: self.memory.erase(episode=id).id, id=id)


def act(role, number, seed, folder, patience):
    """One process's part, until its input is closed."""
    with Path(folder, f"{number}.jsonl").open("w", encoding="utf-8") as log:
        actor = Actor(f"{role}{number}", seed, log, float(patience))
        with actor.memory:
            print("ready", flush=True)
            while not select.select([sys.stdin], [], [], 0.03)[0]:
                getattr(actor, role)()


def logged(folder):
    texts = (path.read_text(encoding="utf-8") for path in Path(folder).glob("*.jsonl"))
    return [json.loads(line) for text in texts for line in text.split("\n")[:-1]]


def effective(events):
    """How many calls of each kind found something to do."""
    return Counter(event["kind"] for event in events if event["result"])


def play(place, seed, folder, meanwhile, patience=0):
    """Runs the processes until `meanwhile` returns.

    Returns their calls, and then an export from an empty cache.
    """
    program = "import sys, history; history.act(*sys.argv[1:])"
    actors = [place.spawn(program, role, n, seed, folder, patience) for n, role in enumerate(ROLES)]
    try:
        assert [actor.stdout.readline() for actor in actors] == ["ready\n"] * len(actors)
        meanwhile()
        for actor in actors:
            actor.stdin.close()
        codes = [actor.wait(60 + patience) for actor in actors]
        assert not any(codes), f"exit codes: {list(zip(ROLES, codes, strict=True))}"
    finally:
        for actor in actors:
            actor.kill()
            actor.wait()
            actor.stdout.close()
    memory, now = place.open(), time.monotonic()
    shutil.rmtree(memory.settings.cache, ignore_errors=True)
    return [
        *logged(folder),
        dict(kind="export", began=now, ended=now, result=exported(memory), retries=0),
    ]


class Model:
    def __init__(self, events):
        self.created = {e["id"]: e for e in events if e["kind"] == "create"}
        self.attempts = defaultdict(list)
        for event in events:
            if event["kind"] == "append":
                self.attempts[event["id"]].append(event)
        erasures = [e for e in events if e["kind"] == "erase"]
        self.may_go = {}  # When each episode may first be missing.
        self.gone = {}  # When it must be.
        for id, made in self.created.items():
            own = [e for e in erasures if e.get("id") == id or e.get("owner") == made["owner"]]
            self.may_go[id] = min(
                (e["began"] for e in own if e["ended"] > made["began"]), default=NEVER
            )
            self.gone[id] = min(
                (e["ended"] for e in own if "id" in e or e["began"] > made["ended"]), default=NEVER
            )

    def faults(self, call):
        if call["kind"] == "append":
            yield from self._append_faults(call)
        elif call["kind"] in ("export", "recall", "get", "page"):
            yield from self._read_faults(call)

    def _append_faults(self, call):
        id = call["id"]
        if not call["result"] and call["ended"] < self.may_go[id]:
            yield f"an append did not find {id}"
        if call["result"] and call["began"] > self.gone[id]:
            yield f"an append revived {id}"

    def _read_faults(self, call):
        kind, began, ended = call["kind"], call["began"], call["ended"]
        rows = call["result"] or []
        seen = dict.fromkeys(rows) if kind == "page" else dict(rows)
        if len(seen) < len(rows):
            yield f"{kind} showed an episode twice"
        for id in self._looked_for(call, len(rows)):
            if id not in seen and self.created[id]["ended"] < began and ended < self.may_go[id]:
                yield f"{kind} missed {id}"
        for id, guesses in seen.items():
            if id not in self.created or self.created[id]["began"] > ended or self.gone[id] < began:
                yield f"{kind} showed {id}, which did not exist"
            elif guesses is not None:
                least = sum(1 for e in self.attempts[id] if e["result"] and e["ended"] < began)
                most = sum(1 for e in self.attempts[id] if e["began"] < ended)
                in_order = guesses == [f"guess {n}" for n in range(len(guesses))]
                if not (in_order and least <= len(guesses) <= most):
                    yield f"{kind} showed {id} with {guesses}, where {least} to {most} were due"

    def _looked_for(self, call, shown):
        if call["kind"] == "get":
            return [call["id"]]
        was_cut_short = shown == LIMITS.get(call["kind"])
        return [] if was_cut_short else self.created


def disagreements(events):
    model = Model(events)
    return [fault for call in events for fault in model.faults(call)]
