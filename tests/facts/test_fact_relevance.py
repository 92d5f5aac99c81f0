"""Irrelevant questions, turns that need nothing, and the gate of `facts evaluate`."""

from pathlib import Path

import pytest

from casegraph.context.small_talk import is_small_talk
from casegraph.errors import InvalidInputError

SETS = Path(__file__).parent / "relevance"
"""Synthetic facts, and model-labelled questions about them."""


@pytest.mark.parametrize("embedder", ["all-MiniLM-L6-v2-int8", "none"])
def test_irrelevant_questions_get_nothing_and_paraphrases_an_answer(new_place, embedder):
    facts = new_place().open(embedder=embedder).facts
    facts.import_facts(SETS / "facts.jsonl")
    for language in ("en", "zh"):
        assert facts.evaluate(SETS / f"tuning-{language}.csv").failures == ()
        held_out = SETS / f"held-out-{language}.csv"
        assert facts.evaluate(held_out, min_recall=0.8, min_abstention=0.8).failures == ()


def test_the_figures_follow_from_the_ranks(embedded):
    facts = embedded.facts
    facts.add("pump", "limit", 300)
    second = facts.add("pump", "limit at night", 30.5)
    report = facts.evaluate(
        [
            {"question": "pump limit", "expected": [second.id, "30"]},
            {"question": "pump limit", "expected": 300},
            {"question": "holiday dates", "expected": None},
            {"question": "pump", "expected": []},
        ],
        min_recall=0.75,
    )
    assert (report.recall, report.mrr, report.abstention) == (0.75, 0.75, 0.5)
    assert report.failures == ("Abstention is 0.500, which is below 1.",)


@pytest.mark.parametrize("rows", [[], [{"question": "pump"}], [{"question": "", "expected": "x"}]])
def test_a_gate_without_sound_questions_does_not_pass(embedded, rows):
    with pytest.raises(InvalidInputError):
        embedded.facts.evaluate(rows)


def test_the_command_exits_with_1_below_a_threshold(new_place, tmp_path):
    place = new_place()
    place.open(embedder="none").facts.add("pump", "limit", 3)
    (tmp_path / "q.csv").write_text("Question;Expected\npump limit;3\nfan speed;1450\n")
    place.run("facts", "evaluate", tmp_path / "q.csv", code=1)
    place.run("facts", "evaluate", tmp_path / "q.csv", "--min-recall", "0.5")


def test_only_courtesies_are_small_talk():
    idle = "Hi there!", "ok, thanks a lot", "Thank you for your help.", "你好", "好的，非常感谢！"
    real = "ok", "yes", "thanks, and the pump?", "high", "谢谢，泵还在响", "", "hi 502"
    assert [text for text in (*idle, *real) if is_small_talk(text)] == list(idle)


def test_a_context_skips_retrieval_for_thanks_and_says_so(embedded):
    embedded.facts.add("pump", "seal", "graphite")
    embedded.facts.add("site", "rule", "wear goggles", importance=0.9)
    task = embedded.task("t", episode=embedded.start("pump seal leaks").id)
    task.add_turn("user", "Thanks!")
    idle = embedded.context(task)
    assert idle.skipped in idle.text
    assert "goggles" in idle.text
    assert "graphite" not in idle.text
    task.add_turn("user", "Thanks, and which seal?")
    busy = embedded.context(task)
    assert busy.skipped is None
    assert "graphite" in busy.text


def test_a_context_holds_nothing_for_an_irrelevant_question(embedded):
    embedded.facts.add("orders database", "backup retention", "30 days")
    assert "30 days" not in embedded.context(embedded.start("what is the Kafka retention?")).text
    assert "30 days" in embedded.context(embedded.start("what is the backup retention?")).text


def test_a_stray_name_hides_no_answer(new_place):
    facts = new_place().open(embedder="none").facts
    facts.add("cooling pump", "max pressure", 3.5)
    facts.add("orders db", "backup retention", 30)
    facts.add_document("db.md", "# Database\n## Retention\nLogs are kept for a week.")
    answers = {
        "What is the pump pressure in PSI?": 3.5,
        "Hi Bob, what is the pressure?": 3.5,
        "What is the pump pressure, Bob?": 3.5,
        "What is the backup retention on Monday?": 30,
        "What is the backup retention in Production?": 30,
    }
    assert {question: facts.search(question)[0].value for question in answers} == answers
    assert not facts.search("what is the Kafka retention?")
