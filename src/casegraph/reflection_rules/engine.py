"""Runs rules on one event. Every rule has its own verdict, and none can disturb another."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from casegraph.core.names import name_key
from casegraph.core.validation import checked
from casegraph.graph_model.inputs import accept
from casegraph.graph_model.models import Reflection
from casegraph.reflection_rules.definition import Rule
from casegraph.reflection_rules.variables import Event, UnknownValueError, Variables

Result = Literal["fired", "silent", "skipped", "failed"]
Function = Callable[[Variables], object]
"""Returns the suggestion, or true for the rule's own, when it fires."""
_LONGEST_KEPT = 200
log = logging.getLogger("casegraph.rules")


class NotUnderLockError(Exception):
    """A value cannot be worked out inside a transaction. It passes through the engine, for the writer to catch."""


class Verdict(NamedTuple):
    rule: Rule
    result: Result
    reflection: Reflection | None = None
    why: str = ""
    """The value that was missing, or the fault."""


@dataclass(frozen=True)
class Runnable:
    rule: Rule
    judge: Callable[[Variables], tuple[str, dict[str, Any]] | None]
    """Gives the suggestion and the values behind it, if the rule fires."""

    def applies(self, event: Event, scene: str) -> bool:
        rule = self.rule
        if rule.on != event or rule.state == "retired":
            return False
        return not rule.scenes or name_key(scene) in map(name_key, rule.scenes)

    def run(self, facts: Variables, scrub_secrets: bool = False) -> Verdict:
        rule = self.rule
        try:
            found = self.judge(facts)
            if found is None:
                return Verdict(rule, "silent")
            fields = dict(
                tag_type=rule.tag_type or rule.id,
                severity=rule.severity,
                rule_id=rule.id,
                rule_version=rule.version,
            )
            fields |= dict(
                suggestion=found[0][:4000],
                values={name: _kept(value) for name, value in found[1].items()},
            )
            # A rule file can only repeat stored values, which are already scrubbed. A function may say anything.
            return Verdict(
                rule,
                "fired",
                checked(Reflection, fields)
                if rule.when
                else accept(Reflection, fields, scrub_secrets=scrub_secrets),
            )
        except UnknownValueError as error:
            return Verdict(rule, "skipped", why=str(error.args[0]))
        except NotUnderLockError:
            raise
        except Exception as error:
            return Verdict(
                rule, "failed", why=f"{type(error).__name__}: {getattr(error, 'message', error)}"
            )


def compiled(rule: Rule) -> Runnable:
    from casegraph.reflection_rules.expression import Expression
    from casegraph.reflection_rules.template import Template

    expression, template = (
        Expression(rule.when or "false", rule.on),
        Template(rule.suggestion, rule.on),
    )

    def judge(facts: Variables) -> tuple[str, dict[str, Any]] | None:
        holds, read = expression.test(facts)
        return (template.render(facts), read | facts.sources(read)) if holds else None

    return Runnable(rule, judge)


def from_function(rule: Rule, function: Function) -> Runnable:
    from casegraph.reflection_rules.template import Template

    template = Template(rule.suggestion or rule.id, rule.on)

    def judge(facts: Variables) -> tuple[str, dict[str, Any]] | None:
        watched = facts.watched()
        answer = function(watched)
        if not answer:
            return None
        return answer if isinstance(answer, str) else template.render(facts), watched.read

    return Runnable(rule, judge)


def run_all(
    rules: Iterable[Runnable], event: Event, facts: Variables, scrub_secrets: bool = False
) -> list[Verdict]:
    return [each.run(facts, scrub_secrets) for each in rules if each.applies(event, facts["scene"])]


def report_faults(verdicts: Iterable[Verdict]) -> None:
    """Only the kind of fault is logged: its message may quote an episode, which a log could not erase."""
    for verdict in verdicts:
        if verdict.result == "failed":
            log.warning(
                "Rule %s failed with %s. See `casegraph rules backtest`.",
                verdict.rule.id,
                verdict.why.split(":")[0],
            )


def _kept(value: Any) -> Any:
    """A long value is summed up, as the episode itself holds it."""
    if isinstance(value, str):
        return value[:_LONGEST_KEPT]
    return (
        f"{len(value)} items"
        if isinstance(value, list | dict) and len(str(value)) > _LONGEST_KEPT
        else value
    )
