import random
from pathlib import Path

import pytest

from casegraph.api.plant_history import plant_history
from casegraph.diagnosis.findings_by_name import cause_names
from casegraph.graph_model.findings import MOST_CHARACTERS, MOST_FINDINGS
from casegraph.graph_model.progress import progress_of
from casegraph.learning.model.claims import claims_in

TEXT = "Pump P-3 discharge pressure low"
LIKE_DRIFT = {"load": 0.65, "sensor_health": 0.6}
DRIFT, STRAINER = "sensor drift", "clogged strainer"
CLOGGED = "the strainer was found clogged"

_SAMPLE = (Path(__file__).parents[1] / "samples" / "findings.txt").read_text("utf-8")
_CAUSES, *LABELLED = (line for line in _SAMPLE.splitlines() if not line.startswith("#"))


@pytest.fixture
def plant(embedded):
    embedded.import_cases(plant_history(30))
    return embedded


def start(memory):
    return memory.start(TEXT, scene="cooling", conditions=LIKE_DRIFT)


def chances(diagnosis):
    return {each.cause: each.probability for each in diagnosis.causes}


def given(memory, *findings):
    return chances(memory.diagnose(TEXT, scene="cooling", conditions=LIKE_DRIFT, findings=findings))


def leader(episode):
    return episode.diagnose().causes[0].cause


def source(summary, **more):
    return [{"source_type": "log", "source_id": "round", "summary": summary, **more}]


def teach(memory, rounds=4, **findings_by_cause):
    """Incidents that open alike, and that only their findings tell apart."""
    for number in range(rounds):
        for cause, finding in findings_by_cause.items():
            episode = memory.start("It stopped", scene="line", id=f"{cause}-{number}")
            episode.decide(finding, decision_type="observation")
            episode.resolve(cause)


def on_the_line(memory, *findings):
    return chances(memory.diagnose("It stopped", scene="line", findings=findings))


def test_notes_state_and_deny_the_causes_that_they_are_labelled_with():
    names = cause_names(tuple(_CAUSES.split("|")), (), ())
    read, labelled = {}, {}
    for line in LABELLED:
        labels, note = line.split("|")
        labelled[note] = set(filter(None, labels.split(",")))
        verdicts = (each for claim in claims_in(note) for each in names.judged_by(claim).items())
        read[note] = {("+" if strength > 0 else "-") + cause for cause, strength in verdicts}
    assert read == labelled


def test_a_finding_overturns_a_sure_diagnosis_and_is_given_as_the_reason(memory):
    memory.import_cases(plant_history(30))
    episode = start(memory)
    assert chances(episode.diagnose())[DRIFT] > 0.8
    episode.decide(CLOGGED)
    first = episode.diagnose().causes[0]
    assert first.cause == STRAINER
    assert (first.supporting[0].kind, first.supporting[0].value) == ("finding", CLOGGED)


def test_a_finding_counts_however_it_was_recorded(plant):
    def in_a_task(episode):
        task = plant.task("look", episode=episode, intent="Sensor drift")
        task.step(CLOGGED)
        task.move("aborted")

    ways = [
        lambda episode: episode.decide("Walk the line", evidence=source(CLOGGED)),
        lambda episode: episode.check("strainer", "clogged"),
        lambda episode: episode.check("strainer_clogged", True),
        lambda episode: episode.decide("Look around").observe("strainer", "blocked"),
        lambda episode: episode.decide("Inspect the strainer").observe("result", "clogged"),
        lambda episode: episode.rule_out("cavitation", reason=CLOGGED),
        lambda episode: episode.attempt(f"Bled the line; {CLOGGED}", worked=False),
        in_a_task,
    ]
    leaders = []
    for record in ways:
        episode = start(plant)
        record(episode)
        leaders.append(leader(episode))
    assert leaders == [STRAINER] * len(ways)
    opened = plant.start(TEXT, scene="cooling", conditions=LIKE_DRIFT, evidence=source(CLOGGED))
    assert leader(opened) == STRAINER


def test_views_failed_sources_and_retracted_steps_are_no_findings(plant):
    episode = start(plant)
    episode.propose(STRAINER, detail=CLOGGED)
    episode.decide(STRAINER, decision_type="hypothesis")
    episode.decide("Ask the round", evidence=source(CLOGGED, status="failed"))
    episode.decide("Search the manual", evidence=source(CLOGGED, source_type="runbook"))
    episode.check("load", 0.65, how="clogged strainer gauge")
    episode.attempt("Clogged strainer procedure", worked=False)
    episode.rule_out("cavitation")
    episode.retract(episode.decide(CLOGGED).id)
    assert progress_of(episode.get()).findings == ()


def test_a_denial_lowers_its_cause(plant):
    before = given(plant)
    for note in ("the strainer is clean", "not clogged"):
        assert given(plant, note)[STRAINER] < before[STRAINER] / 2
    for note in ("no sensor drift", "The transmitter matches the reference gauge"):
        assert given(plant, note)[DRIFT] < 0.5


def test_plans_guesses_and_chatter_leave_the_belief_where_it_was(plant):
    notes = [
        "Check whether the strainer is clogged",
        "I suspect cavitation",
        "Recalibrate the transmitter",
        "Is the pump noisy and running hot?",
        "Maria is on the night shift",
        TEXT,
        "",
    ]
    assert given(plant, *notes) == pytest.approx(given(plant))


def test_a_finding_counts_once_however_often_it_is_said(plant):
    once = given(plant, CLOGGED)
    assert given(plant, CLOGGED, "Strainer blocked.", CLOGGED) == pytest.approx(once)
    noise = given(plant, "grinding noise")
    assert noise["worn bearing"] > given(plant)["worn bearing"]
    assert given(plant, "grinding noise", "Grinding noise!") == pytest.approx(noise)


def test_a_later_look_overrules_an_earlier_but_a_repair_does_not(plant):
    assert given(plant, CLOGGED, "the strainer is clean")[STRAINER] < given(plant)[STRAINER]
    assert given(plant, CLOGGED, "the strainer is clean now")[STRAINER] > 0.5


def test_a_fix_that_keeps_failing_wears_a_finding_down(plant):
    episode = start(plant)
    episode.decide(CLOGGED)
    beliefs = []
    for _ in range(3):
        beliefs.append(chances(episode.diagnose())[STRAINER])
        episode.attempt("Clean the strainer", worked=False)
    assert beliefs[0] > beliefs[1] > beliefs[2]


def test_a_scene_that_only_borrows_reads_findings_too(plant):
    found = plant.diagnose(TEXT, scene="new", conditions=LIKE_DRIFT, findings=["It is cavitating"])
    assert (found.causes[0].cause, found.causes[0].borrowed_from) == ("cavitation", "cooling")


def test_a_learned_sign_that_is_denied_counts_against_its_cause(embedded):
    teach(embedded, f17="gravel noise", f23="smell of ozone")
    assert on_the_line(embedded, "no gravel noise")["f17"] < 0.4


def test_an_alias_names_its_cause(plant):
    start(plant).resolve("basket blockage")
    plant.causes.merge("cooling", ["basket blockage"], into=STRAINER)
    assert given(plant, "the basket is blocked")[STRAINER] > 0.5


def test_a_result_that_the_model_reads_is_not_read_again_as_words(embedded):
    for number in range(12):
        state, cause = [("clogged", STRAINER), ("clean", DRIFT)][number % 2]
        embedded.start(TEXT, conditions={"strainer": state}).resolve(cause)
    episode = embedded.start(TEXT)
    episode.check("strainer", "clogged")
    assert {clue.kind for clue in episode.diagnose().causes[0].supporting} == {"condition"}


@pytest.mark.parametrize(
    ("first", "second", "asked"),
    [
        ("white powder on the terminals", "smell of ozone", "There is powder on the terminals"),
        ("端子上有白色粉末", "闻到臭氧气味", "发现白色粉末"),
    ],
)
def test_the_findings_of_confirmed_episodes_teach(embedded, first, second, asked):
    teach(embedded, f17=first, f23=second)
    assert on_the_line(embedded, asked)["f17"] > 0.7


def test_a_detail_teaches(embedded):
    teach(embedded, f17="Walk the line", f23="Walk the line")
    before = on_the_line(embedded, "white powder on the terminals")["f17"]
    embedded.episode("f17-0").resolve("f17", detail="white powder on the terminals")
    assert on_the_line(embedded, "white powder on the terminals")["f17"] > before + 0.1


def test_findings_that_nobody_confirmed_teach_nothing(embedded):
    teach(embedded, f17="Walk the line", f23="Walk the line")
    for number in range(4):
        embedded.episode(f"f17-{number}").decide("white powder on the terminals")
    embedded.refit("line")
    assert on_the_line(embedded, "white powder") == pytest.approx(on_the_line(embedded))


def test_only_the_latest_findings_of_a_huge_episode_are_read(plant):
    episode = start(plant)
    for _ in range(3):
        evidence = [
            each for n in range(60) for each in source(f"{random.Random(n).random()} " * 99)
        ]
        episode.decide("Walk the line", evidence=evidence)
    episode.decide(CLOGGED)
    findings = progress_of(episode.get()).findings
    assert findings[-1] == CLOGGED
    assert len(findings) <= MOST_FINDINGS
    assert sum(map(len, findings[1:])) <= MOST_CHARACTERS


def test_any_text_leaves_a_probability_distribution(plant):
    draw = random.Random(0)
    pieces = [*" ".join(LABELLED).split(), *":,.?()\n-", "\x00", "没有", "🙂"]
    for _ in range(40):
        notes = [" ".join(draw.choices(pieces, k=draw.randrange(12))) for _ in range(3)]
        found = given(plant, *notes)
        assert all(0 <= chance <= 1 for chance in found.values())
        assert 0 < sum(found.values()) <= 1 + 1e-9
