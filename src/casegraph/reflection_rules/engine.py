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

# In characters, by judgement. Each reflection is stored in its episode, which must stay small.
_LONGEST_SUGGESTION = 4000
_LONGEST_VALUE = 200

log = logging.getLogger("casegraph.rules")


class NotUnderLockError(Exception):
    """A value cannot be worked out inside a transaction. The engine lets the writer catch it."""


class Verdict(NamedTuple):
    rule: Rule
    result: Result
    reflection: Reflection | None = None
    why: str = ""
    """The value that was missing, or the fault."""


class Suggestion(NamedTuple):
    """What a rule says when it fires, and the values behind that."""

    suggestion: str
    values: dict[str, Any]


@dataclass(frozen=True)
class Runnable:
    rule: Rule
    judge: Callable[[Variables], Suggestion | None]
    """Gives None where the rule does not fire."""

    def applies(self, event: Event, variables: Variables) -> bool:
        rule = self.rule
        if rule.on != event or rule.state == "retired":
            return False
        names = set(map(name_key, [variables["scene"], *variables.former_scenes]))
        return not rule.scenes or not names.isdisjoint(map(name_key, rule.scenes))

    def run(self, variables: Variables, scrub_secrets: bool = False) -> Verdict:
        try:
            lesson = self.judge(variables)
            if lesson is None:
                return Verdict(self.rule, "silent")
            return Verdict(self.rule, "fired", self._reflection(lesson, scrub_secrets))
        except UnknownValueError as error:
            return Verdict(self.rule, "skipped", why=str(error.args[0]))
        except NotUnderLockError:
            raise
        except Exception as error:
            message = getattr(error, "message", error)
            return Verdict(self.rule, "failed", why=f"{type(error).__name__}: {message}")

    def _reflection(self, lesson: Suggestion, scrub_secrets: bool) -> Reflection:
        rule = self.rule
        fields = {
            "tag_type": rule.tag_type or rule.id,
            "severity": rule.severity,
            "rule_id": rule.id,
            "rule_version": rule.version,
            "suggestion": lesson.suggestion[:_LONGEST_SUGGESTION],
            "values": {name: _shortened(value) for name, value in lesson.values.items()},
        }
        if rule.when:
            # A rule file can only repeat stored values, which are already scrubbed.
            return checked(Reflection, fields)
        return accept(Reflection, fields, scrub_secrets=scrub_secrets)


def compiled(rule: Rule) -> Runnable:
    # Imported here, so that a program that runs no rules never loads rule-engine.
    from casegraph.reflection_rules.expression import Expression
    from casegraph.reflection_rules.template import Template

    expression = Expression(rule.when or "false", rule.on)
    template = Template(rule.suggestion, rule.on)

    def judge(variables: Variables) -> Suggestion | None:
        holds, read = expression.test(variables)
        if not holds:
            return None
        return Suggestion(template.render(variables), read | variables.sources(read))

    return Runnable(rule, judge)


def from_function(rule: Rule, function: Function) -> Runnable:
    from casegraph.reflection_rules.template import Template

    template = Template(rule.suggestion or rule.id, rule.on)

    def judge(variables: Variables) -> Suggestion | None:
        watched = variables.watched()
        answer = function(watched)
        if not answer:
            return None
        suggestion = answer if isinstance(answer, str) else template.render(variables)
        return Suggestion(suggestion, watched.read)

    return Runnable(rule, judge)


def run_all(
    rules: Iterable[Runnable], event: Event, variables: Variables, scrub_secrets: bool = False
) -> list[Verdict]:
    return [each.run(variables, scrub_secrets) for each in rules if each.applies(event, variables)]


def report_faults(verdicts: Iterable[Verdict]) -> None:
    """Logs only each fault's kind. Its message may quote an episode, which a log cannot erase."""
    for verdict in verdicts:
        if verdict.result == "failed":
            kind, _, _ = verdict.why.partition(":")
            log.warning(
                "Rule %s failed with %s. See `casegraph rules backtest`.", verdict.rule.id, kind
            )


def _shortened(value: Any) -> Any:
    """A long value is summed up, as the episode itself holds it."""
    if isinstance(value, str):
        return value[:_LONGEST_VALUE]
    if isinstance(value, list | dict) and len(str(value)) > _LONGEST_VALUE:
        return f"{len(value)} items"
    return value
