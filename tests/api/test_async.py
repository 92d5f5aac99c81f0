import asyncio
import inspect
import subprocess
import sys
import threading

import pytest
from support import word_vectors

from casegraph import AsyncMemory, Memory
from casegraph.api import asynchronous
from casegraph.api.plant_history import plant_history
from casegraph.errors import InvalidInputError, NotFoundError
from casegraph.facade.actions import Actions
from casegraph.facade.causes import Causes
from casegraph.facade.costs import Costs
from casegraph.facade.handles import DecisionHandle, EpisodeHandle
from casegraph.facade.rules import Rules
from casegraph.facade.tiers import Tiers
from casegraph.facts.facade import Facts
from casegraph.working_memory.handle import TaskHandle


def within(place, body, **named):
    async def main():
        async with AsyncMemory(**{"embedder": word_vectors, **place.settings, **named}) as memory:
            return await asyncio.wait_for(body(memory), 60)

    return asyncio.run(main())


def test_an_investigation_runs_through_awaited_handles(place):
    async def body(memory):
        episode = await memory.start("Pump pressure low", scene="cooling", id="e")
        decision = await episode.decide("Switch", expected=99.5)
        assert await decision.observe("stability", 50.0, success=False)
        assert decision.episode_id == "e"
        assert await memory.episode("e") == episode
        task = await memory.task("t", episode=episode, intent="restore the pressure")
        await task.move("executing")
        assert (await task.state, await task.confidence) == ("executing", 1.0)
        assert "restore the pressure" in (await memory.context(task)).text
        assert await memory.context(task=episode)
        await episode.retract((await episode.rule_out("drift")).id)
        await episode.attempt("Zero it", worked=True)
        await episode.resolve("drift")
        assert "Zero it" in [each.name for each in await memory.actions.list()]
        assert await memory.costs.set("cooling", {"Zero it": 2}) == {"Zero it": 2}
        await memory.facts.add("pump", "limit", 3.5)
        assert (await memory.facts.resolve("pump", "limit")).value == 3.5
        assert [each.name for each in await memory.causes.list()] == ["drift"]
        assert await memory.rules.list()
        assert await memory.tiers.stats()
        async with await memory.for_tenant(memory.tenant + "-other") as other:
            with pytest.raises(NotFoundError):
                await other.get("e")
        return await memory.get("e")

    assert within(place, body) == place.open().get("e")


def test_iterators_stream_or_collect(new_place):
    async def body(memory):
        await memory.import_cases(plant_history(450))
        await memory.facts.add("pump", "limit", 3.5)
        assert len([row async for row in memory.facts.export()]) == 1
        return [row async for row in memory.export(scene="cooling")], await memory.export()

    streamed, collected = within(place := new_place(), body)
    assert streamed == collected == list(place.open().export())


def test_nothing_runs_on_the_loop_not_even_opening(new_place, monkeypatch):
    threads = []

    def noting_its_thread(method):
        def call(*arguments, **named):
            threads.append(threading.current_thread())
            return method(*arguments, **named)

        return call

    for name in ("__init__", "close"):
        monkeypatch.setattr(Memory, name, noting_its_thread(getattr(Memory, name)))
    entered, released = threading.Event(), threading.Event()

    def slow(texts):
        entered.set()
        assert released.wait(20)
        return word_vectors(texts)

    async def body(memory):
        writing = asyncio.create_task(memory.start("pressure low"))
        await asyncio.to_thread(entered.wait)
        assert await memory.scenes() == []
        released.set()
        await writing

    within(new_place(), body, embedder=slow)
    assert len(threads) == 2
    assert threading.main_thread() not in threads


def test_async_probes_may_use_the_memory_even_when_every_worker_waits_for_one(new_place):
    async def body(memory):
        episode = await memory.start("valve stuck")
        full = asyncio.Barrier(32)

        async def probe(action):
            await full.wait()
            return (await episode.get()).text

        async def act(number):
            task = await memory.task(f"t{number}", episode=episode)
            action = await task.begin_action(f"look {number}", expect="valve stuck", probe="p")
            return (await task.confirm_action(action.id)).confirmed

        await memory.register_probe("p", probe)
        return await asyncio.gather(*map(act, range(32)))

    assert all(within(new_place(), body))


def test_it_opens_once_at_first_use_and_refuses_calls_once_closed(new_place):
    memory = AsyncMemory(embedder="none", **new_place().settings)
    with pytest.raises(AttributeError, match="async with"):
        _ = memory.tenant
    assert "recall" in dir(memory)
    assert not hasattr(memory, "recal")

    async def main():
        await asyncio.gather(*(memory.start(f"incident {n}") for n in range(8)))
        assert await memory.run(lambda core: core.scenes()[0].episodes) == 8
        await memory.close()
        with pytest.raises(InvalidInputError, match="closed"):
            await memory.scenes()

    asyncio.run(main())


@pytest.mark.parametrize(
    "core",
    [
        Memory,
        Facts,
        Causes,
        Actions,
        Costs,
        Rules,
        Tiers,
        EpisodeHandle,
        DecisionHandle,
        TaskHandle,
    ],
)
def test_every_public_method_has_an_async_twin_with_its_parameters(core):
    twin = getattr(asynchronous, f"Async{core.__name__}")
    public = {name for name in vars(core) if not name.startswith("_")}
    assert public <= set(dir(twin))

    def parameters(method):
        found = inspect.signature(method).parameters.values()
        return [(each.name, each.kind, each.default) for each in found]

    for name in public:
        if inspect.isfunction(getattr(core, name)):
            assert parameters(getattr(twin, name)) == parameters(getattr(core, name))


TYPED_PROGRAM = """
from collections.abc import Sequence
from typing import Any, assert_type

from casegraph import AsyncMemory, Diagnosis, Episode, record_alert
from casegraph.api.asynchronous import AsyncDecisionHandle, AsyncEpisodeHandle
from casegraph.facade.tiers import Stats
from casegraph.facts.models import Fact

async def judge(rivals: Sequence[Fact]) -> Fact | None:
    return None

async def main() -> None:
    async with AsyncMemory(tenant="plant") as memory:
        episode = await memory.start("Pump pressure low", scene="cooling")
        assert_type(episode, AsyncEpisodeHandle)
        assert_type(await episode.decide("Switch"), AsyncDecisionHandle)
        assert_type(await episode.diagnose(k=3), Diagnosis)
        assert_type(await memory.get(episode.id), Episode)
        task = await memory.task("t", episode=episode)
        assert_type(await task.confidence, float)
        assert_type((await memory.context(task)).text, str)
        assert_type(await memory.facts.add("pump", "limit", 3.5), Fact)
        assert_type(await memory.tiers.stats(), Stats)
        assert_type(await memory.causes.merge("cooling", ["a"], "b"), int)
        assert_type((await memory.rules.current()).version, int)
        assert_type(await memory.export(), list[dict[str, Any]])
        async for row in memory.export(scene="cooling"):
            assert_type(row, dict[str, Any])
        assert_type(await memory.run(record_alert, {}), AsyncEpisodeHandle)
        assert_type(await memory.for_tenant("other"), AsyncMemory)
        await memory.facts.register_judge("expert", judge)

        # Strict mode reports an `ignore` that is not needed, so each of these must be an error.
        await memory.recall("low", k="3")  # type: ignore[arg-type]
        await memory.recal("low")  # type: ignore[attr-defined]
        await episode.resolve()  # type: ignore[call-arg]
        await memory.facts.add("pump", "limit")  # type: ignore[call-arg]
        await task.move("asleep")  # type: ignore[arg-type]
        await memory.task("u", episode=task)  # type: ignore[arg-type]
        memory.scenes()  # type: ignore[unused-coroutine]
"""


def test_a_type_checker_sees_real_parameters_and_results(tmp_path, request):
    program = tmp_path / "program.py"
    program.write_text(TYPED_PROGRAM)
    # With the project's own settings, mypy reuses the cache that checking the source left.
    command = [sys.executable, "-m", "mypy", str(program)]
    checked = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
