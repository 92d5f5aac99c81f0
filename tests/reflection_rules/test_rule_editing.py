"""Rules as text: where faults lie, what an edit keeps, and rolling a change out."""

import random

import pytest

from casegraph.core.validation import checked
from casegraph.errors import BadRulesError, ConflictError, NotFoundError
from casegraph.reflection_rules.definition import Rule
from casegraph.reflection_rules.editing import as_text
from casegraph.reflection_rules.loading import RuleText, built_in, load_rules

HEAVY = """\
id: heavy
when: conditions.load > {limit}
suggestion: Shed load.
examples:
  fires: [{{conditions: {{load: 2}}}}]
"""


def heavy(limit):
    return RuleText(HEAVY.format(limit=limit))


def fail_at(memory, load):
    episode = memory.start("Pump pressure low", conditions={"load": load})
    return {each.rule_id for each in episode.attempt("Open the bypass", worked=False)}


@pytest.mark.parametrize(
    "text",
    [
        "when: success and ^sucess",
        "when: 'text == ''sucess'' and ^sucess'",
        'when: "text =~~ \\"a long pattern\\" and ^and success"',
        "when: >-\n  success\n  and\n    ^$now",
        "when: success\n  and value ^& 1",
        "when: text.^lenght > 1",
        "when: text =~ ^'('",
        "when: success\ndescription: x\n^severity: 7",
        "when: success\nexamples:\n  silent:\n    - {}\n    - ^{succes: true}",
        "when: success\ndescription: a^: b",
    ],
)
def test_a_fault_is_placed_at_its_line_and_column(text):
    marked = f"id: r\nsuggestion: x\n{text}\n"
    *earlier, line = marked[: marked.index("^")].split("\n")
    with pytest.raises(BadRulesError) as raised:
        load_rules(RuleText(marked.replace("^", "")))
    (fault,) = raised.value.faults
    assert fault.position == (len(earlier) + 1, len(line) + 1)


def test_a_rule_reads_back_from_its_text_as_it_was():
    draw = random.Random(0)
    words = [
        "on",
        "No",
        "nULL",
        "1e3",
        "007",
        ".5",
        "a: b",
        "#",
        "'",
        '"',
        "\n",
        "泵",
        "-",
        "~",
        " ",
    ]

    def text():
        return "".join(draw.choices(words, k=draw.choice([1, 1, 3, 90])))

    for _ in range(150):
        values = [text(), draw.random() * 10.0 ** draw.randint(-9, 20), None, True, -3]
        fields = {
            "id": draw.choice(["r", "1e3", "true", "12"]),
            "on": "outcome",
            "description": text(),
            "when": "success",
            "suggestion": "x" + text(),
            "examples": {"silent": [{"value": draw.choice(values)}]},
        }
        rule = checked(Rule, fields)
        (loaded,) = load_rules(RuleText(as_text(rule)))
        assert loaded.rule == rule


def test_applying_a_built_in_rule_unedited_changes_nothing_of_it(embedded):
    for id, rule in built_in().items():
        embedded.rules.apply(RuleText(as_text(embedded.rules.get(id), rule)))
        assert embedded.rules.get(id) == rule


def test_a_text_takes_a_new_version_only_when_it_behaves_differently(memory):
    rules = memory.rules
    versions = []
    for source in (
        heavy(0.9),
        heavy(0.8),
        RuleText(heavy(0.8).text + "description: x"),
        heavy(0.9),
    ):
        rules.apply(source)
        versions.append(rules.get("heavy").version)
    assert versions == [1, 2, 2, 3]


def test_a_rollback_brings_back_the_examples_of_its_version(memory):
    rules = memory.rules
    rules.apply(heavy(0.9))
    first = rules.get("heavy")
    rules.apply(RuleText("{id: heavy, when: success, suggestion: x}"))
    assert not rules.get("heavy").examples.fires
    rules.rollback()
    assert rules.get("heavy") == first
    assert first.examples.fires == ({"conditions": {"load": 2}},)
    assert memory.verify().ok


def test_only_a_change_to_the_same_rule_stands_in_an_editors_way(memory):
    rules = memory.rules
    seen = rules.apply(heavy(0.9)).version
    rules.set_state("data_gap", "retired")
    rules.apply(heavy(0.8), based_on=seen)
    before = rules.current()
    for late in (
        lambda: rules.apply(heavy(0.7), based_on=seen),
        lambda: rules.set_state("heavy", "retired", based_on=seen),
        lambda: rules.rollback(0, based_on=seen),
    ):
        with pytest.raises(ConflictError, match="heavy changed after set 1"):
            late()
    assert rules.current() == before


def test_a_trial_runs_beside_its_rule_until_it_replaces_it(memory):
    rules = memory.rules
    rules.apply(heavy(0.9))
    rules.shadow(heavy(0.5))
    assert ("heavy" in fail_at(memory, 0.95), fail_at(memory, 0.6)) == (True, set())
    assert {each.id: each.fired for each in rules.list()}["heavy.trial"] == 2
    after = rules.set_state("heavy.trial", "active")
    assert [(rule.id, rule.version, rule.state) for rule in after.rules] == [("heavy", 2, "active")]
    assert fail_at(memory, 0.6) == {"heavy"}
    assert rules.get("heavy").examples.fires
    assert "heavy.trial" not in [each.id for each in rules.list()]
    with pytest.raises(NotFoundError):
        rules.set_state("heavy.trial", "active")


def test_a_trial_never_undoes_a_later_change_to_its_original(embedded):
    rules = embedded.rules
    rules.apply(heavy(0.9))
    rules.shadow(heavy(0.5))
    edited = rules.apply(heavy(0.8))
    with pytest.raises(ConflictError, match="heavy changed after set 2"):
        rules.shadow(heavy(0.4), based_on=2)
    rules.apply(RuleText(HEAVY.format(limit=0.4).replace("heavy", "heavy.trial\nstate: shadow")))
    with pytest.raises(ConflictError, match="heavy has changed since this trial began"):
        rules.set_state("heavy.trial", "active", based_on=rules.current().version)
    assert rules.current().in_force()["heavy"] == edited.in_force()["heavy"]

    rules.shadow(heavy(0.4))
    rules.set_state("heavy.trial", "active")
    assert rules.get("heavy").when == "conditions.load > 0.4"


@pytest.mark.parametrize("id", ["always", "failed_precedent"])
def test_a_rule_that_is_retired_and_made_active_again_is_as_it_was(embedded, id):
    embedded.rules.register("always")(lambda facts: "Look again.")
    before = embedded.rules.list()
    version = next(each.version for each in before if each.id == id)
    assert not embedded.rules.set_state(id, "retired").offers(id, version)
    assert embedded.rules.set_state(id, "active").offers(id, version)
    assert embedded.rules.list() == before


def test_a_backtest_can_be_kept_to_the_latest_episodes(embedded):
    for day, load in enumerate([0.95, 0.95, 0.5], start=1):
        episode = embedded.start("Low", conditions={"load": load}, time=f"2025-01-0{day}")
        episode.attempt("Open the bypass", worked=False)
    replayed = embedded.rules.backtest(heavy(0.9), latest=2)
    assert (replayed.episodes, replayed.rules[0].fired) == (2, 1)
