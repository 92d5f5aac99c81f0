"""Which of an episode's successes ended the incident, as far as that episode alone can tell."""

from typing import NamedTuple

from casegraph.core.actions.containment import contained_in
from casegraph.core.actions.no_cures import is_housekeeping
from casegraph.core.placeholders import names_no_fix
from casegraph.core.terms import action_name, plain_wording
from casegraph.graph_model.models import Decision, Episode
from casegraph.graph_model.progress import attempt_of, is_said_to_fix

_LONGEST_READ = 300
"""Characters. By judgement, a longer text is not mere housekeeping."""


class Credit(NamedTuple):
    named: str | None
    """The action that the confirmation names, unless it is a placeholder."""
    cures: frozenset[int] = frozenset()
    """The positions of the steps that are credited."""
    contested: frozenset[int] = frozenset()
    """Those of several successes, any of which may have been the cure."""


def credit_in(confirmed: Episode) -> Credit:
    """`confirmed` is the confirmed part of an episode."""
    named = confirmed.action if confirmed.action and is_an_action(confirmed.action) else None
    steps = attempts_by_position(confirmed)
    if not steps:
        return Credit(named)
    successes = {at: step for at, step in steps.items() if _worked(step)}
    if named:
        cures = (at for at, step in successes.items() if _overlap(step.text, named))
        return Credit(named, frozenset(cures))

    repairs = {at: step for at, step in steps.items() if not _is_housekeeping(step)}
    last_failure = max((at for at in repairs if at not in successes), default=0)
    said = {at for at, step in successes.items() if is_said_to_fix(step)}
    candidates = {at for at in repairs if at > last_failure or at in said}
    if not candidates:
        return Credit(None, frozenset(said))
    are_several = len({action_name(steps[at].text) for at in candidates}) > 1
    return Credit(
        named=None,
        cures=frozenset((candidates & said) | {max(candidates)}),
        contested=frozenset(candidates if are_several else ()),
    )


def attempts_by_position(episode: Episode) -> dict[int, Decision]:
    steps = enumerate(episode.decisions[1:], start=1)
    return {at: step for at, step in steps if attempt_of(step) and is_an_action(step.text)}


def is_an_action(wording: str) -> bool:
    return not names_no_fix(wording)


def _overlap(wording: str, other: str) -> bool:
    one, two = action_name(wording), action_name(other)
    return one == two or one in contained_in(two) or two in contained_in(one)


def _is_housekeeping(step: Decision) -> bool:
    return len(step.text) <= _LONGEST_READ and is_housekeeping(plain_wording(step.text))


def _worked(step: Decision) -> bool:
    attempt = attempt_of(step)
    return attempt is not None and attempt.worked
