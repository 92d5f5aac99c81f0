"""A step counts the same however it was recorded, and a mention of a cause is no finding."""

import pytest

from casegraph.graph_model.progress import progress_of

TEXT = "Checkout 5xx rate is high"
RESTART = "Restart the pods"
LEAK, DEPLOY, CERTIFICATE = "memory leak", "bad deploy", "expired certificate"
SIGN_AND_FIX = {
    LEAK: ("mem", RESTART),
    DEPLOY: ("new_errs", "Roll back the release"),
    "db pool exhausted": ("db_pool", "Increase the pool size"),
    CERTIFICATE: ("tls_errs", "Renew the certificate"),
}
NO_STATEMENTS = [
    "Certificate expiry is fine",
    "The certificate expires in 300 days",
    "The certificate expires on 2028-03-01",
    "certificate: expires in 300 days",
    "certificate expiry: 2028-03-01",
    "0 expired certificates",
    "expired certificates: 0 found",
    "memory leak alert did not fire",
    "Memory leak eliminated",
    "Memory leak detector is quiet",
    "db pool is far from exhausted",
    "db pool at 20%, nowhere near exhausted",
    "Last week it was a memory leak",
    "db pool was exhausted yesterday but is fine now",
    "db pool was exhausted but is fine now",
    "Memory leak, I reckon",
    "Memory leak is the culprit",
]


@pytest.fixture
def shop(embedded):
    for number in range(6):
        for cause, (sign, fix) in SIGN_AND_FIX.items():
            episode = start(embedded)
            for name, _ in SIGN_AND_FIX.values():
                episode.check(name, (0.85 if name == sign else 0.3) + number / 100)
            episode.decide(f"Found {cause}", decision_type="observation")
            episode.attempt(fix, worked=True)
            episode.resolve(cause)
    embedded.refit("shop")
    return embedded


def start(memory, **conditions):
    return memory.start(TEXT, scene="shop", conditions=conditions)


def chances(diagnosis):
    return {each.cause: each.probability for each in diagnosis.causes}


def told(context, kind):
    return [item.text for item in context.items if item.kind == kind]


def test_a_mention_raises_no_cause_by_its_name_or_by_the_history_of_its_words(shop):
    def best(note):
        return shop.diagnose(TEXT, scene="shop", findings=[note]).causes[0].probability

    assert [note for note in NO_STATEMENTS if best(note) > 0.5] == []
    assert best("The certificate has expired") > 0.9


def test_the_outcome_of_a_look_is_a_check_and_that_of_a_fix_is_not(shop):
    short, long, fixed = start(shop), start(shop), start(shop)
    short.check("new_errs", 0.9)
    long.decide("Check new_errs").observe("NEW_ERRS", 0.9)
    fixed.decide(RESTART).observe("new_errs", 0.9)
    assert chances(long.diagnose()) == pytest.approx(chances(short.diagnose()))
    assert long.diagnose().next_step.name == "Roll back the release"
    assert chances(fixed.diagnose())[DEPLOY] < 0.5


def test_a_failure_in_words_counts_as_a_failed_attempt(shop):
    short = start(shop, mem=0.9)
    short.attempt(RESTART, worked=False)
    ways = [
        lambda episode: episode.decide(RESTART).observe("result", "failed"),
        lambda episode: episode.decide("Restarting the pods did not help"),
        lambda episode: episode.decide("Restarted the pods, no change"),
        lambda episode: episode.decide("Tried restarting the pods but it didn't work."),
    ]
    for record in ways:
        episode = start(shop, mem=0.9)
        record(episode)
        assert chances(episode.diagnose()) == pytest.approx(chances(short.diagnose()), abs=0.02)
        assert episode.diagnose().next_step.name != RESTART


def test_a_plan_or_a_failed_look_is_no_failed_attempt(shop):
    episode = start(shop, mem=0.9)
    episode.decide("Restart the pods if no change")
    episode.decide("Maybe restarting the pods did not help")
    episode.decide("Check the dashboard").observe("result", "failed")
    assert progress_of(episode.get()).failed == ()


def test_the_context_of_a_task_counts_its_steps_before_it_ends(shop):
    task = shop.task("look", episode=start(shop), intent="Find out")
    task.step("The certificate has expired")
    assert told(shop.context(task), "next")[0].startswith("Renew the certificate")
    task.step("Renewed the certificate, no change")
    assert not told(shop.context(task), "next")[0].startswith("Renew the certificate")


def test_a_fix_that_the_opening_gave_grounds_for_is_not_called_blind(shop):
    assert start(shop, mem=0.9).attempt(RESTART, worked=False) == []


def test_a_context_warns_of_a_failure_that_is_not_understood(shop):
    episode = start(shop, mem=0.9)
    episode.attempt("Wiggle the cable", worked=False)
    (warning,) = told(shop.context(episode), "warning")
    assert "Wiggle the cable" in warning
