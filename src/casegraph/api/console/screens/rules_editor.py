"""One rule's page: its text, and testing, backtesting and applying a change to it."""

from dataclasses import dataclass, field, replace
from http import HTTPStatus
from typing import Annotated, Literal, NamedTuple, TypeVar

from pydantic import Field

from casegraph.api.console.visit import Answer, Page, Redirect, Visit
from casegraph.core.validation import Model, checked
from casegraph.errors import BadRulesError, ConflictError, InvalidInputError, NotFoundError
from casegraph.facade.rules import Rules
from casegraph.pages.filters import link
from casegraph.reflection_rules.backtest import Backtest
from casegraph.reflection_rules.definition import Rule
from casegraph.reflection_rules.editing import Difference, as_text, differences
from casegraph.reflection_rules.faults import Fault
from casegraph.reflection_rules.loading import RuleText, built_in
from casegraph.reflection_rules.rollout import TRIAL, no_rule, tried_by
from casegraph.reflection_rules.variables import described

Form = TypeVar("Form", bound=Model)

_BACKTEST_EPISODES = 500
"""The newest so many are replayed, so that the page is as quick for any size of history."""
STATES = {
    "active": "is active",
    "shadow": "runs in shadow: it is counted, and teaches nothing",
    "retired": "is retired, and its lessons are withdrawn",
}
_MOST_FAULTS = 20
_EXCERPT = 60
"""Characters that are shown on each side of a fault."""
_STARTER = """\
id: my_rule
description: An action failed at high load.
when: success == false and conditions.load > 0.9
suggestion: '"{decision}" failed at {conditions.load:.0%} load. Shed load first.'
severity: medium
examples:
  fires:
    - {success: false, conditions: {load: 0.95}}
  silent:
    - {success: false, conditions: {load: 0.65}}
"""


class _Submission(Model):
    step: Literal["test", "backtest", "shadow", "apply"] = "test"
    based_on: Annotated[int, Field(ge=0)]
    scene: str | None = None


class _ShownFault(NamedTuple):
    """The fault's line is cut in three, around the word at which it lies."""

    fault: Fault
    before: str = ""
    word: str = ""
    after: str = ""


@dataclass(frozen=True)
class _Editor:
    text: str
    based_on: int
    """The version of the set that the text was drawn from."""
    scene: str | None = None
    faults: list[_ShownFault] = field(default_factory=list)
    tested: list[Rule] = field(default_factory=list)
    backtest: Backtest | None = None
    others_changes: list[Difference] = field(default_factory=list)

    @property
    def caret(self) -> int | None:
        """How many characters come before the first fault."""
        position = self.faults[0].fault.position if self.faults else None
        if position is None:
            return None
        earlier = self.text.splitlines(keepends=True)[: position.line - 1]
        return sum(map(len, earlier)) + position.column - 1


def filled_in(form: type[Form], visit: Visit) -> Form:
    return checked(form, {name: visit.optional(name) for name in form.model_fields})


def new(visit: Visit) -> Answer:
    return rule_page(visit, None, _Editor(_STARTER, visit.memory.rules.current().version))


def show(visit: Visit) -> Answer:
    return rule_page(visit, visit.required("id"))


def submit(visit: Visit) -> Answer:
    given = filled_in(_Submission, visit)
    rules = visit.memory.rules
    id = visit.optional("id")
    editor = _Editor(visit.fields.get("text", ""), given.based_on, given.scene)
    source = RuleText(editor.text)
    try:
        tested = list(rules.test(source))
        if given.step in ("shadow", "apply"):
            _refuse_taken_ids(rules, tested, id)
            return _put_in_force(rules, source, tested, given)
        editor = replace(editor, tested=tested)
        if given.step == "backtest":
            replayed = rules.backtest(source, scene=given.scene, latest=_BACKTEST_EPISODES)
            editor = replace(editor, backtest=replayed)
    except BadRulesError as error:
        faults = [each for each in error.faults if isinstance(each, Fault)][:_MOST_FAULTS]
        editor = replace(editor, faults=[_shown(each, editor.text) for each in faults])
    except ConflictError as error:
        # Now that the other change has been shown, the next attempt may replace it.
        current = rules.current()
        changes = differences(rules.version(editor.based_on), current)
        editor = replace(editor, based_on=current.version, others_changes=changes)
        return rule_page(visit, id, editor, refusal=str(error))
    except (InvalidInputError, NotFoundError) as error:
        editor = replace(editor, faults=[_ShownFault(Fault(str(error)))])
    return rule_page(visit, id, editor)


def _refuse_taken_ids(rules: Rules, given: list[Rule], edited: str | None) -> None:
    """A new rule must not take the place of one that its author has not seen."""
    others = {status.id for status in rules.list()} - {edited}
    taken = [rule.id for rule in given if rule.id in others]
    if taken:
        raise InvalidInputError(
            f"There is already a rule {', '.join(taken)}. "
            "Choose another id, or change that rule on its own page."
        )


def _put_in_force(
    rules: Rules, source: RuleText, tested: list[Rule], given: _Submission
) -> Redirect:
    before = rules.current()
    put = rules.shadow if given.step == "shadow" else rules.apply
    after = put(source, based_on=given.based_on)
    changed = [each.after for each in differences(before, after) if each.after]
    if not changed:
        return Redirect(link("/rules/rule", id=tested[0].id), "Saved. The rule is as it was.")
    states = " ".join(f"{rule.id} {STATES[rule.state]}." for rule in changed)
    notice = f"Set {after.version} is in force. {states}"
    return Redirect(link("/rules/rule", id=changed[0].id), notice)


def rule_page(
    visit: Visit, id: str | None, editor: _Editor | None = None, refusal: str = ""
) -> Page:
    """With no `editor`, the text is that of the rule in force. A Python rule has none."""
    rules = visit.memory.rules
    # Read first, so that a change made while the page is put together counts as unseen.
    current = rules.current()
    statuses = {status.id: status for status in rules.list()}
    if id is not None and editor is None:
        if id not in statuses:
            raise no_rule(id)
        if id in current.in_force() and current.in_force()[id].when:
            editor = _Editor(as_text(rules.get(id), built_in().get(id)), current.version)
    values = {
        "id": id,
        "status": statuses.get(id or ""),
        "original": statuses.get(tried_by(id or "", current) or ""),
        "trial": statuses.get(f"{id}{TRIAL}"),
        "current": current,
        "editor": editor,
        "refusal": refusal,
        "scenes": visit.memory.parts.index.scene_names(),
        "variables": described(),
        "backtest_episodes": _BACKTEST_EPISODES,
    }
    status = HTTPStatus.OK
    if refusal:
        status = HTTPStatus.CONFLICT
    elif editor and editor.faults:
        status = HTTPStatus.UNPROCESSABLE_ENTITY
    return Page("rules/rule.html", values, status)


def _shown(fault: Fault, text: str) -> _ShownFault:
    lines = text.splitlines()
    if fault.position is None or fault.position.line > len(lines):
        return _ShownFault(fault)
    line = lines[fault.position.line - 1]
    start = fault.position.column - 1
    before, after = line[:start], line[start:]
    if len(before) > _EXCERPT:
        before = "…" + before[-_EXCERPT:]
    if len(after) > _EXCERPT:
        after = after[:_EXCERPT] + "…"
    word, space, rest = after.partition(" ")
    return _ShownFault(fault, before, word, space + rest)
