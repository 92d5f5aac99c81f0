"""Reads rule files, and names each fault by file and line."""

import os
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
_DID = {"fired": "fired", "silent": "did not", "skipped": "lacked ", "failed": "failed with "}
_MAX_BYTES = 1_000_000


@dataclass(frozen=True)
class Written:
    """A rule's fields, and where they stand."""

    fields: Any
    file: str
    lines: Mapping[Place, int] = field(default_factory=dict)

    def at(self, *place: str | int) -> str:
        line = next(
            (self.lines[place[:n]] for n in range(len(place), -1, -1) if place[:n] in self.lines),
            None,
        )
        return f"{self.file}:{line}" if line else self.file


class LoadedRule(NamedTuple):
    runnable: Runnable
    written: Written


def load_rules(source: RuleSource) -> list[LoadedRule]:
    """From files, folders of `.yaml` files, or mappings. Raises `BadRulesError` with every fault found."""
    problems: list[str] = []
    loaded: dict[str, LoadedRule] = {}
    for written in _written(source, problems):
        if found := _checked(written, built_in(), problems):
            id = found.runnable.rule.id
            if (first := loaded.setdefault(id, found)) is not found:
                problems.append(
                    f"{written.at('id')}: id: {id!r} is also at {first.written.at('id')}."
                )
        if len(loaded) > MAX_RULES:
            raise BadRulesError([f"{written.file}: a rule set holds at most {MAX_RULES} rules."])
    if problems or not loaded:
        raise BadRulesError(
            problems or ["There are no rules there. `casegraph rules new ID` writes one."]
        )
    return list(loaded.values())


@cache
def built_in() -> dict[str, Rule]:
    text = files(__package__).joinpath("built_in.yaml").read_text(encoding="utf-8")
    return {each.fields["id"]: checked(Rule, each.fields) for each in _in_text(text, "built-in")}


def failed_examples(loaded: LoadedRule) -> Iterator[str]:
    examples = loaded.runnable.rule.examples
    for kind, cases in (("fires", examples.fires), ("silent", examples.silent)):
        for at, example in enumerate(cases):
            verdict = loaded.runnable.run(_example_facts(example))
            if verdict.result not in (("fired",) if kind == "fires" else ("silent", "skipped")):
                must = "must fire" if kind == "fires" else "must not fire"
                place = loaded.written.at("examples", kind, at)
                yield f"{place}: {verdict.rule.id} {must} here, but {_DID[verdict.result]}{verdict.why}."


def _written(source: RuleSource, problems: list[str]) -> Iterator[Written]:
    if isinstance(source, Mapping):
        yield Written(source, f"rule {source.get('id', '')}".strip())
    elif not isinstance(source, str | os.PathLike):
        if not isinstance(source, Iterable):
            raise InvalidInputError("Give rules as files, folders or mappings.")
        for each in source:
            yield from _written(each, problems)
    elif (path := Path(source)).is_dir():
        yield from _written(
            sorted(each for each in path.iterdir() if each.suffix.lower() in (".yaml", ".yml")),
            problems,
        )
    else:
        try:
            if path.stat().st_size > _MAX_BYTES:
                raise YamlError(1, f"a rule file holds at most {_MAX_BYTES:,} bytes.")
            yield from _in_text(path.read_bytes(), str(path))
        except YamlError as error:
            problems.append(f"{path}:{error.line}: {error.message}")
        except OSError as error:
            problems.append(f"{path}: {error.strerror}.")


def _in_text(text: str | bytes, file: str) -> Iterator[Written]:
    for document, lines in documents(text):
        root: Place = ()
        if isinstance(document, dict) and document.keys() == {"rules"}:
            document, root = document["rules"], ("rules",)
        if isinstance(document, list):
            inside: dict[str | int, dict[Place, int]] = {}
            for place, line in lines.items():
                if len(place) > len(root):
                    inside.setdefault(place[len(root)], {})[place[len(root) + 1 :]] = line
            yield from (Written(fields, file, inside[at]) for at, fields in enumerate(document))
        elif document is not None:
            yield Written(document, file, lines)


def _checked(written: Written, bases: Mapping[str, Rule], problems: list[str]) -> LoadedRule | None:
    from casegraph.reflection_rules.expression import Expression
    from casegraph.reflection_rules.template import Template

    try:
        rule = checked(Rule, written.fields)
    except FieldError as error:
        for name, why in error.faults:
            place = [int(step) if step.isdigit() else step for step in name.split(".")]
            problems.append(f"{written.at(*place)}: {name or 'rule'}: {why}")
        return None
    if rule.id in bases:
        stale = {"examples"} if rule.model_fields_set & {"when", "on"} else set()
        inherited = Rule.model_fields.keys() - rule.model_fields_set - stale
        rule = rule.model_copy(update={name: getattr(bases[rule.id], name) for name in inherited})
    faults: list[tuple[Place, str]] = []
    for name, parser in (("when", Expression), ("suggestion", Template)):
        try:
            if text := getattr(rule, name).strip():
                parser(text, rule.on)
            elif rule.state != "retired" or did_you_mean(rule.id, bases, 0.85):
                raise InvalidInputError(f"is required.{did_you_mean(rule.id, bases, 0.8)}")
        except InvalidInputError as error:
            faults.append(((name,), str(error)))
    for kind, cases in rule.examples:
        for at, example in enumerate(cases):
            faults += [
                (("examples", kind, at), why)
                for why in _example_faults(example, VARIABLES[rule.on])
            ]
    problems += [f"{written.at(*place)}: {place[0]}: {why}" for place, why in faults]
    return None if faults else LoadedRule(compiled(rule), written)


def _example_faults(example: Mapping[str, Any], variables: Mapping[str, str]) -> Iterator[str]:
    for name in sorted(example.keys() - variables.keys()):
        yield f"there is no variable {name!r}.{did_you_mean(name, variables)}"
    try:
        _example_facts(example)
    except FieldError as error:
        yield f"evidence: {error}"
    except (TypeError, ValueError):
        yield "`conditions` is a map, and `evidence` and `decisions` are lists of maps."


def _example_facts(example: Mapping[str, Any]) -> Variables:
    """An example's evidence and decisions need only the fields that matter to it."""
    source = {"source_type": "log", "source_id": "example", "summary": ""}
    step = {"text": "", "decision_type": "action", "worked": False, "failed": False}
    evidence = [dict(checked(Evidence, source | item)) for item in example.get("evidence") or ()]
    return Variables(
        {
            **example,
            "evidence": evidence,
            "decisions": [step | each for each in example.get("decisions") or ()],
        }
    )
