"""Right answers on default settings, from a history as people write it."""

import pytest

from casegraph.api.cli.diagnosis_views import show_steps
from casegraph.api.cli.near_misses import near_miss_hint
from casegraph.api.cli.options import parse_conditions, parse_tests
from casegraph.api.tools.recording import open_episode
from casegraph.api.tools.session import Session
from casegraph.diagnosis.results import Diagnosis, Step

SLOW = "Portal is slow"


def learn_pool(memory, full):
    """`full` is how the history writes 100%."""
    cases = [
        {"text": SLOW, "cause": cause, "conditions": {"pool": (lowest + step) * full / 100}}
        for cause, lowest in [("pool exhausted", 90), ("provider outage", 30)]
        for step in range(10)
    ]
    memory.import_cases(cases, scene="shop")


def asked(memory, pool):
    return memory.diagnose(SLOW, scene="shop", conditions={"pool": pool})


def test_a_closing_status_is_never_advised(embedded):
    fixes = {"leak": "Fixed the cron job", "bad change": "Closed the valve"}
    embedded.import_cases(
        {"text": SLOW, "cause": cause, "action": action}
        for cause, fix in fixes.items()
        for action in [fix] * 4 + ["Fixed", "Resolved", "Closed, see notes"]
    )
    found = embedded.diagnose(SLOW)
    steps = [found.next_step, *found.plan]
    assert {step.name for step in steps if step.kind == "fix"} == set(fixes.values())


@pytest.mark.parametrize(("full", "meant", "mistaken"), [(100, 97, 0.97), (1, 0.97, 97)])
def test_a_percentage_takes_the_scale_of_its_condition(embedded, full, meant, mistaken):
    learn_pool(embedded, full)
    typed = parse_conditions(["pool=97%"])
    found = asked(embedded, typed["pool"])
    assert found.causes[0].cause == "pool exhausted"
    assert found.causes[0].probability == asked(embedded, meant).causes[0].probability
    assert found.warnings == asked(embedded, meant).warnings == ()
    (warning,) = asked(embedded, mistaken).warnings
    assert warning.endswith(f"If it is a percentage, give {meant}.")

    passing = embedded.recall(SLOW, scene="shop", where=parse_tests(["pool>=95%"]), k=20)
    assert len(passing) == 5
    opening = {"text": SLOW, "scene": "shop", "conditions": typed}
    for _ in ("first", "retry"):
        assert open_episode(Session(embedded), opening, "new").get().conditions == {"pool": meant}


def test_one_number_on_the_other_scale_does_not_change_the_scale(embedded):
    learn_pool(embedded, 1)
    slip = {"text": SLOW, "cause": "pool exhausted", "conditions": {"pool": 95}}
    embedded.import_cases([slip], scene="shop")
    found = asked(embedded, "35%")
    assert found.causes[0].cause == "provider outage"
    assert "35% is read as 0.35" in found.warnings[0]


@pytest.mark.parametrize("scene", ["plant", "a scene that borrows"])
def test_filler_words_are_no_reasons(embedded, scene):
    text = "Hi, pump P-7 is leaking again and I can't stop it, error 502. Please help, thanks"
    cases = [{"text": text, "cause": "worn seal"}, {"text": "Fan hums", "cause": "dust"}]
    embedded.import_cases(cases * 6, scene="plant")
    found = embedded.diagnose(text, scene=scene)
    shown = {clue.value for each in found.causes for clue in (*each.supporting, *each.opposing)}
    assert shown and shown <= {"pump", "leaking", "stop", "error", "502"}


@pytest.mark.parametrize(
    ("cause", "is_hinted"), [("Memory leek", True), ("memory leak", False), ("Disk full", False)]
)
def test_a_near_miss_of_a_known_cause_gets_a_hint(embedded, cause, is_hinted):
    embedded.start(SLOW).resolve("Memory leak")
    embedded.start(SLOW, id="new").resolve(cause)
    hint = near_miss_hint(embedded.get("new"), embedded.causes.list())
    assert ("Did you mean 'Memory leak'?" in (hint or "")) == is_hinted


def test_no_fix_is_listed_in_turn_after_escalating(capsys):
    def step(kind, name):
        return Step(kind=kind, name=name, reason="", chance=0.1, cost=10)

    plan = (step("escalate", "Escalate"), step("fix", "Roll back"))
    show_steps(Diagnosis(scene="shop", next_step=step("fix", "Restart"), plan=plan))
    in_turn, long_shots = capsys.readouterr().out.split("Long shots")
    assert "Escalate" in in_turn and "Roll back" in long_shots
