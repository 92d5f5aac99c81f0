import random

import pytest

from casegraph.api import compact
from casegraph.api.plant_history import plant_history
from casegraph.diagnosis.subject import same_subject
from casegraph.learning.models import Models

FAULTS = {
    "pool exhausted": ("5xx rate is high, database connections time out", "Raise the pool size"),
    "memory leak": ("pods restart after the heap grows all night", "Roll back the release"),
    "expired certificate": ("clients fail their TLS handshake", "Renew the certificate"),
}
QUESTION = "cart 5xx rate is high, database connections time out"


def faults_of(scene, region="eu"):
    return [
        {
            "id": f"{scene}-{cause[:4]}-{number}",
            "scene": scene,
            "text": f"{scene} {text}",
            "conditions": {"service": scene, "region": region, "replicas": 3 + number},
            "cause": cause,
            "action": fix,
        }
        for cause, (text, fix) in FAULTS.items()
        for number in range(2)
    ]


def others_of(scene, count):
    return [
        {"id": f"{scene}-{n}", "scene": scene, "text": f"basket lost item {n}", "cause": "cookie"}
        for n in range(count)
    ]


def borrowed(diagnosis):
    return sum(cause.probability for cause in diagnosis.causes if cause.borrowed_from)


def test_a_fault_known_in_one_scene_gets_its_cause_precedents_and_fix_in_a_new_one(memory):
    memory.import_cases(faults_of("checkout"))
    asked = memory.diagnose(QUESTION, scene="cart", conditions={"service": "cart"})
    started = memory.start(QUESTION, scene="cart", conditions={"service": "cart"}).diagnose()
    for found in (asked, started):
        best = found.causes[0]
        assert (found.scene, found.abstained, found.calibrated) == ("cart", False, False)
        assert (best.cause, best.borrowed_from) == ("pool exhausted", "checkout")
        assert set(best.precedents) == {"checkout-pool-0", "checkout-pool-1"}
        assert best.actions[0].action == "Raise the pool size"
        assert found.unseen + borrowed(found) == pytest.approx(1)


def test_an_unrelated_scene_lends_nothing_though_its_conditions_fit(embedded):
    embedded.import_cases(faults_of("checkout"))
    found = embedded.diagnose("gearbox oil foaming", scene="mill", conditions={"region": "eu"})
    assert (found.causes, found.abstained, found.unseen) == ((), True, 1)


@pytest.mark.parametrize("text", ["Database server temperature high", "CPU temperature high"])
def test_the_same_symptom_of_another_thing_gets_no_borrowed_fix(embedded, text):
    embedded.import_cases(plant_history(50))
    found = embedded.diagnose(text, scene="shop")
    assert (found.abstained, found.next_step.kind) == (True, "escalate")


def test_a_word_that_only_says_where_does_not_lower_what_is_lent(embedded):
    embedded.import_cases(plant_history(50))
    text = "Outlet temperature high"
    plain = embedded.diagnose(text, scene="annex")
    named = embedded.diagnose(f"Annex: {text}", scene="annex")
    assert plain.next_step.name == named.next_step.name == "Flush the heat exchanger"


@pytest.mark.parametrize(
    "text",
    [
        "Kafka consumers lagging for cart",
        "Kafka consumer lag high for topic orders, group basket-workers",
        "Kafka consumer lag high since this morning, please investigate",
    ],
)
def test_other_forms_of_words_and_added_details_change_no_subject(text):
    precedents = ["Kafka consumer lag high for checkout"] * 6
    assert same_subject(text, ["cart"], precedents, "checkout") == 1


@pytest.mark.parametrize(
    ("lender", "precedent", "text"),
    [
        ("disk", "Disk usage above threshold", "CPU usage above threshold"),
        ("boiler", "Boiler outlet temperature high", "GPU outlet temperature high"),
        ("web", "p99 latency above threshold", "Disk latency above threshold"),
        ("web", "5xx rate above threshold", "Swap rate above threshold"),
    ],
)
def test_a_subject_that_is_the_lenders_name_or_a_code_still_counts(
    embedded, lender, precedent, text
):
    alert = {"text": precedent, "cause": "their fault", "action": "Their fix"}
    alerts = [alert | {"id": f"alert-{number}"} for number in range(6)]
    embedded.import_cases(alerts, scene=lender)
    found = embedded.diagnose(text, scene="cart")
    assert (found.abstained, found.next_step.kind) == (True, "escalate")


def test_an_alert_that_names_its_topic_and_group_still_gets_a_borrowed_fix(embedded):
    alert = {"text": "Kafka consumer lag high for checkout", "cause": "stuck", "action": "Restart"}
    alerts = [alert | {"id": f"lag-{number}"} for number in range(6)]
    embedded.import_cases([*alerts, *faults_of("checkout")], scene="checkout")
    text = "Kafka consumer lag high for topic orders, group basket-workers"
    found = embedded.diagnose(text, scene="cart")
    assert (found.abstained, found.next_step.name) == (False, "Restart")


def test_one_episode_elsewhere_is_no_guide_to_an_unfamiliar_incident(embedded):
    case = {"text": "Checkout is slow", "cause": "bad deploy", "action": "Roll back"}
    embedded.import_cases([case], scene="shop")
    unfamiliar = embedded.diagnose("Checkout valve is stuck", scene="factory")
    assert unfamiliar.next_step.kind == "escalate"
    assert embedded.diagnose("Cart is slow", scene="cart").next_step.name == "Roll back"


def test_a_strange_word_never_makes_the_subject_more_alike():
    draw = random.Random(0)
    words = ["pump", "valve", "seal", "motor", "belt", "fan", "gear", "pipe"]
    for _ in range(200):
        precedents = [" ".join(draw.sample(words, 3)) for _ in range(draw.randint(1, 6))]
        text = " ".join(draw.sample(words, 3))
        alike = same_subject(text, [], precedents, "shop")
        assert 0 <= same_subject(f"{text} database", [], precedents, "shop") <= alike <= 1
        assert same_subject(f"{text} database", ["Database"], precedents, "shop") == alike
        assert same_subject(precedents[0], [], precedents, "shop") == 1


def test_borrowing_fades_as_the_scene_learns(embedded):
    embedded.import_cases(faults_of("checkout"))
    shares = []
    for count in (3, 35, 50):
        embedded.import_cases(others_of("cart", count))
        found = embedded.diagnose(QUESTION, scene="cart")
        assert found.unseen + sum(each.probability for each in found.causes) == pytest.approx(1)
        shares.append(borrowed(found))
    assert shares[0] > 0.5 > shares[1] > shares[2] == 0


def test_a_scene_that_knows_the_fault_itself_cites_its_own_episodes(embedded):
    embedded.import_cases(faults_of("checkout") + faults_of("cart"))
    best = embedded.diagnose(QUESTION, scene="cart").causes[0]
    assert (best.cause, best.borrowed_from) == ("pool exhausted", None)


def test_only_what_is_confirmed_is_lent(embedded):
    embedded.import_cases(others_of("checkout", 3))
    embedded.start(QUESTION, scene="checkout").propose("pool exhausted")
    assert embedded.diagnose(QUESTION, scene="cart").causes == ()


def test_where_holds_for_what_is_borrowed(embedded):
    embedded.import_cases(faults_of("checkout") + faults_of("search", "us") + others_of("web", 2))
    found = embedded.diagnose(QUESTION, scene="cart", where={"region": "us"})
    assert {cause.borrowed_from for cause in found.causes} == {"search"}
    assert embedded.diagnose(QUESTION, scene="cart", where={"region": "asia"}).causes == ()


def test_a_misspelled_scene_is_still_pointed_out(embedded):
    embedded.import_cases(faults_of("checkout"))
    found = embedded.diagnose(QUESTION, scene="chekout")
    assert found.causes[0].borrowed_from == "checkout"
    assert "'checkout'" in found.warnings[0]


def test_the_one_lender_among_many_scenes_is_found_without_its_model(embedded, monkeypatch):
    for number in range(30):
        embedded.import_cases(others_of(f"a{number}", 8))
    embedded.import_cases(faults_of("checkout"))
    monkeypatch.delattr(Models, "diagnosis")
    assert embedded.diagnose(QUESTION, scene="cart").causes[0].borrowed_from == "checkout"


def test_replies_and_contexts_name_the_lender(embedded):
    embedded.import_cases(faults_of("checkout"))
    episode = embedded.start(QUESTION, scene="cart")
    assert compact.diagnosis(episode.diagnose())["causes"][0]["borrowed_from"] == "checkout"
    assert "borrowed from the scene checkout" in embedded.context(episode).text


def test_the_command_line_names_the_lender_and_no_other_tenant_borrows(new_place):
    place = new_place("sqlite", embedder="none")
    with place.open() as memory:
        memory.import_cases(faults_of("checkout"))
    assert "borrowed" in place.run("diagnose", QUESTION, "--scene", "cart").stdout
    with place.open(tenant="other") as other:
        assert other.diagnose(QUESTION, scene="cart").causes == ()
