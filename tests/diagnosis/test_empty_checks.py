import pytest

from casegraph.api import compact
from casegraph.api.cli.diagnosis_views import show_diagnosis
from casegraph.api.cli.episode_views import show_episode
from casegraph.api.tools.session import Session
from casegraph.api.tools.table import TOOLS
from casegraph.api.trajectory_page import to_html
from casegraph.errors import InvalidInputError

TEXT = "pump pressure low"


@pytest.fixture
def plant(embedded):
    """Synthetic: a worn seal leaks and drips, cavitation does neither, and nothing ever smells."""
    for number in range(24):
        is_seal = number % 2 == 0
        episode = embedded.start(TEXT, id=f"p{number}")
        episode.check("smell", None)
        episode.check("leak", "wet" if is_seal else None)
        episode.check("drips", 5 + number / 10 if is_seal else None)
        episode.resolve("seal" if is_seal else "cavitation")
    return embedded


def call(memory, tool, **arguments):
    return TOOLS[tool].call(Session(memory), arguments)


def chances(diagnosis):
    return {each.cause: pytest.approx(each.probability) for each in diagnosis.causes}


@pytest.mark.parametrize("nothing", [None, float("nan"), "", "  ", [], (), " Nothing  Found "])
def test_every_way_to_find_nothing_is_an_empty_check(embedded, nothing):
    episode = embedded.start(TEXT)
    episode.check("api_token", nothing)
    assert episode.get().empty_checks == ("api_token",)
    assert episode.get().decisions[-1].conditions == {}


def test_zero_false_and_the_words_outside_a_check_are_values(embedded):
    episode = embedded.start(TEXT, conditions={"a": "nothing found"})
    episode.decide("look", conditions={"b": "nothing found"})
    episode.check("c", 0)
    episode.check("d", False)
    assert list(episode.get().decisions[-1].conditions) == ["a", "b", "c", "d"]
    assert episode.get().empty_checks == ()


@pytest.mark.parametrize("name", ["", "  ", "x" * 201])
def test_a_check_of_a_bad_name_is_refused(embedded, name):
    with pytest.raises(InvalidInputError, match=r"^condition: "):
        embedded.start(TEXT).check(name, None)


@pytest.mark.parametrize("name", ["leak", "Drips"])
def test_every_way_to_ask_gives_one_answer(plant, name):
    found = plant.diagnose(TEXT, empty=[name])
    assert found.causes[0].cause == "cavitation"
    words = {name: "nothing found"}
    assert chances(plant.diagnose(TEXT, conditions=words)) == chances(found)
    expected = compact.diagnosis(found)
    assert "warnings" not in expected
    assert call(plant, "diagnose", text=TEXT, conditions=words) == expected
    for _retry in range(2):
        started = call(plant, "start", text=TEXT, conditions=words, id="new")
        assert started["diagnosis"]["causes"] == expected["causes"]
    assert len(plant.get("new").decisions) == 2
    stepped = call(plant, "record_step", episode_id="new", text="again", conditions=words)
    assert "warnings" not in stepped["diagnosis"]


def test_a_scene_that_holds_the_words_matches_them_as_a_value(embedded):
    values = {"seal": "wet", "cavitation": "nothing found", "wear": "oily"}
    embedded.import_cases(
        {"id": f"{cause}{n}", "text": TEXT, "cause": cause, "conditions": {"leak": value}}
        for cause, value in values.items()
        for n in range(8)
    )
    found = embedded.diagnose(TEXT, conditions={"Leak": "Nothing found"})
    assert found.causes[0].cause == "cavitation"
    assert found.causes[0].probability > 0.6
    assert chances(embedded.diagnose(TEXT, empty=["leak"])) == chances(found)


def test_only_an_unknown_empty_check_is_warned_of(plant):
    episode = plant.start(TEXT)
    episode.check("laek", None)
    assert episode.diagnose().warnings == plant.diagnose(TEXT, conditions={"laek": "wet"}).warnings
    assert len(episode.diagnose().warnings) == 1
    assert plant.diagnose(TEXT, empty=["Smell"]).warnings == ()


def test_an_empty_check_is_seen_afterwards(plant, capsys):
    episode = plant.start(TEXT)
    episode.check("leak", None)
    assert call(plant, "get", episode_id=episode.id)["conditions"] == {"leak": "nothing found"}
    texts = {item.kind: item.text for item in plant.context(episode).items}
    assert "leak: nothing found" in texts["incident"]
    assert ": nothing found" in texts["precedent"]
    assert "leak: nothing found" in to_html(episode.get())
    show_episode(episode.get())
    assert "leak: nothing found" in capsys.readouterr().out


def test_a_range_with_no_bounds_is_any_number(plant, capsys):
    found = plant.diagnose(TEXT, costs={"leak": 100})
    show_diagnosis(found)
    assert "any number -> seal" in capsys.readouterr().out
    check = compact.diagnosis(found)["next_checks"][0]
    assert {"if": "any number", "then": "seal"} in check["results"]


def test_an_investigation_may_open_with_only_an_empty_check(plant):
    started = call(plant, "start", conditions={"leak": "nothing found"})
    assert plant.get(started["episode_id"]).empty_checks == ("leak",)
    assert started["diagnosis"]["causes"][0]["cause"] == "cavitation"
