"""The contract of tasks, on each working store."""

import itertools
import time
from contextlib import nullcontext

import pytest
import redis
from support import FakeClock

from casegraph.errors import (
    ConflictError,
    InvalidInputError,
    NotFoundError,
    OutcomeUnknownError,
    ProbeError,
    TaskStateError,
)

CLOSED = {"valve": "closed"}
MARKER = "zyzzyva"
WRITER = """
import sys
from casegraph import Memory
task, name = Memory().task("t"), sys.argv[1]
print("ready", flush=True)
sys.stdin.readline()
for n in range(15):
    task.step(f"{name}-{n}")
    task.set(f"{name}-{n}", n, confirmed=True)
    task.add_turn("user", f"{name}-{n}")
"""


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def memory(working_place, clock):
    return working_place.open(clock=clock)


@pytest.fixture
def task(memory):
    return memory.task(
        "t", episode=memory.start("V-3 leaks", id="e", owner="kim").id, intent="stop the leak"
    )


def log(name):
    return {"source_type": "log", "source_id": name}


def outcomes(memory):
    return [
        (each.value, each.success)
        for decision in memory.get("e").decisions
        for each in decision.outcomes
    ]


def test_only_legal_moves_are_made(memory, task):
    paths = {"planning": [], "executing": ["executing"], "verifying": ["executing", "verifying"]}
    paths |= {"completed": [*paths["verifying"], "completed"], "aborted": ["aborted"]}
    legal = {"planning": "executing aborted", "executing": "planning verifying aborted"}
    legal |= {"verifying": "planning executing completed aborted"}
    for start, end in itertools.permutations(paths, 2):
        task = memory.task(f"{start}-{end}", episode="e")
        for state in paths[start]:
            task.move(state)
        if end in legal.get(start, ""):
            task.move(end)
        else:
            with pytest.raises(TaskStateError):
                task.move(end)
        assert task.state == (end if end in legal.get(start, "") else start)


def test_each_value_has_its_own_expiry_and_an_idle_task_ends(memory, task, clock):
    task.set("guess", {"part": "seal"})
    task.set("brief", 0, ttl=5)
    task.set("known", False, confirmed=True)
    seen = []
    for seconds in (4.999, 0.001, 115, 3479):
        clock.advance(seconds=seconds)
        seen.append(
            [name for name in ("guess", "brief", "known") if memory.task("t").get(name) is not None]
        )
    assert seen == [["guess", "brief", "known"], ["guess", "known"], ["known"], ["known"]]
    clock.advance(seconds=1)
    assert task.get("known") is None
    with pytest.raises(NotFoundError):
        memory.task("t")
    assert memory.task("t", episode="e").snapshot().values == {}


def landings(memory):
    return [each for each in memory.get("e").decisions if each.decision_type == "task"]


def finds_no_task(call, argument):
    with pytest.raises(NotFoundError):
        call(argument)


NEXT_USES = {
    "sweep": lambda memory, task: memory.tiers.sweep(),
    "read": lambda memory, task: task.get("cause"),
    "write": lambda memory, task: finds_no_task(task.step, "late"),
    "resume": lambda memory, task: finds_no_task(memory.task, "t"),
    "reopen": lambda memory, task: memory.task("t", episode="e"),
    "another task": lambda memory, task: memory.task("u", episode="e"),
}


@pytest.mark.parametrize("use", NEXT_USES)
def test_a_task_that_idles_out_lands_its_findings_once(memory, task, clock, use):
    task.set("cause", "worn seat", confirmed=True)
    task.set("guess", "gremlins")
    task.step("read the log", evidence=[log("scada")])
    task.begin_action("close V-3", expect=CLOSED)
    clock.advance(days=400)
    NEXT_USES[use](memory, task)
    (landed,) = landings(memory)
    assert landed.text.splitlines()[1:] == [
        "Action: close V-3 (timed_out)",
        'Confirmed: cause = "worn seat"',
        "Step: read the log",
    ]
    assert [item.source_id for item in landed.evidence] == ["scada"]
    for later in NEXT_USES["sweep"], NEXT_USES["reopen"]:
        later(memory, task)
    assert (landings(memory), len(outcomes(memory))) == ([landed], 1)


def test_redis_never_drops_a_task_that_has_yet_to_land(new_place, redis_url):
    memory = new_place(working_url=redis_url).open()
    memory.task("t", episode=memory.start("leak")).set("cause", "seat", confirmed=True)
    with redis.Redis.from_url(redis_url) as server:
        lives = [server.ttl(key) for key in server.scan_iter(f"*{memory.parts.tasks._tenant}*")]
    assert min(lives) > 50 * 365 * 86_400


def test_a_task_too_large_for_one_decision_lands_whole(memory, task):
    for number in range(6):
        task.step("word " * 39_000 + f"end-{number}")
    task.move("aborted")
    text = "".join(each.text for each in landings(memory))
    assert (text.count("word"), text.count("end-")) == (6 * 39_000, 6)


def test_a_task_written_by_a_clock_a_year_ahead_still_times_out(memory, clock):
    memory.start("leak", id="e")
    clock.advance(days=365)
    task = memory.task("t", episode="e")
    task.set("guess", 1)
    task.begin_action("close V-3", expect=CLOSED, timeout=30)
    clock.advance(days=-365)
    assert task.get("guess") == 1
    clock.advance(seconds=120)
    assert (task.get("guess"), task.snapshot().actions[0].status) == (None, "timed_out")
    clock.advance(hours=1)
    memory.tiers.sweep()
    assert [each.time <= clock.now for each in landings(memory)] == [True]


def test_without_a_given_clock_the_stores_is_used(working_place):
    memory = working_place.open()
    task = memory.task("t", episode=memory.start("leak"))
    task.set("gone", 1, ttl=1e-6)
    task.set("kept", 1)
    assert (task.get("gone"), task.get("kept")) == (None, 1)
    assert task.snapshot().updated.timestamp() == pytest.approx(time.time(), abs=60)


def test_only_new_evidence_raises_the_confidence(task):
    cited = [
        [],
        [],
        [],
        [log("a")],
        [log("a")],
        [log("b") | {"status": "failed"}],
        [log("b")],
        [log("c")],
        [log("d")],
    ]
    cited.append([log("e")])
    expected = 1.0
    for number, evidence in enumerate(cited):
        expected = min(1, expected * 0.95 + 0.1 * (number in (3, 6, 7, 8, 9)))
        for _ in range(2):
            assert task.step("look", evidence=evidence, id=str(number)) == pytest.approx(expected)
    assert ([item.source_id for item in task.snapshot().evidence], task.confidence) == (
        list("abbcde"),
        1,
    )


def test_a_task_completes_only_with_its_actions_confirmed_and_lands_once(
    working_place, memory, task, clock
):
    task.step("read the log", evidence=[log("scada")])
    task.move("executing")
    action = task.begin_action("close V-3", expect=CLOSED | {"bar": {"lte": 2}}, id="a")
    task.begin_action("page the lead", expect="sent", ack_required=False)
    task.move("verifying")
    other = working_place.open(clock=clock).task("t")
    for observed in ({"valve": "open", "bar": 1}, CLOSED):
        with pytest.raises(TaskStateError, match="close V-3"):
            other.move("completed")
        result = other.confirm_action(action.id, observed=observed)
        assert (result.confirmed, result.reflections[0].tag_type) == (False, "unconfirmed_action")
    for _ in range(2):
        assert task.confirm_action("a", observed=CLOSED | {"bar": 2.0, "more": 1}).confirmed
        other.move("completed")
    wrong = ['valve is "open", not "closed"', "bar was not observed"]
    assert outcomes(memory) == [*((text, False) for text in wrong), ("as expected", True)]
    (landed,) = (each for each in memory.get("e").decisions if each.decision_type == "task")
    assert ("stop the leak" in landed.text, landed.evidence[0].source_id) == (True, "scada")
    with pytest.raises(TaskStateError):
        task.set("late", 1)


def test_a_timeout_is_final_and_is_recorded_even_if_nobody_comes_back(memory, task, clock):
    first = task.begin_action("close V-3", expect=CLOSED, timeout=30)
    task.begin_action("drain", expect="empty", timeout=7200)
    clock.advance(seconds=30)
    assert task.confirm_action(first.id, observed=CLOSED).status == "timed_out"
    clock.advance(days=1)
    for _ in range(2):
        memory.tiers.sweep()
    assert outcomes(memory) == [
        ("not confirmed within 30 s", False),
        ("not confirmed within 7200 s", False),
    ]
    assert memory.parts.connections.tasks().keys(memory.parts.tasks._tenant) == []


@pytest.mark.parametrize(
    ("replans", "second", "completes"),
    [(False, "V-3", True), (False, "V-4", False), (True, "V-4", True), (True, None, False)],
)
def test_only_a_confirmed_action_stands_in_for_a_failed_one(task, replans, second, completes):
    task.move("executing")
    task.confirm_action(task.begin_action("close it", expect={"V-3": True}).id, observed={"V-3": 1})
    for state in ["planning", "executing"] * replans:
        task.move(state)
    if second:
        task.confirm_action(
            task.begin_action("Close it.", expect={second: True}).id, observed={second: True}
        )
    task.move("verifying")
    with nullcontext() if completes else pytest.raises(TaskStateError):
        task.move("completed")


def test_secrets_are_masked_and_never_pass_for_a_match(task):
    task.set("password", "hunter2abc")
    assert "hunter2" not in task.get("password")
    with pytest.raises(InvalidInputError, match="secret"):
        task.begin_action("rotate", expect={"password": "new1secret"})
    action = task.begin_action("renew", expect={"token": "valid"})
    assert not task.confirm_action(action.id, observed={"token": "expired"}).confirmed


def test_repeats_and_reused_ids_harm_nothing(memory, task, clock):
    for id in ("u1", *"abcdefg", "u1"):
        task.add_turn("user", id, id=id)
    assert len(task.turns(all=True)) == 8
    for each, observed in ((task, 2), (memory.task("u", episode="e"), 1)):
        each.confirm_action(each.begin_action("close", expect=1, id="a").id, observed=observed)
    with pytest.raises(ConflictError):
        each.confirm_action("a", observed=3)
    assert "unconfirmed_action" not in [
        lesson.tag_type for lesson in memory.diagnose("V-3 leaks").lessons
    ]
    clock.advance(days=1)
    memory.task("t", episode=memory.start("another"))
    with pytest.raises(NotFoundError):
        task.set("a", 1)


def test_a_probe_reads_the_state_and_its_failure_changes_nothing(memory, task):
    action = task.begin_action("close V-3", expect=CLOSED, probe="scada")
    memory.register_probe("scada", lambda action: 1 / 0)
    with pytest.raises(ProbeError):
        task.confirm_action(action.id)
    memory.register_probe("scada", lambda action: CLOSED)
    assert (task.confirm_action(action.id).confirmed, len(outcomes(memory))) == (True, 1)


def test_a_landing_whose_reply_is_lost_is_recorded_once(memory, task, monkeypatch):
    transact = memory.parts.store.transact

    def lossy(*arguments):
        transact(*arguments)
        raise OutcomeUnknownError("no reply")

    with monkeypatch.context() as patch:
        patch.setattr(memory.parts.store, "transact", lossy)
        with pytest.raises(OutcomeUnknownError):
            task.move("aborted")
    memory.tiers.sweep()
    assert [each.decision_type for each in memory.get("e").decisions] == ["opening", "task"]
    assert task.snapshot().owed == ()


def test_older_turns_are_kept_and_summarised_once_each(working_place, task, clock):
    given = []

    def summarise(summary, turns):
        given.append(turns)
        if len(given) == 1:
            raise TimeoutError
        return summary + "".join(turn.text for turn in turns)

    task = working_place.open(clock=clock, summariser=summarise, conversation_tokens=30).task("t")
    for text in "abcdefghi":
        task.add_turn("user", text)
    assert ("".join(turn.text for turn in task.turns()), task.snapshot().summary) == (
        "defghi",
        "abc",
    )
    task.add_turn("tool", "long " * 100)
    assert [len(turn.text) < 100 for turn in task.turns()] == [True]
    assert [turn.text for turn in task.turns(all=True)] == [*"abcdefghi", "long " * 100]
    task.move("aborted")
    assert task.turns(all=True) == []


def test_eight_processes_lose_no_update(working_place):
    memory = working_place.open(embedder="none")
    task = memory.task("t", episode=memory.start("leak"))
    writers = [working_place.spawn(WRITER, name) for name in "abcdefgh"]
    assert [writer.stdout.readline() for writer in writers] == ["ready\n"] * 8
    for writer in writers:
        print(file=writer.stdin, flush=True)
    assert [(writer.communicate(), writer.returncode)[1] for writer in writers] == [0] * 8
    names, found = sorted(f"{name}-{n}" for name in "abcdefgh" for n in range(15)), task.snapshot()
    assert sorted(step.text for step in found.steps) == sorted(found.values) == names
    assert sorted(turn.text for turn in task.turns(all=True)) == names
    assert found.confidence == pytest.approx(0.95**120)


@pytest.mark.parametrize("choice", [{"episode": "e"}, {"owner": "kim"}, {"all": True}])
def test_erasure_reaches_tasks_of_its_own_tenant_only(memory, task, choice):
    other = memory.for_tenant(memory.tenant.upper())
    with pytest.raises(NotFoundError):
        other.task("t")
    other.task("t", episode=other.start("theirs", id="e", owner="kim")).set("a", 1)
    with pytest.raises(ConflictError):
        memory.task("t", episode=memory.start("another"))
    for _ in range(8):
        task.add_turn("user", MARKER)
    assert "working memory" in memory.erase(**choice).checked
    with pytest.raises(NotFoundError):
        task.step(MARKER)
    assert (other.task("t").get("a"), memory.parts.tasks.older("t", 0)) == (1, [])
    assert not [
        f
        for f in memory.settings.home.rglob("*")
        if f.is_file() and MARKER.encode() in f.read_bytes()
    ]
