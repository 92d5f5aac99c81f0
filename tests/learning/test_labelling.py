import random

import numpy as np
import pytest
from typer.testing import CliRunner

from casegraph import Memory
from casegraph.api.cli import app
from casegraph.api.plant_history import plant_history
from casegraph.errors import InvalidInputError, NotFoundError
from casegraph.learning.choosing import choose

NOTES = {
    "dead battery": "battery holds no charge and drains overnight",
    "cracked screen": "screen is cracked after a fall from the desk",
    "stuck key": "keyboard space bar sticks after spilled coffee",
}


def hidden(memory, copies=6):
    causes = {f"{cause}-{n}": cause for cause in NOTES for n in range(copies)}
    memory.import_cases({"id": id, "text": f"{NOTES[causes[id]]} {id[-1]}"} for id in causes)
    return causes


def test_the_first_asked_stand_for_different_groups_which_are_confirmed_together(memory):
    causes = hidden(memory)
    asked = memory.to_confirm(limit=3)
    assert {causes[each.id] for each in asked} == set(NOTES)
    assert not any(each.suggested for each in asked)
    for each in asked:
        ids = [each.id, *(other.id for other in each.look_alikes)]
        assert {causes[id] for id in ids} == {causes[each.id]}
        assert memory.confirm(ids, causes[each.id]) == 6
    assert memory.to_confirm() == []
    assert memory.diagnose("The battery drains").causes[0].cause == "dead battery"


def test_what_is_already_known_is_asked_last_and_gets_a_suggestion(embedded):
    causes = hidden(embedded)
    embedded.confirm(["dead battery-0"], "dead battery")
    embedded.confirm(["stuck key-0"], "stuck key")
    for id in causes:
        if causes[id] == "cracked screen":
            embedded.episode(id).propose("loose cable")
    first, *known = embedded.to_confirm(limit=3)
    assert (causes[first.id], first.proposed) == ("cracked screen", "loose cable")
    assert [each.suggested[0].cause for each in known] == [causes[each.id] for each in known]
    assert first.id not in [each.id for each in embedded.to_confirm(limit=3, skip=[first.id])]


def test_conditions_decide_where_every_alarm_is_the_same(embedded):
    draw = random.Random(0)
    causes = {f"e{n}": n % 4 for n in range(60)}
    embedded.import_cases(
        {
            "id": id,
            "text": "Alarm",
            "conditions": {f"g{g}": draw.gauss(8 * (g == cause), 1) for g in range(4)},
        }
        for id, cause in causes.items()
    )
    assert {causes[each.id] for each in embedded.to_confirm(limit=4)} == {0, 1, 2, 3}


def test_a_wrong_id_confirms_none_and_a_confirmed_cause_is_kept(embedded):
    hidden(embedded)
    with pytest.raises(NotFoundError):
        embedded.confirm(["stuck key-0", "nowhere"], "stuck key")
    assert embedded.get("stuck key-0").cause is None
    embedded.confirm("stuck key-0", "stuck key")
    assert embedded.confirm(["stuck key-0", "stuck key-1"], "spill") == 1
    assert embedded.get("stuck key-0").cause == "stuck key"
    with pytest.raises(InvalidInputError, match="limit"):
        embedded.to_confirm(limit=0)


@pytest.mark.parametrize("seed", range(10))
def test_no_episode_is_offered_twice(seed):
    draw = np.random.default_rng(seed)
    rows = draw.normal(size=(30, 3)).astype(np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    choices = choose(rows @ rows.T, list(draw.choice(["a", "b"], seed)), most=30)
    offered = [at for each in choices for at in (each.chosen, *each.look_alikes)]
    assert sorted(offered) == list(range(30 - seed))


def test_the_printed_command_confirms_a_group(tmp_path):
    with Memory(tmp_path, embedder="none") as memory:
        memory.import_cases(case | {"cause": None} for case in plant_history(20))

    def run(*arguments):
        given = ["--home", str(tmp_path), *arguments]
        result = CliRunner().invoke(app, given, env={"CASEGRAPH_EMBEDDER": "none"})
        assert result.exit_code == 0, result.output
        return result.output

    (command,) = [line for line in run("to-confirm", "--limit", "1").splitlines() if "--" in line]
    _, *arguments = command.replace("CAUSE", "drift").split()
    assert run(*arguments).startswith("Confirmed")
    assert "drift" in run("to-confirm")


def test_a_duplicate_that_was_merged_away_is_not_asked_for(embedded):
    kept, duplicate = (embedded.start("Pump pressure low", id=id) for id in "ab")
    kept.merge(duplicate.id)
    assert [(each.id, each.look_alikes) for each in embedded.to_confirm()] == [("a", ())]


def test_postmortems_without_symptoms_are_not_alike_for_that(embedded, tmp_path):
    folder = tmp_path / "postmortems"
    folder.mkdir()
    for cause in NOTES:
        (folder / f"{cause}.md").write_text(f"## Root cause\n\nA {cause}.\n")
    embedded.import_cases(folder)
    asked = embedded.to_confirm()
    assert len({each.text for each in asked}) == 1
    assert [each.look_alikes for each in asked] == [()] * len(NOTES)
