"""The steps of rolling a rule out. Each gives the applied rules as they would then be."""

import zlib
from collections.abc import Iterable, Mapping, Sequence

from casegraph.errors import ConflictError, InvalidInputError, NotFoundError
from casegraph.reflection_rules.definition import Examples, Rule, State
from casegraph.reflection_rules.editing import are_alike, differences
from casegraph.reflection_rules.loading import LoadedRule, built_in
from casegraph.reflection_rules.rule_set import RuleSet

TRIAL = ".trial"
"""Ends the id under which a change runs in shadow, beside the rule that it is to replace."""


def in_shadow(loaded: Sequence[LoadedRule], current: RuleSet) -> list[LoadedRule]:
    """A change to an active rule takes another id, so that the rule goes on teaching."""
    in_force = current.in_force()
    shadows = []
    for each in loaded:
        id = each.rule.id
        is_change = id in in_force and in_force[id].state == "active"
        if is_change:
            each = each.under_id(id + TRIAL)
        shadows.append(each.changed(state="shadow"))
    return shadows


def tried_by(id: str, current: RuleSet) -> str | None:
    """The id of the rule that this one is a trial of."""
    original = id.removesuffix(TRIAL)
    return original if original != id and original in current.in_force() else None


def trial_bases(rules: tuple[Rule, ...], known: Mapping[str, int]) -> dict[str, int]:
    """Of the trials among `rules`. One that is not `known` begins now."""
    after = RuleSet(rules=rules)
    bases = {}
    for rule in rules:
        original = tried_by(rule.id, after)
        if original:
            bases[rule.id] = known.get(rule.id, _digest(after.in_force()[original]))
    return bases


def refuse_if_overtaken(trial: str, current: RuleSet) -> None:
    original = tried_by(trial, current)
    if original is None or trial not in current.trial_bases:
        return
    if current.trial_bases[trial] != _digest(current.in_force()[original]):
        raise ConflictError(
            f"{original} has changed since this trial began, and the trial would undo that, so "
            f"nothing was done. Make your change to {original} as it is now, and run that in "
            "shadow or apply it."
        )


def with_state(current: RuleSet, id: str, state: State) -> tuple[Rule, ...]:
    applied = {rule.id: rule for rule in current.rules}
    rule = current.in_force().get(id)
    if rule and rule.when:
        applied[id] = rule.model_copy(update={"state": state, "examples": Examples()})
        if are_alike(applied[id], built_in().get(id)):
            del applied[id]
    elif state == "retired":
        applied[id] = Rule(id=id, state=state)
    elif state == "active":
        applied.pop(id, None)
    else:
        raise InvalidInputError(f"{id} is a Python rule. Set its state where it is registered.")
    return _in_order(applied)


def without(rules: Iterable[Rule], id: str) -> tuple[Rule, ...]:
    return tuple(rule for rule in rules if rule.id != id)


def refuse_if_changed(seen: RuleSet, current: RuleSet, ids: Sequence[str] | None) -> None:
    """Others' changes to other rules are no obstacle. With no `ids`, every rule counts."""
    changed = [each.id for each in differences(seen, current) if ids is None or each.id in ids]
    if changed:
        raise ConflictError(
            f"{', '.join(changed)} changed after set {seen.version}, which you began from, "
            f"so nothing was done. Look at set {current.version}, by {current.by}, and try again."
        )


def no_rule(id: str) -> NotFoundError:
    return NotFoundError(f"There is no rule {id!r}.")


def _digest(rule: Rule) -> int:
    return zlib.crc32(rule.model_dump_json(exclude={"examples"}, exclude_defaults=True).encode())


def _in_order(rules: Mapping[str, Rule]) -> tuple[Rule, ...]:
    return tuple(rules[id] for id in sorted(rules))
