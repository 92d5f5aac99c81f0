import json
import math
import random
import re
from pathlib import Path

import pytest
from residue import MARKER, traces

from casegraph.core.terms import action_name
from casegraph.errors import InvalidInputError, NotFoundError
from casegraph.graph_model.curation import Curation
from casegraph.recall.setting import SceneSetting

_, *LINES = Path(__file__).with_name("action_pairs.txt").read_text("utf-8").splitlines()
PAIRS = [re.split(" ([=!]) ", line) for line in LINES]
RESTART, KICK = "Restart the pods", "Kick the pods"


def fixed_by(memory, *actions):
    for action in actions:
        memory.start("Checkout errors", scene="shop", conditions={"load": 1}, id=action).resolve(
            "leak", action=action
        )


def groups(memory):
    return {each.name: set(each.wordings) for each in memory.actions.list("shop")}


def test_different_actions_are_never_one():
    same = [(a, b) for a, sign, b in PAIRS if sign == "!" and action_name(a) == action_name(b)]
    assert same == []
    assert action_name("Close the A valve") != action_name("Close the valve")


def test_most_wordings_of_one_action_are_one():
    same = [action_name(a) == action_name(b) for a, sign, b in PAIRS if sign == "="]
    assert sum(same) >= 0.95 * len(same)


def test_any_text_has_a_name_whatever_its_case_and_spacing():
    chance = random.Random(0)
    vocabulary = "the a an of and , back up to not roll restarted - -9 's 1.5 / é 库 ! ( re-"
    words = vocabulary.split()
    for _ in range(3000):
        text = " ".join(chance.choices(words, k=chance.randrange(1, 6)))
        assert action_name(text) == action_name(f" {text.upper()} ") != ""


def test_a_merge_lasts_and_holds_for_later_wordings(place):
    memory = place.open()
    fixed_by(memory, RESTART, KICK)
    before = SceneSetting.of("shop", memory.parts.index.entries())
    merged = memory.actions.merge("shop", ["kicked pods"], RESTART)
    assert (merged.name, merged.worked, merged.causes) == (RESTART, 2, ("leak",))
    assert SceneSetting.of("shop", memory.parts.index.entries()) == before

    fixed_by(place.open(), "Kicked the pod")
    (cause,) = memory.diagnose("Checkout errors").causes
    assert [(each.action, each.times_worked) for each in cause.actions] == [(RESTART, 3)]
    assert memory.get(KICK).action == KICK


def test_a_split_undoes_a_merge_or_parts_a_variant(embedded):
    fixed_by(embedded, RESTART, "Reboot the pods", KICK, "Kicked the pods")
    embedded.actions.merge("shop", [KICK], RESTART)
    embedded.actions.split("shop", [RESTART])
    assert groups(embedded) == {
        "Reboot the pods": {RESTART, "Reboot the pods"},
        KICK: {KICK, "Kicked the pods"},
    }
    embedded.actions.split("shop", "reboot the pods")
    assert groups(embedded)[RESTART] == {RESTART}
    assert embedded.actions.suggest("shop") == []
    embedded.actions.merge("shop", ["Reboot the pods"], RESTART)
    assert groups(embedded)[RESTART] == {RESTART, "Reboot the pods"}


@pytest.mark.parametrize("seed", range(4))
def test_any_merges_and_splits_do_what_they_say_and_export_whole(new_place, seed):
    chance, memory = random.Random(seed), new_place("sqlite").open()
    wordings = [RESTART, "Restarted pods", "Pod restart", KICK, "Kicked pods", "Drain it", "Wait"]
    fixed_by(memory, *wordings)

    def together(wording):
        return next(group for group in groups(memory).values() if wording in group)

    for _ in range(25):
        one, other = chance.sample(wordings, 2)
        before = [group for group in groups(memory).values() if not group & {one, other}]
        if chance.random() < 0.5:
            expected = together(one) | together(other)
            memory.actions.merge("shop", [one], other)
            assert together(one) == expected
        else:
            fellows = together(one)
            memory.actions.split("shop", [one])
            assert {action_name(each) for each in together(one)} == {action_name(one)}
            assert together(one) == fellows == {one} or fellows - together(one) in (
                groups(memory).values()
            )
        assert all(group in groups(memory).values() for group in before)
    copy = new_place("sqlite").open()
    copy.import_cases(memory.export())
    assert groups(copy) == groups(memory)


def test_a_curator_can_name_an_action(embedded):
    fixed_by(embedded, "Restarted pods", KICK, "Other")
    embedded.actions.merge("shop", ["Restarted pods", KICK], "Cycle checkout")
    embedded.erase(episode="Other")
    assert groups(embedded) == {"Cycle checkout": {"Restarted pods", KICK}}
    assert embedded.costs.set("shop", {"cycle checkout": 2}) == {"Cycle checkout": 2}


def test_typos_and_word_order_are_suggested_but_no_other_action(new_place):
    memory = new_place("sqlite").open(embedder="none")
    fixed_by(memory, "Replace the diaphragm", "Replaced diaphragm", "Replace the diaphram")
    fixed_by(memory, "Clean the diaphragm", "Restart db-1", "Restart db-2")
    (merge,) = memory.actions.suggest("shop")
    assert (merge.into, merge.wordings) == ("Replace the diaphragm", ("Replace the diaphram",))


def test_a_failed_precedent_follows_merges_and_splits(embedded):
    for wording in (RESTART, "Rebooted the pods", KICK):
        episode = embedded.start("Checkout errors", scene="shop")
        episode.attempt(wording, worked=False)
        episode.resolve("leak")

    def failures():
        (scene,) = embedded.parts.index.view("shop").scenes
        return len(scene.failures_of(RESTART, "", embedded.curation().action_names("shop")))

    assert failures() == 2
    embedded.actions.merge("shop", [KICK], RESTART)
    assert failures() == 3
    embedded.actions.split("shop", ["Rebooted the pods"])
    assert failures() == 2


def test_costs_are_stored_replaced_removed_and_exported(place, new_place):
    memory = place.open()
    fixed_by(memory, RESTART, KICK)
    memory.costs.set("shop", {"LOAD": 5, "pod restart": 20, KICK: 1})
    memory.costs.set("shop", {"Restarted the pods": math.inf, KICK: None})
    assert place.open().costs.get("shop") == {"load": 5, RESTART: math.inf}

    copy = new_place("sqlite").open()
    copy.import_cases(json.loads(json.dumps(list(memory.export()), allow_nan=False)))
    assert copy.costs.get() == {"load": 5, RESTART: math.inf}


def test_bad_curation_is_refused_and_changes_nothing(embedded):
    fixed_by(embedded, RESTART)
    for cost in (-1, math.nan, "dear", [1]):
        with pytest.raises(InvalidInputError, match="load"):
            embedded.costs.set("shop", {"load": cost})
    with pytest.raises(NotFoundError, match="Did you mean 'load'"):
        embedded.costs.set("shop", {RESTART: 1, "laod": 1})
    with pytest.raises(NotFoundError, match=RESTART):
        embedded.actions.merge("shop", ["Restart the pumps"], RESTART)
    with pytest.raises(InvalidInputError, match="into"):
        embedded.actions.merge("shop", [RESTART], " ")
    with pytest.raises(InvalidInputError, match="wordings"):
        embedded.actions.split("shop", [])
    assert embedded.curation() == Curation()


def test_an_action_s_curation_goes_with_its_last_episode(place):
    memory = place.open()
    fixed_by(memory, RESTART, KICK)
    episode = memory.start("Checkout errors", scene="shop", id="secret")
    episode.attempt(f"Page {MARKER}", worked=False)
    episode.attempt(f"Paged {MARKER}", worked=False)
    episode.resolve("leak", action=f"Call {MARKER}")
    memory.actions.merge("shop", [RESTART, KICK], f"Call {MARKER}")
    memory.actions.split("shop", [f"Paged {MARKER}"])
    memory.costs.set("shop", {f"Page {MARKER}": 3, f"Call {MARKER}": 9})
    exported = list(memory.export())

    memory.erase(episode="secret")
    assert traces(place) == []
    assert groups(memory) == {RESTART: {RESTART, KICK}}
    assert list(memory.costs.get("shop").values()) == [9]
    memory.import_cases(exported)
    assert traces(place) == []


def test_a_merge_outlasts_the_erasure_of_one_wording(embedded):
    fixed_by(embedded, RESTART, KICK, "Kicked pods")
    embedded.actions.merge("shop", [KICK], RESTART)
    embedded.erase(episode=KICK)
    assert groups(embedded) == {RESTART: {RESTART, "Kicked pods"}}
    assert KICK not in embedded.curation().model_dump_json()
