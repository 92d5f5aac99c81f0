"""Reads rule files, and names each fault by file and line."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from casegraph.core.validation import FieldError, checked
from casegraph.errors import BadRulesError, InvalidInputError, did_you_mean
from casegraph.graph_model.models import Evidence
from casegraph.reflection_rules.definition import MAX_RULES, Rule
from casegraph.reflection_rules.engine import Runnable, compiled
from casegraph.reflection_rules.faults import Fault, TextError
from casegraph.reflection_rules.variables import VARIABLES, Variables
from casegraph.reflection_rules.yaml_files import TOP, Locations, YamlError, documents


@dataclass(frozen=True)
class RuleText:
    """What a rule file would hold. A rule in it that states no version is given the next."""

    text: str


RuleSource = str | os.PathLike[str] | RuleText | Mapping[str, Any] | Iterable["RuleSource"]
_WHAT_IT_DID = {
    "fired": "fired",
    "silent": "did not",
    "skipped": "lacked ",
    "failed": "failed with ",
}
_TEXT = "rules"
"""Stands for the file of a `RuleText`."""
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
    locations: Locations = field(default_factory=dict)
    is_unnumbered: bool = False
    """Whether the set is to choose its version."""

    def fault(self, message: str, *place: str | int) -> Fault:
        """At this place, or else at the nearest one that holds it."""
        while place and place not in self.locations:
            place = place[:-1]
        location = self.locations.get(place)
        return Fault(message, self.file, location.start if location else None)

    def fault_in_text(self, name: str, error: InvalidInputError) -> Fault:
        fault = self.fault(f"{name}: {error}", name)
        if isinstance(error, TextError) and (name,) in self.locations:
            return fault._replace(position=self.locations[name,].within(error.offset))
        return fault


class LoadedRule(NamedTuple):
    runnable: Runnable
    written: Written

    @property
    def rule(self) -> Rule:
        return self.runnable.rule

    def changed(self, **fields: Any) -> "LoadedRule":
        rule = checked(Rule, {**self.rule.model_dump(), **fields})
        return LoadedRule(compiled(rule), self.written)

    def under_id(self, id: str) -> "LoadedRule":
        """Versions are counted for each id, so its own is chosen afresh."""
        renamed = self.changed(id=id, version=1)
        return renamed._replace(written=replace(self.written, is_unnumbered=True))


def load_rules(source: RuleSource) -> list[LoadedRule]:
    """From files, folders of them, texts or mappings. `BadRulesError` names every fault."""
    problems: list[Fault] = []
    loaded: dict[str, LoadedRule] = {}
    for written in _written(source, problems):
        found = _checked(written, built_in(), problems)
        if found is None:
            continue
        id = found.runnable.rule.id
        first = loaded.setdefault(id, found)
        if first is not found:
            where = first.written.fault("", "id").where
            problems.append(written.fault(f"id: {id!r} is also at {where}.", "id"))
        if len(loaded) > MAX_RULES:
            raise BadRulesError([written.fault(f"a rule set holds at most {MAX_RULES} rules.")])
    if problems:
        raise BadRulesError(problems)
    if not loaded:
        advice = "`casegraph rules new ID` writes one."
        if isinstance(source, RuleText):
            advice = "A rule needs an id, a when and a suggestion."
        raise BadRulesError([Fault(f"There are no rules there. {advice}")])
    return list(loaded.values())


def load_and_test(source: RuleSource) -> list[LoadedRule]:
    """A rule that fails one of its examples is a fault too."""
    loaded = load_rules(source)
    problems = [problem for each in loaded for problem in failed_examples(each)]
    if problems:
        raise BadRulesError(problems)
    return loaded


@cache
def built_in() -> dict[str, Rule]:
    text = files(__package__).joinpath("built_in.yaml").read_text(encoding="utf-8")
    return {each.fields["id"]: checked(Rule, each.fields) for each in _in_text(text, "built-in")}


def failed_examples(loaded: LoadedRule) -> Iterator[Fault]:
    rule = loaded.runnable.rule
    for kind, examples in rule.examples:
        must_fire = kind == "fires"
        expected = ("fired",) if must_fire else ("silent", "skipped")
        duty = "must fire" if must_fire else "must not fire"
        for position, example in enumerate(examples):
            verdict = loaded.runnable.run(_example_variables(example))
            if verdict.result not in expected:
                instead = _WHAT_IT_DID[verdict.result] + verdict.why
                message = f"{rule.id} {duty} here, but {instead}."
                yield loaded.written.fault(message, "examples", kind, position)


def _written(source: RuleSource, problems: list[Fault]) -> Iterator[Written]:
    if isinstance(source, Mapping):
        yield Written(source, f"rule {source.get('id', '')}".strip())
    elif isinstance(source, RuleText):
        yield from _in_editor(source.text, problems)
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


def _in_file(path: Path, problems: list[Fault]) -> Iterator[Written]:
    try:
        _check_size(path.stat().st_size)
        yield from _in_text(path.read_bytes(), str(path))
    except YamlError as error:
        problems.append(Fault(error.message, str(path), error.position))
    except OSError as error:
        problems.append(Fault(f"{error.strerror}.", str(path)))


def _in_editor(text: str, problems: list[Fault]) -> Iterator[Written]:
    try:
        _check_size(len(text))
        for written in _in_text(text, _TEXT):
            yield replace(written, is_unnumbered=("version",) not in written.locations)
    except YamlError as error:
        problems.append(Fault(error.message, _TEXT, error.position))


def _check_size(size: int) -> None:
    if size > _MAX_BYTES:
        raise YamlError(TOP, f"a rule file holds at most {_MAX_BYTES:,} bytes.")


def _in_text(text: str | bytes, file: str) -> Iterator[Written]:
    """A document is one rule, a list of rules, or such a list under `rules`."""
    for document, locations in documents(text):
        is_under_key = isinstance(document, dict) and document.keys() == {"rules"}
        rules = document["rules"] if is_under_key else document
        if isinstance(rules, list):
            of_item = _by_item(locations, depth=1 if is_under_key else 0)
            for position, fields in enumerate(rules):
                yield Written(fields, file, of_item[position])
        elif rules is not None:
            yield Written(rules, file, locations)


def _by_item(locations: Locations, depth: int) -> dict[str | int, Locations]:
    """For each item of the list that lies `depth` keys down, the places within it."""
    by_item: dict[str | int, Locations] = defaultdict(dict)
    for place, location in locations.items():
        if len(place) > depth:
            item, *within = place[depth:]
            by_item[item][tuple(within)] = location
    return by_item


def _checked(
    written: Written, bases: Mapping[str, Rule], problems: list[Fault]
) -> LoadedRule | None:
    """None if it has faults, which are added to `problems`."""
    try:
        rule = checked(Rule, written.fields)
    except FieldError as error:
        for name, why in error.faults:
            place = [int(step) if step.isdigit() else step for step in name.split(".")]
            problems.append(written.fault(f"{name or 'rule'}: {why}", *place))
        return None
    if rule.id in bases:
        rule = _inheriting(rule, bases[rule.id])
    faults = [written.fault_in_text(name, error) for name, error in _text_faults(rule, bases)]
    for kind, examples in rule.examples:
        for position, example in enumerate(examples):
            for why in _example_faults(example, VARIABLES[rule.on]):
                faults.append(written.fault(f"examples: {why}", "examples", kind, position))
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


def _text_faults(rule: Rule, bases: Mapping[str, Rule]) -> Iterator[tuple[str, InvalidInputError]]:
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
                yield name, error
        # Retiring a rule needs only its id, unless that looks like a slip for a built-in one's.
        elif rule.state != "retired" or did_you_mean(rule.id, bases, _SURELY_MISSPELLED):
            hint = did_you_mean(rule.id, bases, _WORTH_A_HINT)
            yield name, InvalidInputError(f"is required.{hint}")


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
