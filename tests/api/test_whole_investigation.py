"""Facts, tasks, open episodes and bare outcomes, through each host of the tools."""

import pytest
from tool_callers import as_functions, in_a_graph, over_mcp

RUNBOOK = "# Pumps\n## Cavitation\nOpen the make-up valve to raise the suction head."
INCIDENT = {"text": "pump low", "scene": "cooling"}


@pytest.fixture
def plant(new_place):
    return new_place(embedder="none").open()


@pytest.fixture(params=[over_mcp, in_a_graph, as_functions])
def host(request):
    return request.param


@pytest.fixture
def call(host, plant):
    return host(plant)


def test_a_search_finds_runbooks_and_facts_and_says_how_far_to_trust_them(call, plant):
    plant.facts.add_document("pumps.md", RUNBOOK, scene="cooling")
    plant.facts.add("fan", "speed limit", 1450, unit="rpm", trust="trusted")
    (passage,) = call("search_facts", text="raise the suction head")["hits"]
    assert (passage["document"], passage["heading"]) == ("pumps.md", "Pumps > Cavitation")
    assert "make-up valve" in passage["text"]
    (fact,) = call("search_facts", text="fan speed limit", scene="cooling")["hits"]
    assert (fact["value"], fact["unit"], fact["trust"]) == (1450, "rpm", "trusted")
    assert call("search_facts", text="raise the suction head", scene="shop") == {"hits": []}


def test_a_conflict_is_a_hit_that_says_so_and_has_no_value(call, plant):
    plant.facts.add("fan", "speed limit", 1450, unit="rpm", source="wiki")
    plant.facts.add("fan", "speed limit", 3, unit="kg", source="sheet")
    (hit,) = call("search_facts", text="fan speed limit")["hits"]
    assert hit["error"]
    assert "value" not in hit


def test_a_fact_that_needs_a_role_is_neither_shown_nor_told_of_without_it(host, plant):
    plant.facts.add("vault", "door code", "4711", role="guard")
    stranger, guard = host(plant), host(plant, fact_roles=("guard",))
    assert stranger("search_facts", text="vault door code") == {"hits": []}
    assert guard("search_facts", text="vault door code")["hits"][0]["value"] == "4711"
    reply = stranger("remember_fact", subject="vault", predicate="door code", value="1")
    assert "4711" not in str(reply)
    assert guard("resolve_fact", subject="vault", predicate="door code")["value"] == "4711"


def test_a_remembered_fact_is_found_again_as_untrusted_and_once(call, plant):
    fact = {"subject": "cart", "predicate": "memory limit", "value": "2048", "unit": "MiB"}
    first = call("remember_fact", **fact)
    assert (first["state"], first["trust"]) == ("accepted", "untrusted")
    assert call("remember_fact", **fact) == first
    (hit,) = call("search_facts", text="cart memory limit")["hits"]
    assert (hit["value"], hit["trust"], hit["source"]) == (2048, "untrusted", "bot")
    assert "no argument 'trust'" in call("remember_fact", **fact, trust="trusted")


@pytest.mark.parametrize("value", [False, 0, "2.10", "1200", ["a", "b"]])
def test_a_value_without_a_unit_is_remembered_as_it_was_given(call, plant, value):
    call("remember_fact", subject="cart", predicate="setting", value=value)
    assert repr(plant.facts.resolve("cart", "setting").value) == repr(value)


def test_a_list_that_comes_inside_a_string_is_remembered_as_a_list(call, plant):
    call("remember_fact", subject="cart", predicate="zones", value='["a", "b"]')
    assert plant.facts.resolve("cart", "zones").value == ["a", "b"]


def test_several_values_are_remembered_side_by_side(call, plant):
    for store in ("redis", "mysql"):
        call("remember_fact", subject="cart", predicate="depends on", value=store, multiple=True)
    assert plant.facts.resolve("cart", "depends on").value == ["redis", "mysql"]


@pytest.mark.parametrize("source", ["manual", "bot"])
def test_even_a_curators_token_cannot_make_a_model_replace_a_fact(plant, source):
    plant.facts.add("fan", "speed limit", 1450, source=source)
    call = over_mcp(plant, role="curator")
    reply = call("remember_fact", subject="fan", predicate="speed limit", value=9000)
    assert (reply["state"], reply["trust"]) == ("held", "untrusted")
    assert plant.facts.resolve("fan", "speed limit").value == 1450


def test_a_reader_may_search_and_list_but_not_remember_or_keep_tasks(plant):
    episode = plant.start(**INCIDENT)
    call = over_mcp(plant, role="reader")
    assert call("search_facts", text="pump") == {"hits": []}
    assert len(call("list_open_episodes")["episodes"]) == 1
    assert "needs the role agent" in call("remember_fact", subject="a", predicate="b", value=1)
    assert "needs the role agent" in call("update_task", episode_id=episode.id)


def test_open_episodes_are_listed_newest_first_in_pages(call, plant):
    days = range(1, 14)
    plant.import_cases(
        [INCIDENT | {"id": f"inc-{day}", "time": f"2025-01-{day:02}"} for day in days]
    )
    plant.start("cart slow", scene="shop")
    plant.episode("inc-13").resolve("drift")
    plant.episode("inc-12").propose("cavitation")
    first = call("list_open_episodes", scene="cooling")
    last = call("list_open_episodes", scene="cooling", cursor=first["cursor"])
    listed = [each["episode_id"] for each in first["episodes"] + last["episodes"]]
    assert listed == [f"inc-{day}" for day in range(12, 0, -1)]
    assert first["episodes"][0]["proposed_cause"] == "cavitation"
    assert "cursor" not in last
    assert "cursor" in call("list_open_episodes", cursor="next")


def test_a_misspelled_scene_does_not_read_as_there_is_none(call, plant):
    plant.start(**INCIDENT)
    listed = call("list_open_episodes", scene="coolng")
    found = call("search_facts", text="pump", scene="coolng")
    assert "Did you mean 'cooling'?" in listed["warnings"][0]
    assert found["warnings"] == listed["warnings"]


def test_a_task_is_resumed_by_its_id_and_lands_in_its_episode(host, call, plant):
    episode = plant.start(**INCIDENT)
    opening = {"intent": "Restore pressure", "note": "Suspect the seal", "values": {"pump": "P-7"}}
    task_id = call("update_task", episode_id=episode.id, **opening)["task_id"]
    resumed = host(plant)("update_task", task_id=task_id)
    assert (resumed["notes"], resumed["values"]) == (["Suspect the seal"], {"pump": "P-7"})
    assert "Suspect the seal" in call("context", task_id=task_id)["text"]
    for state in ("executing", "verifying", "completed"):
        assert call("update_task", task_id=task_id, state=state)["state"] == state
    assert "Suspect the seal" in episode.get().decisions[-1].text


def test_a_refused_update_adds_nothing_to_the_task(call, plant):
    task = plant.task("t-1", episode=plant.start(**INCIDENT).id)
    mistakes = [
        ({"state": "completed"}, "only to executing or aborted"),
        ({"state": "done"}, "must be"),
        ({"values": {"x" * 999: 1}}, "name"),
        ({"evidence": [{"source_type": "log"}]}, "source_id"),
    ]
    for arguments, advice in mistakes:
        assert advice in call("update_task", task_id="t-1", note="Look", **arguments)
    assert task.snapshot().steps == ()
    assert "Give episode_id to open a task" in call("update_task", note="Look")
    assert "There is no task" in call("update_task", task_id="t-2")


def test_a_refused_move_opens_no_task_and_changes_no_intent(call, plant):
    episode = plant.start(**INCIDENT)
    task = plant.task("t-1", episode=episode, intent="Restore pressure")
    for task_id in ("t-1", "t-2"):
        update = {"task_id": task_id, "intent": "Other", "state": "completed"}
        assert "only to executing" in call("update_task", episode_id=episode.id, **update)
    assert task.snapshot().intent == "Restore pressure"
    assert "There is no task" in call("update_task", task_id="t-2")


def test_a_models_value_lasts_and_lands_but_is_never_called_confirmed(call, plant):
    episode = plant.start(**INCIDENT)
    task = plant.task("t-1", episode=episode)
    task.set("pump", "P-7", confirmed=True)
    call("update_task", task_id="t-1", values={"cause": "ghosts", "pump": "P-7"})
    assert task.snapshot().values["cause"].expires is None
    trust = {item.id: item.trust for item in plant.context(task).items if item.kind == "value"}
    assert trust == {"cause": "unconfirmed", "pump": "confirmed"}
    call("update_task", task_id="t-1", state="aborted")
    _headline, *lines = episode.get().decisions[-1].text.splitlines()
    assert lines == ['Confirmed: pump = "P-7"', 'Step: cause = "ghosts"']


def test_a_file_does_not_confirm_the_steps_that_a_model_recorded(call, plant):
    row = INCIDENT | {"id": "inc-1", "time": "2025-01-01"}
    plant.import_cases([row])
    call("attempt", episode_id="inc-1", action="Wipe the disk", worked=True)
    plant.import_cases([row | {"cause": "drift"}], update=True)
    episode = plant.get("inc-1")
    step = episode.decisions[-1]
    assert (episode.cause, step.recorded_by, step.confirmed) == ("drift", "bot", False)


def test_the_fact_tools_take_one_scene_alike_and_warn_of_a_misspelled_one(call, plant):
    plant.start(**INCIDENT)
    fact = {"subject": "pump", "predicate": "owner"}
    call("remember_fact", **fact, value="Ada", scene="cooling")
    assert call("resolve_fact", **fact, scene="cooling")["value"] == "Ada"
    asked = call("resolve_fact", **fact, scene="coolng")
    kept = call("remember_fact", **fact, value="Bo", scene="coolng")
    assert "Did you mean 'cooling'?" in asked["warnings"][0]
    assert kept["warnings"] == asked["warnings"]


def test_a_remembered_fact_does_not_hide_a_trusted_one_in_another_scene(call, plant):
    plant.facts.add("pump", "flow limit", 5, scene="cooling")
    call("remember_fact", subject="pump", predicate="flow limit", value=50)
    plant.facts.add("pump", "flow limit", 7, scene="vault", role="guard")
    reply = call("resolve_fact", subject="pump", predicate="flow limit")
    assert reply["reason"].endswith("Other scenes have a more trusted one: cooling.")


def test_a_retry_of_the_call_that_opened_and_ended_a_task_adds_nothing(plant):
    episode = plant.start(**INCIDENT)
    call = over_mcp(plant)
    update = {"episode_id": episode.id, "note": "No", "values": {"a": 1}, "state": "aborted"}
    first = call("update_task", **update, id="1")
    assert call("update_task", **update, id="1") == first
    assert len(episode.get().decisions) == 2


@pytest.mark.parametrize(
    "outcome",
    [
        {"worked": False},
        {"success": False},
        '{"worked": "false", "metric": null, "value": null}',
        {"worked": False, "metric": "flow", "value": 0},
    ],
)
def test_an_outcome_of_just_worked_false_keeps_the_fix_from_being_advised(call, plant, outcome):
    plant.import_cases([INCIDENT | {"cause": "drift", "action": "Recalibrate"}] * 3)
    id = call("start", **INCIDENT)["episode_id"]
    reply = call("record_step", episode_id=id, text="Recalibrate", outcome=outcome)
    assert [each["name"] for each in reply["diagnosis"]["avoid"]] == ["Recalibrate"]
    assert plant.get(id).decisions[-1].succeeded is False


def test_an_outcome_that_is_unclear_is_refused(call, plant):
    id = call("start", **INCIDENT)["episode_id"]
    mistakes = [
        ({"worked": True, "success": False}, "disagree"),
        (False, "is an object, such as"),
        ({"worked": "partly"}, "worked"),
        ({"worked": True, "metric": "flow"}, "value: Field required"),
    ]
    for outcome, advice in mistakes:
        assert advice in call("record_step", episode_id=id, text="Restart", outcome=outcome)
    assert plant.get(id).version == 1
