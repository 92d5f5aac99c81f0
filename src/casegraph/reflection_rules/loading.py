"""Reads rule files, and names each fault by file and line."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from casegraph.core.validation import FieldError, checked
from casegraph.errors import BadRulesError, InvalidInputError, did_you_mean
from casegraph.graph_model.models import Evidence
from casegraph.reflection_rules.definition import MAX_RULES, Rule
from casegraph.reflection_rules.engine import Runnable, compiled
from casegraph.reflection_rules.variables import VARIABLES, Variables
from casegraph.reflection_rules.yaml_files import Place, YamlError, documents

RuleSource = str | os.PathLike[str] | Mapping[str, Any] | Iterable["RuleSource"]
_WHAT_IT_DID = {
    "fired": "fired",
    "silent": "did not",
    "skipped": "lacked ",
    "failed": "failed with ",
}
_MAX_BYTES = 1_000_000
"""By judgement: two kilobytes for each rule of the largest set."""

# How like a built-in rule's id another must be, from 0 to 1. Both by judgement.
_SURELY_MISSPELLED = 0.85
_WORTH_A_HINT = 0.8


@dataclass(frozen=True)
class Written:
    """A rule's fields, and where they stand."""

    fields: Any
    file: str
    lines: Mapping[Place, int] = field(default_factory=dict)

    def at(self, *place: str | int) -> str:
        """The file, and the line of this place or else of the nearest one that holds it."""
        while place and place not in self.lines:
            place = place[:-1]
        return f"{self.file}:{self.lines[place]}" if place in self.lines else self.file


class LoadedRule(NamedTuple):
    runnable: Runnable
    written: Written


def load_rules(source: RuleSource) -> list[LoadedRule]:
    """From files, folders of `.yaml` files, or mappings. `BadRulesError` names every fault."""
    problems: list[str] = []
    loaded: dict[str, LoadedRule] = {}
    for written in _written(source, problems):
        found = _checked(written, built_in(), problems)
        if found is None:
            continue
        id = found.runnable.rule.id
        first = loaded.setdefault(id, found)
        if first is not found:
            problems.append(f"{written.at('id')}: id: {id!r} is also at {first.written.at('id')}.")
        if len(loaded) > MAX_RULES:
            raise BadRulesError([f"{written.file}: a rule set holds at most {MAX_RULES} rules."])
    if problems:
        raise BadRulesError(problems)
    if not loaded:
        raise BadRulesError(["There are no rules there. `casegraph rules new ID` writes one."])
    return list(loaded.values())


@cache
def built_in() -> dict[str, Rule]:
    text = files(__package__).joinpath("built_in.yaml").read_text(encoding="utf-8")
    return {each.fields["id"]: checked(Rule, each.fields) for each in _in_text(text, "built-in")}


def failed_examples(loaded: LoadedRule) -> Iterator[str]:
    rule = loaded.runnable.rule
    for kind, examples in rule.examples:
        must_fire = kind == "fires"
        expected = ("fired",) if must_fire else ("silent", "skipped")
        duty = "must fire" if must_fire else "must not fire"
        for position, example in enumerate(examples):
            verdict = loaded.runnable.run(_example_variables(example))
            if verdict.result not in expected:
                place = loaded.written.at("examples", kind, position)
                instead = _WHAT_IT_DID[verdict.result] + verdict.why
                yield f"{place}: {rule.id} {duty} here, but {instead}."


def _written(source: RuleSource, problems: list[str]) -> Iterator[Written]:
    if isinstance(source, Mapping):
        yield Written(source, f"rule {source.get('id', '')}".strip())
    elif isinstance(source, str | os.PathLike):
        for path in _rule_files(Path(source)):
            yield from _in_file(path, problems)
    elif isinstance(source, Iterable):
        for each in source:
            yield from _written(each, problems)
    else:
        raise InvalidInputError("Give rules as files, folders or mappings.")


def _rule_files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        if child.suffix.lower() in (".yaml", ".yml"):
            yield from _rule_files(child)


def _in_file(path: Path, problems: list[str]) -> Iterator[Written]:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise YamlError(1, f"a rule file holds at most {_MAX_BYTES:,} bytes.")
        yield from _in_text(path.read_bytes(), str(path))
    except YamlError as error:
        problems.append(f"{path}:{error.line}: {error.message}")
    except OSError as error:
        problems.append(f"{path}: {error.strerror}.")


def _in_text(text: str | bytes, file: str) -> Iterator[Written]:
    """A document is one rule, a list of rules, or such a list under `rules`."""
    for document, lines in documents(text):
        is_under_key = isinstance(document, dict) and document.keys() == {"rules"}
        rules = document["rules"] if is_under_key else document
        if isinstance(rules, list):
            lines_of = _lines_by_item(lines, depth=1 if is_under_key else 0)
            for position, fields in enumerate(rules):
                yield Written(fields, file, lines_of[position])
        elif rules is not None:
            yield Written(rules, file, lines)


def _lines_by_item(lines: Mapping[Place, int], depth: int) -> dict[str | int, dict[Place, int]]:
    """For each item of the list that lies `depth` keys down, the lines of the places within it."""
    by_item: dict[str | int, dict[Place, int]] = defaultdict(dict)
    for place, line in lines.items():
        if len(place) > depth:
            item, *within = place[depth:]
            by_item[item][tuple(within)] = line
    return by_item


def _checked(written: Written, bases: Mapping[str, Rule], problems: list[str]) -> LoadedRule | None:
    """None if it has faults, which are added to `problems`."""
    try:
        rule = checked(Rule, written.fields)
    except FieldError as error:
        for name, why in error.faults:
            place = [int(step) if step.isdigit() else step for step in name.split(".")]
            problems.append(f"{written.at(*place)}: {name or 'rule'}: {why}")
        return None
    if rule.id in bases:
        rule = _inheriting(rule, bases[rule.id])
    faults = [f"{written.at(name)}: {name}: {why}" for name, why in _text_faults(rule, bases)]
    for kind, examples in rule.examples:
        for position, example in enumerate(examples):
            line = written.at("examples", kind, position)
            for why in _example_faults(example, VARIABLES[rule.on]):
                faults.append(f"{line}: examples: {why}")
    problems.extend(faults)
    return None if faults else LoadedRule(compiled(rule), written)


def _inheriting(rule: Rule, base: Rule) -> Rule:
    inherited = Rule.model_fields.keys() - rule.model_fields_set
    if rule.model_fields_set & {"when", "on"}:
        inherited.discard("examples")  # They show when the base fires, and no longer this rule.
    whole = rule.model_copy(update={name: getattr(base, name) for name in inherited})
    if whole.behaviour() == base.behaviour():
        return whole
    # A rule that does something else has versions of its own.
    return whole.model_copy(update={"version": rule.version})


def _text_faults(rule: Rule, bases: Mapping[str, Rule]) -> Iterator[tuple[str, str]]:
    """The field and the fault, for a bad `when` or `suggestion`."""
    # Imported here, so that a program that runs no rules never loads rule-engine.
    from casegraph.reflection_rules.expression import Expression
    from casegraph.reflection_rules.template import Template

    for name, parser in (("when", Expression), ("suggestion", Template)):
        text = getattr(rule, name).strip()
        if text:
            try:
                parser(text, rule.on)
            except InvalidInputError as error:
                yield name, str(error)
        # Retiring a rule needs only its id, unless that looks like a slip for a built-in one's.
        elif rule.state != "retired" or did_you_mean(rule.id, bases, _SURELY_MISSPELLED):
            yield name, f"is required.{did_you_mean(rule.id, bases, _WORTH_A_HINT)}"


def _example_faults(example: Mapping[str, Any], variables: Mapping[str, str]) -> Iterator[str]:
    for name in sorted(example.keys() - variables.keys()):
        yield f"there is no variable {name!r}.{did_you_mean(name, variables)}"
    try:
        _example_variables(example)
    except FieldError as error:
        yield f"evidence: {error}"
    except (TypeError, ValueError):
        yield "`conditions` is a map, and `evidence` and `decisions` are lists of maps."


def _example_variables(example: Mapping[str, Any]) -> Variables:
    """An example's evidence and decisions need only the fields that matter to it."""
    source = {"source_type": "log", "source_id": "example", "summary": ""}
    step = {"text": "", "decision_type": "action", "worked": False, "failed": False}
    evidence = [dict(checked(Evidence, source | item)) for item in example.get("evidence") or ()]
    decisions = [step | each for each in example.get("decisions") or ()]
    return Variables({**example, "evidence": evidence, "decisions": decisions})
