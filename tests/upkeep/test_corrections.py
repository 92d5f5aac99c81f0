"""A curator's corrections count at once, confirm nothing else, and survive an export."""

import random

import pytest
from fastapi.testclient import TestClient
from residue import MARKER, traces
from serving import bearer, ok, token_for
from shop_telemetry import ALERT, logs
from support import investigate

from casegraph.api.alertmanager import record_alert
from casegraph.api.http.app import create_app
from casegraph.errors import ConflictError, InvalidInputError, NotFoundError
from casegraph.graph_model.trust import confirmed_part

ROW = {"text": "Pressure is low", "cause": "air lock", "time": "2020-01-01"}


def solved(memory, id="e", cause="air lock", text="Pressure is low", **confirmation):
    episode = memory.start(text, id=id, conditions={"site": "south"}, time="2020-01-01")
    episode.check("load", 3, id=f"{id}-check")
    episode.attempt("Bleed the line", worked=True, id=f"{id}-fix")
    episode.resolve(cause, by="lee", **confirmation)
    return episode


def fixes(memory):
    (cause,) = memory.diagnose("Pressure is low").causes
    return {each.action: (each.times_worked, each.times_failed) for each in cause.actions}


def causes(memory):
    return {each.name: each.episodes for each in memory.causes.list()}


def assert_sound(memory, other):
    assert not memory.verify().problems
    lines = list(memory.export())
    other.import_cases(lines)
    assert other.episodes().episodes == memory.episodes().episodes


def test_a_curators_retraction_counts_at_once_and_confirms_nothing_else(memory, embedded):
    episode = solved(memory)
    episode.check("smell", "burnt")
    episode.attempt("Kick it", worked=True)
    episode.retract("e-fix", agent="bot")
    assert fixes(memory) == {"Bleed the line": (1, 0)}
    memory.tiers.rebalance()
    episode.retract("e-fix", by="lee")
    episode.retract("e-check")
    assert fixes(memory) == {}
    memory.start("Pressure is high", conditions={"load": 1})
    assert not memory.recall("pressure", where={"load": 3}, confirmed=True)
    assert not memory.recall("pressure", where={"smell": "burnt"}, confirmed=True)
    assert confirmed_part(episode.get()).decisions[-1].conditions == {"site": "south"}
    assert episode.get().corrections[0].by == "lee"
    assert_sound(memory, embedded)


def test_an_edited_verdict_counts_at_once_and_its_lessons_follow(memory, embedded):
    investigate(memory)
    episode = memory.episode("inc-1")
    late = episode.decide("Late")
    after = episode.edit("inc-1-switch", text="Use the spare", success=True, by="kim")
    assert after.decisions[1].succeeded
    (lesson,) = after.decisions[1].outcomes[0].reflections
    assert "Use the spare" in lesson.suggestion
    assert [step.id for step in after.decisions if not step.confirmed] == [late.id]
    episode.edit("inc-1-switch", success=False)
    assert fixes(memory)["Use the spare"] == (0, 1)
    assert_sound(memory, embedded)


@pytest.mark.parametrize("is_cold", [False, True])
def test_an_edit_leaves_no_removed_word_stored(place, embedded, is_cold):
    memory = place.open()
    solved(memory, "other")
    episode = memory.start(f"Low, says {MARKER}", id="e", conditions={MARKER: 1}, time="2020-01-01")
    episode.attempt(f"Ask {MARKER}", worked=False, id="ask")
    episode.diagnose()
    episode.resolve("air lock")
    if is_cold:
        assert memory.tiers.rebalance().archived == 2
    memory.diagnose("Low")
    memory.parts.flush()
    episode.edit(text="Pressure is low", conditions={"load": 5, MARKER: None})
    episode.edit("ask", text="Ask the operator")
    assert traces(place) == []
    assert episode.get().decisions[-1].conditions == {"load": 5}
    assert fixes(memory)["Ask the operator"] == (0, 1)
    assert_sound(memory, embedded)


def test_a_bad_edit_changes_nothing(embedded):
    episode = solved(embedded)
    before = episode.get()
    with pytest.raises(InvalidInputError, match="an edit needs"):
        episode.edit(text=" ")
    with pytest.raises(InvalidInputError, match="has no outcome"):
        episode.edit("e-check", text="Look", success=True)
    with pytest.raises(NotFoundError, match="did not give"):
        episode.edit(remove=["load"])
    with pytest.raises(NotFoundError, match="no decision"):
        episode.edit("missing", text="x")
    assert episode.edit(text=before.text) == before


def test_a_reopened_episode_stops_teaching_until_it_is_resolved_again(memory, embedded):
    rows = [ROW | {"id": "a", "action": "Bleed"}, ROW | {"id": "b", "cause": "leak"}]
    memory.import_cases(rows)
    assert len(memory.diagnose("Pressure is low").causes) == 2
    memory.tiers.rebalance()
    reopened = memory.episode("a").reopen(reason="it came back")
    (withdrawn,) = reopened.corrections[0].confirmations
    assert (reopened.status, withdrawn.cause, withdrawn.action) == ("open", "air lock", "Bleed")
    memory.import_cases([rows[0] | {"url": "http://wiki/a"}], update=True)
    assert [each.cause for each in memory.diagnose("Pressure is low").causes] == ["leak"]
    assert_sound(memory, embedded)
    memory.episode("a").resolve("air lock")
    assert causes(memory) == {"air lock": 1, "leak": 1}


def test_contributing_causes_follow_merges_splits_and_erasure(place, embedded):
    memory = place.open()
    solved(memory, "other", "leak", text="Oil on the floor")
    episode = solved(memory, also=[f" {MARKER} ", "no alarm", "Air Lock"])
    episode.resolve("air lock", detail="At the bend")
    memory.tiers.rebalance()
    assert memory.causes.merge(None, [MARKER], "no alarm") == 1
    assert memory.diagnose("Pressure is low").causes[0].also == ("no alarm",)
    assert memory.causes.split(None, [MARKER]) == 1
    assert episode.get().also == (MARKER, "no alarm")
    if place.store == "neo4j":
        drawn = place.cypher("MATCH ({tenant: $t})-[:ALSO_CAUSED_BY]->(c) RETURN c.name")
        assert sorted(drawn) == [["no alarm"], [MARKER]]
    assert_sound(memory, embedded)
    memory.causes.merge(None, [MARKER], "no alarm")
    memory.erase(episode="e")
    assert traces(place) == []


def test_a_split_undoes_a_merge_or_moves_chosen_episodes(memory, embedded):
    memory.import_cases(ROW | {"id": id, "cause": "leak"} for id in "ab")
    episode = solved(memory)
    late = episode.decide("Late")
    memory.causes.merge(None, ["leak"], "air lock")
    memory.import_cases([ROW | {"id": "c", "cause": "leak"}])
    memory.tiers.rebalance()
    with pytest.raises(NotFoundError, match="Merged into it: 'leak'"):
        memory.causes.split(None, ["air lock"])
    assert memory.causes.split(None, ["Leak"], by="kim") == 3
    assert causes(memory) == {"leak": 3, "air lock": 1}
    with pytest.raises(NotFoundError, match="no episode 'missing'"):
        memory.causes.split(None, episodes=["a", "missing"], into="worn seal")
    assert memory.causes.split(None, episodes=["a", "e"], into="worn seal") == 2
    assert {each.cause for each in memory.diagnose("low").causes} == {"leak", "worn seal"}
    assert [step.id for step in episode.get().decisions if not step.confirmed] == [late.id]
    assert_sound(memory, embedded)


def test_a_merged_duplicate_loses_no_step_and_never_teaches_again(memory, embedded):
    row = ROW | {"id": "twin", "url": "http://wiki/twin"}
    memory.import_cases([row])
    memory.episode("twin").attempt("Kick it", worked=False, id="kick")
    memory.episode("twin").resolve("air lock")
    episode = solved(memory)
    episode.attempt("Late", worked=True)
    memory.tiers.rebalance()
    merged = episode.merge("twin")
    assert episode.merge("twin") == merged
    assert (len(merged.decisions), merged.url) == (6, row["url"])
    assert memory.decision("kick").episode_id == "e"
    assert fixes(memory) == {"Bleed the line": (1, 0), "Kick it": (0, 1)}
    with pytest.raises(ConflictError, match="merged into 'e'"):
        memory.episode("twin").resolve("air lock")
    assert_sound(memory, embedded)
    for each in (memory, embedded):
        assert each.import_cases([row]).unchanged == 1
        each.import_cases([row | {"text": "Reworded"}], update=True)
        assert causes(each) == {"air lock": 1}


def test_a_merge_carries_telemetry_and_refuses_rival_causes(embedded, new_place):
    solved(embedded, "rival", "leak")
    episode = solved(embedded)
    with pytest.raises(ConflictError, match="different causes"):
        episode.merge("rival")
    embedded.start("Errors", id="twin", time=ALERT, logs=logs())
    windows = embedded.get("twin").windows
    assert episode.merge("twin").windows == windows
    assert_sound(embedded, new_place().open())


def test_an_older_export_undoes_no_correction(embedded):
    episode = solved(embedded)
    solved(embedded, "twin")
    own, twins = embedded.export()
    episode.edit(text="Pressure is very low")
    with pytest.raises(InvalidInputError, match="would lose"):
        embedded.import_cases([own], update=True)
    episode.merge("twin")
    assert embedded.import_cases([twins], update=True).unchanged == 1
    assert not embedded.episodes(status="open").episodes
    assert [each.id for each in embedded.diagnose("Merged").precedents] == ["e"]


def test_a_repeated_alert_does_not_revive_its_merged_episode(embedded):
    alert = {"labels": {"alertname": "Low"}, "startsAt": "2026-05-21T08:22:00Z", "fingerprint": "a"}
    duplicate = record_alert(embedded, {"alerts": [alert]}, scene="default")
    solved(embedded).merge(duplicate.id)
    marker = duplicate.get()
    assert record_alert(embedded, {"alerts": [alert]}, scene="default").id == "e"
    assert duplicate.get() == marker


def test_any_run_of_corrections_leaves_episodes_that_an_import_accepts(new_place):
    draw, memory = random.Random(7), new_place().open()
    episodes = [memory.start(f"Incident {number}") for number in range(8)]
    for turn in range(120):
        episode = draw.choice(episodes)
        standing = episode.get().standing_steps
        kind = draw.choice(["check", "check", "attempt", "resolve", "retract", "reopen"])
        if turn % 20 == 19:
            episodes.remove(episode)
            kept = draw.choice(episodes)
            if episode.get().cause:
                kept.resolve("leak")
            count = len(kept.get().decisions) + len(episode.get().decisions)
            assert len(kept.merge(episode.id).decisions) == count
        elif kind == "check":
            episode.check(draw.choice("abc"), turn)
        elif kind == "attempt":
            episode.attempt("Restart", worked=draw.random() < 0.5)
        elif kind == "resolve":
            episode.resolve("leak")
        elif kind == "reopen":
            episode.reopen()
        elif standing:
            episode.retract(draw.choice(standing).id, agent=draw.choice([None, "bot"]))
    assert_sound(memory, new_place().open())


def test_only_a_curators_token_corrects(new_place):
    place = new_place()
    memory = place.open()
    solved(memory)
    solved(memory, "twin")
    agent, curator = (
        bearer(token_for(place, "agent")),
        bearer(token_for(place, "curator", name="kim")),
    )
    requests = {
        "episodes/e/edit": {"text": "Pressure is very low"},
        "episodes/e/merge": {"duplicate": "twin"},
        "causes/split": {"episodes": ["e"], "into": "leak"},
        "episodes/e/reopen": {},
    }
    with TestClient(create_app(memory)) as web:
        retraction = {"decision_id": "e-fix"}
        ok(web.post("/v1/episodes/e/retract", json=retraction, headers=agent))
        assert fixes(memory) == {"Bleed the line": (2, 0)}
        ok(web.post("/v1/episodes/e/retract", json=retraction, headers=curator))
        assert fixes(memory) == {"Bleed the line": (1, 0)}
        for path, body in requests.items():
            assert web.post(f"/v1/{path}", json=body, headers=agent).status_code == 403
            ok(web.post(f"/v1/{path}", json=body, headers=curator))
    assert [each.by for each in memory.get("e").corrections] == ["kim"] * 5


def test_the_command_line_corrects_and_shows_who_did(new_place):
    place = new_place()
    solved(place.open(embedder="none"))
    place.run("edit", "e", "e-fix", "--failed", "--by", "kim")
    shown = place.run("reopen", "e", "--by", "kim").stdout
    assert "step e-fix edited (outcomes) by kim" in shown
    assert "reopened by kim" in shown
