"""A context says what has been tried, what to do next, and what is written on the likely cause."""

import pytest

from casegraph.api.plant_history import plant_history

SYMPTOM = "Pump P-7 discharge pressure low"
RECALIBRATE = "Recalibrate the transmitter"
RUNBOOK = """\
# Sensor drift
Recalibrate the transmitter against the reference gauge, and log the offset.

# Cavitation
Throttle the outlet, then top up the header tank until the rattle stops.

# Blockages
Isolate the strainer with V-12 and V-13, lift the basket out and hose it down.
"""


@pytest.fixture
def plant(embedded):
    embedded.import_cases(plant_history())
    embedded.facts.add("Runbook", "says", RUNBOOK, kind="document", scene="cooling")
    return embedded


def start(plant, **conditions):
    return plant.start(SYMPTOM, scene="cooling", conditions=conditions)


def texts(context, *kinds):
    return " ".join(item.text for item in context.items if item.kind in kinds)


def test_every_kind_of_step_is_shown_unless_it_was_retracted(plant):
    episode = start(plant, load=0.65)
    episode.check("vibration_mm_s", 2.1)
    episode.check("leak", None)
    for _ in range(2):
        episode.attempt(RECALIBRATE, worked=False)
    episode.decide("Vent the casing").observe("pressure", 2, success=False)
    episode.decide("Call the vendor")
    episode.rule_out("cavitation", reason="no rattle")
    episode.retract(episode.check("smell", "burnt").id)
    tried = texts(plant.context(episode), "tried")
    for text in (
        f"Failed here: Vent the casing; {RECALIBRATE} (2 times)",
        "No verdict yet: Call the vendor",
        "Ruled out: cavitation (no rattle)",
        "vibration_mm_s=2.1",
        "leak: nothing found",
    ):
        assert text in tried
    assert "burnt" not in tried


@pytest.mark.parametrize("phase", ["diagnosing", "fixing"])
def test_a_fix_that_failed_here_is_never_recommended(plant, phase):
    plant.facts.add("sensor drift", "is fixed by", RECALIBRATE, kind="skill", scene="cooling")
    episode = start(plant, load=0.65, sensor_health=0.6)
    assert RECALIBRATE in texts(plant.context(episode, phase=phase), "skill")
    episode.attempt(RECALIBRATE.lower(), worked=False)
    for budget in (300, 800, 8000):
        items = plant.context(episode, budget, phase=phase).items
        naming = [item.text for item in items if RECALIBRATE.lower() in item.text.lower()]
        assert naming
        assert all("failed here" in text.lower() for text in naming)


def test_the_likely_cause_brings_its_runbook_and_the_others_take_no_space(plant):
    episode = start(plant, load=0.8, filter_drop_kpa=46, sensor_health=0.95, vibration_mm_s=2.5)
    assert "lift the basket" in plant.context(episode, 400).text
    whole = plant.context(episode, 8000).text.lower()
    assert ("cavitation" in whole, "sensor drift" in whole) == (False, False)


def test_a_long_episode_is_told_briefly_and_newest_first(plant):
    episode = start(plant, load=0.65)
    for number in range(30):
        episode.check(f"gauge_{number}", number)
        episode.attempt(f"Restart unit-{number}", worked=False)
    tried = texts(plant.context(episode), "tried")
    assert tried.startswith("Failed here: Restart unit-29; Restart unit-28")
    assert ("and 22 earlier" in tried, "gauge_29=29" in tried) == (True, True)
    assert "Restart unit-29" in plant.context(episode, 300).text


@pytest.mark.parametrize("phase", ["diagnosing", "fixing"])
def test_a_small_budget_holds_the_failed_fix_the_cause_and_the_next_step(plant, phase):
    episode = start(plant, load=0.7)
    task = plant.task("t", episode=episode, intent="Restore the pressure")
    for number in range(10):
        task.set(f"guess {number}", "a worn part")
    episode.attempt(RECALIBRATE, worked=False)
    episode.check("filter_drop_kpa", 46)
    context = plant.context(task, 300, phase=phase)
    assert f"Failed here: {RECALIBRATE}" in texts(context, "tried")
    assert texts(context, "cause").startswith("clogged strainer")
    step = episode.diagnose().next_step
    assert texts(context, "next") == f"Clean the strainer. {step.reason}"


def test_it_says_how_a_check_was_made_and_what_to_avoid(plant):
    for _ in range(4):
        past = start(plant, load=0.66)
        past.attempt("Switch to the backup line", worked=False)
        for name in ("vibration_mm_s", "sensor_health", "filter_drop_kpa", "load"):
            past.check(name, None, how=f"Read {name} at the panel")
        past.resolve("sensor drift", action=RECALIBRATE)
    assert "at the panel" in texts(plant.context(start(plant), 800), "next")
    drifting = plant.context(start(plant, load=0.65, sensor_health=0.6), 800)
    assert "Avoid: Switch to the backup line" in texts(drifting, "avoid")
    assert "backup" not in texts(drifting, "cause", "next", "then")
