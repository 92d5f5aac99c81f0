import json
import random
from fractions import Fraction
from pathlib import Path

import jsonschema
import pytest

from casegraph import reflection_rules
from casegraph.errors import BadRulesError
from casegraph.reflection_rules.loading import built_in, failed_examples, load_rules
from casegraph.reflection_rules.variables import Variables
from casegraph.reflection_rules.yaml_files import documents

SHIPPED = Path(reflection_rules.__file__).parent


def verdict(when, suggestion="x", **facts):
    return load_rules({"id": "r", "when": when, "suggestion": suggestion})[0].runnable.run(
        Variables(facts)
    )


@pytest.mark.parametrize("name", ["built_in.yaml", "starter.yaml"])
def test_shipped_rules_pass_their_examples_and_the_schema(name):
    for each in load_rules(SHIPPED / name):
        assert each.runnable.rule.examples.fires
        assert each.runnable.rule.examples.silent
        assert list(failed_examples(each)) == []
    schema = json.loads((SHIPPED / "rule.schema.json").read_bytes())
    ((document, _),) = documents((SHIPPED / name).read_text())
    jsonschema.validate(document, schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid({"id": "r", "state": "on"})


def test_data_gap_is_exact_at_any_sign():
    draw, rule = random.Random(0), load_rules({"id": "data_gap"})[0].runnable
    for _ in range(300):
        expected = Fraction(draw.randint(-300, 300), 10)
        value = expected * Fraction(
            draw.choice([84, 85, 86, 100, 115, 116, -100]), 100
        ) + draw.choice([0, 0, 0, 1])
        fired = (
            rule.run(Variables({"expected": float(expected), "value": float(value)})).result
            == "fired"
        )
        assert fired == (abs(value - expected) > abs(expected) * Fraction(15, 100))


@pytest.mark.parametrize(
    ("when", "result"),
    [
        ("expected > 1", "skipped"),
        ("not (expected > 1)", "skipped"),
        ("conditions.absent == 1", "skipped"),
        ("conditions['absent'] != 1 and value == 3", "skipped"),
        ("expected > 1 or value == 3", "fired"),
        ("expected > 1 and value == 4", "silent"),
        ("expected == null and value != null", "fired"),
        ("(expected ?? 5) == 5", "fired"),
        ("'absent' in conditions", "silent"),
        ("conditions.length == 7 and conditions['flow rate'] == 0.1 + 0.2", "fired"),
        ("1 / 2 == 0.5 and value * 2 == 6", "fired"),
        ("'oom' in conditions.alerts and text.as_lower.starts_with('pump')", "fired"),
        (r"text =~~ 'E\d+$' and text !~ 'E' and text =~~ 'E\\d'", "fired"),
        ("[t for t in conditions.alerts if t.length == 3].length == 1", "fired"),
        ("$max([e.relevance for e in evidence]) < 0.5", "skipped"),
        ("$any([expected > 1, value == 3]) and not $all([expected > 1, false])", "fired"),
        ("conditions.keys == 1", "skipped"),
        ("text.starts_with", "failed"),
        ("text > 3", "failed"),
        ("value / 0 > 1", "failed"),
    ],
)
def test_unknown_is_neither_false_nor_an_error(when, result):
    conditions = {"length": 7, "flow rate": 0.3, "alerts": ["oom", "disk"]}
    assert verdict(when, value=3, text="Pump E1042", conditions=conditions).result == result


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ("$now > 1", "replay"),
        ("$random() > 0.5", "replay"),
        ("$range(1e9).length > 0", "not available"),
        ("(1 << 99999999999) > 0", "not allowed"),
        ("(9e999999).floor > 0", "too large"),
        ("(9 ** 999999).floor > 0", "not valid"),
        ("'1e999999'.to_int > 0", "no attribute"),
        ("text.__class__", "no attribute"),
        ("'" + "a" * 60 + "!' =~ '(a+)+$'", "against a variable"),
        ("text =~ metric", "one quoted text"),
        ("devation > 1", "Did you mean 'deviation'"),
        ("cause == 'x'", "only on resolve"),
        ("value >", "at its end"),
        ("value = 1", "syntax error"),
        (" + ".join(["value"] * 200), "Split the rule"),
    ],
)
def test_an_expression_that_is_wrong_or_could_stall_is_refused(when, message):
    with pytest.raises(BadRulesError, match=message):
        verdict(when)


def test_heavy_rules_end_on_large_input():
    assert verdict("text =~ '(a+)+$'", text="a" * 100_000 + "!").result == "fired"
    assert verdict("text =~ '(a+)+b'", text="a" * 100_000).result == "silent"
    assert "steps" in verdict("text =~~ '(.*a){1000}c'", text="ab" * 5000).why
    cubic = "[[[1 for a in conditions.t] for b in conditions.t] for c in conditions.t]"
    assert "steps" in verdict(cubic, conditions={"t": list(range(5000))}).why


@pytest.mark.parametrize(
    "field",
    [
        "text.__class__",
        "conditions.a.b",
        "conditions.__class__",
        "evidence[0]",
        "text!r",
        "value:999999999",
        "value:{value}",
        "0",
        "",
        "valeu",
        "value"[:3] + "{",
    ],
)
def test_a_template_reaches_only_variables(field):
    with pytest.raises(BadRulesError, match="suggestion"):
        verdict("true", "{" + field + "}")


def test_stored_text_is_not_read_as_a_template():
    found = verdict(
        "value > 0",
        "{text} {{ok}} {value:.0%} {unit} {conditions.a}",
        text="{value}",
        value=0.5,
        conditions={"a": "x"},
    )
    assert (found.reflection.suggestion, found.reflection.values) == (
        "{value} {ok} 50% unknown x",
        {"value": 0.5},
    )


def test_every_fault_is_named_by_file_and_line():
    Path("a.yaml").write_text(
        "- id: one\n  when: sucess\n  suggestion: x\n"
        "- id: two\n  wen: 'true'\n  state: activ\n"
        "- id: three\n  when: success\n  suggestion: x\n"
        "  examples:\n    fires:\n      - {succes: true}\n"
    )
    Path("b.yml").write_text("id: four\nwhen: !!python/object/apply:os.getpid []\n")
    Path("c.yaml").write_text("id: five\nid: six\n")
    Path("d.yaml").write_text(
        "a: &a [x, x]\n"
        + "".join(
            f"{n}: &{n} [{', '.join([f'*{p}'] * 9)}]\n"
            for p, n in zip("abcdefgh", "bcdefghi", strict=True)
        )
    )
    with pytest.raises(BadRulesError) as raised:
        load_rules(".")
    found = dict(problem.split(": ", 1) for problem in raised.value.problems)
    for place, words in {
        "a.yaml:2": "'success'?",
        "a.yaml:5": "'when'?",
        "a.yaml:6": "'active'?",
        "a.yaml:12": "'success'?",
    }.items():
        assert found[place].endswith(words)
    assert (
        "not allowed" in found["b.yml:2"],
        "repeated" in found["c.yaml:2"],
        "values" in found["d.yaml:1"],
    ) == (True,) * 3


def test_a_file_saved_on_windows_reads_alike_and_a_failing_example_is_named():
    text = "id: r\non: resolve\nscenes: no\nwhen: cause == 'a'\nsuggestion: x\nseverity: High\n"
    text += "examples:\n  fires:\n    - {cause: b}\n"
    Path("r.yaml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    (loaded,) = load_rules("r.yaml")
    assert loaded.runnable.rule.behaviour() == ("resolve", ("no",), "cause == 'a'", None, "x", 0.75)
    assert [*map(str, failed_examples(loaded))] == ["r.yaml:9: r must fire here, but did not."]


def test_an_override_keeps_the_rest_of_the_built_in_rule():
    rule = load_rules({"id": "data_gap", "when": "deviation > 0.5"})[0].runnable.rule
    assert (rule.suggestion, rule.examples.fires) == (built_in()["data_gap"].suggestion, ())
