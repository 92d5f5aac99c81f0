import json

import pytest
from fastapi.testclient import TestClient
from serving import bearer, ok, token_for
from support import investigate, write_lines

from casegraph.api.http.app import create_app
from casegraph.errors import InvalidInputError


def test_the_newer_wins_and_merging_twice_changes_nothing(memory, embedded, tmp_path):
    there = embedded
    for id in ("same", "newer-there", "newer-here", "confirmed-here"):
        investigate(there, id, cause=None, owner="ann", time="2020-01-01")
    there.start("not hers", owner="bob")
    there.facts.add("ann", "editor", "vi", owner="ann", kind="preference")
    there.facts.add("bob", "editor", "ed", owner="bob")
    first = memory.merge_export(there.export(owner="ann"))
    assert (len(first.episodes.added), len(first.facts.added)) == (4, 1)

    memory.episode("confirmed-here").resolve("drift")
    memory.tiers.rebalance()
    for id in ("newer-there", "confirmed-here"):
        there.episode(id).decide("Look again")
    memory.episode("newer-here").decide("Look elsewhere")
    newer = there.facts.add("ann", "editor", "emacs", owner="ann", kind="preference")
    older = there.facts.add("ann", "shell", "sh", owner="ann")
    memory.facts.add("ann", "shell", "zsh", owner="ann")
    file = tmp_path / "ann.jsonl"
    write_lines(file, there.export(owner="ann"))

    report = memory.merge_export(file)
    assert report.episodes.replaced == ("newer-there",)
    assert report.episodes.kept == ("newer-here", "same")
    assert report.episodes.held == ("confirmed-here",)
    assert (report.facts.replaced, older.id in report.facts.kept) == ((newer.id,), True)
    values = [memory.facts.resolve("ann", name, owner="ann").value for name in ("editor", "shell")]
    assert values == ["emacs", "zsh"]

    def everything():
        return list(memory.export()), list(memory.facts.export()), memory.changes()

    before = everything()
    again = memory.merge_export(file)
    assert (len(again.episodes.kept), len(again.facts.kept), everything()) == (3, 3, before)
    assert memory.verify().problems == ()


@pytest.mark.parametrize("step_id", [None, "step-1"])
def test_versions_that_each_have_a_step_of_their_own_are_held(embedded, new_place, step_id):
    there, here = embedded, new_place().open()
    there.start("leak", id="1", owner="ann")
    here.merge_export(there.export(owner="ann"))
    here.episode("1").decide("Tighten the flange", id=step_id)
    there.episode("1").decide("Replace the seal", id=step_id)
    for ours, theirs in ((here, there), (there, here)):
        before = ours.get("1")
        assert ours.merge_export(theirs.export(owner="ann")).episodes.held == ("1",)
        assert ours.get("1") == before
    here.delete(episode="1")
    assert here.merge_export(there.export(owner="ann")).episodes.added == ("1",)


def test_the_trip_raises_no_trust_and_revives_nothing_erased(embedded, new_place):
    there, here = embedded, new_place().open()
    there.start("leak", id="late", owner="ann").resolve("seal")
    there.episode("late").decide("A late guess")
    guess = there.facts.add("ann", "desk", 1, owner="ann", trust="untrusted")
    waiting = there.facts.add("ann", "floor", 1, owner="ann", review=True)
    assert here.merge_export(there.export(owner="ann")).facts.held == (waiting.id,)
    assert here.get("late") == there.get("late")
    assert here.facts.get(guess.id).trust == "untrusted"

    there.start("never here", owner="ann")
    there.facts.add("ann", "phone", 1, owner="ann")
    here.erase(owner="ann")
    report = here.merge_export(there.export(owner="ann"))
    assert (len(report.episodes.erased), len(report.facts.erased)) == (2, 3)
    assert (list(here.export()), list(here.facts.export())) == ([], [])
    assert [change.subject for change in here.changes()] == [None]
    for notes in (
        here.import_cases(there.export(), dry_run=True).notes,
        here.facts.import_facts(there.facts.export()).notes,
    ):
        assert "erased for good" in notes[-1] and "`delete`" in notes[-1]


def test_a_version_that_was_ended_there_ends_here(embedded):
    fact = embedded.facts.add("ann", "desk", 1, owner="ann", valid_from="2020-01-01")
    (line,) = embedded.export(owner="ann")
    line["fact"]["valid_until"] = "2021-01-01"
    assert embedded.merge_export([line]).facts.replaced == (fact.id,)
    assert embedded.merge_export([line]).facts.kept == (fact.id,)
    assert embedded.facts.resolve("ann", "desk", owner="ann").value is None


@pytest.mark.parametrize("bad", [{"text": "a case"}, {"fact": {"subject": "s"}}, "words"])
def test_a_bad_line_merges_nothing(embedded, bad):
    embedded.start("leak", id="1", owner="ann")
    lines = list(embedded.export(owner="ann"))
    embedded.delete(episode="1")
    with pytest.raises(InvalidInputError, match="Row 2"):
        embedded.merge_export([*lines, bad])
    assert embedded.scenes() == []


def test_over_http_only_a_curator_may_and_is_named(new_place):
    site = new_place()
    memory = site.open()
    memory.start("leak", id="1", owner="ann", scene="a", conditions={"x": 1})
    memory.facts.add("ann", "pay", 1, owner="ann", role="hr")
    agent = bearer(token_for(site, "agent"))
    curator = bearer(token_for(site, "curator", name="lee"))
    with TestClient(create_app(memory), headers=curator) as web:
        assert web.get("/v1/owners/export?owner=ann", headers=agent).status_code == 403
        lines = [json.loads(line) for line in web.get("/v1/owners/export?owner=ann").iter_lines()]
        assert [line["id"] for line in lines] == ["1"]
        for path, body in (
            ("/v1/scenes/rename", {"old": "a", "new": "b"}),
            ("/v1/conditions/rename", {"old": "x", "new": "y"}),
            ("/v1/delete", {"episode": "1"}),
            ("/v1/owners/merge", lines),
        ):
            assert web.post(path, json=body, headers=agent).status_code == 403
            ok(web.post(path, json=body))
        assert [change["by"] for change in ok(web.get("/v1/changes"))] == ["lee"] * 5
    assert (memory.get("1").scene, memory.get("1").conditions) == ("b", {"y": 1})
