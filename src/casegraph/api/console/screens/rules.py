"""The reflection rules: how often each fires, their states, and the versions of their set."""

from http import HTTPStatus
from typing import Annotated, NamedTuple

from pydantic import Field

from casegraph.api.console.routing import Screen
from casegraph.api.console.screens import rules_editor
from casegraph.api.console.visit import Answer, Page, Redirect, Visit
from casegraph.core.validation import Model
from casegraph.errors import ConflictError
from casegraph.pages.filters import link
from casegraph.reflection_rules.definition import RuleId, State
from casegraph.reflection_rules.editing import Difference, differences
from casegraph.reflection_rules.rollout import tried_by
from casegraph.reflection_rules.rule_set import RuleSet

screen = Screen("Rules", "/rules")
screen("GET", "/rules/new", "curator")(rules_editor.new)
screen("POST", "/rules/new", "curator")(rules_editor.submit)
screen("GET", "/rules/rule", "reader")(rules_editor.show)
screen("POST", "/rules/rule", "curator")(rules_editor.submit)

_VERSIONS_A_PAGE = 10
_Version = Annotated[int, Field(ge=0)]


class _Paging(Model):
    start: _Version | None = None


class _StateChange(Model):
    id: RuleId
    state: State
    based_on: _Version


class _Rollback(Model):
    to: _Version
    based_on: _Version | None = None


class _Change(NamedTuple):
    rule_set: RuleSet
    differences: list[Difference]


@screen("GET", "/rules", "reader")
def list_rules(visit: Visit) -> Answer:
    rules = visit.memory.rules
    statuses = rules.list()
    values = {
        "own": [each for each in statuses if each.source != "built-in"],
        "built_in": [each for each in statuses if each.source == "built-in"],
        "current": rules.current(),
    }
    return Page("rules/list.html", values)


@screen("POST", "/rules/state", "curator")
def set_state(visit: Visit) -> Answer:
    given = rules_editor.filled_in(_StateChange, visit)
    rules = visit.memory.rules
    original = tried_by(given.id, rules.current())
    try:
        rules.set_state(given.id, given.state, based_on=given.based_on)
    except ConflictError as error:
        return rules_editor.rule_page(visit, given.id, refusal=str(error))
    if original and given.state != "shadow":
        outcome = f"replaced {original}" if given.state == "active" else "ended"
        return Redirect(link("/rules/rule", id=original), f"The trial has {outcome}.")
    return Redirect("/rules", f"{given.id} {rules_editor.STATES[given.state]}.")


@screen("GET", "/rules/history", "reader")
def history(visit: Visit) -> Answer:
    rules = visit.memory.rules
    current = rules.current()
    start = rules_editor.filled_in(_Paging, visit).start
    newest = current.version if start is None else start
    older = max(newest - _VERSIONS_A_PAGE, 0)
    changes = []
    after = rules.version(newest)
    for version in reversed(range(older, newest)):
        before = rules.version(version)
        changes.append(_Change(after, differences(before, after)))
        after = before
    return Page("rules/history.html", {"changes": changes, "current": current, "older": older})


@screen("GET", "/rules/rollback", "curator")
def preview_rollback(visit: Visit) -> Answer:
    return _rollback_page(visit, rules_editor.filled_in(_Rollback, visit).to)


@screen("POST", "/rules/rollback", "curator")
def roll_back(visit: Visit) -> Answer:
    given = rules_editor.filled_in(_Rollback, visit)
    try:
        after = visit.memory.rules.rollback(given.to, based_on=given.based_on)
    except ConflictError as error:
        return _rollback_page(visit, given.to, refusal=str(error))
    notice = f"The rules of set {given.to} are back in force, as set {after.version}."
    return Redirect("/rules/history", notice)


def _rollback_page(visit: Visit, to: int, refusal: str = "") -> Page:
    rules = visit.memory.rules
    current, target = rules.current(), rules.version(to)
    values = {
        "current": current,
        "target": target,
        "differences": differences(current, target),
        "withdrawn": current.withdrawn_by(target.rules),
        "refusal": refusal,
    }
    return Page("rules/rollback.html", values, HTTPStatus.CONFLICT if refusal else HTTPStatus.OK)
