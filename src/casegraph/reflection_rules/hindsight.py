"""Which of an episode's reflections still teach, now that the rest of it is known.

A rule fires on what was known at the time. Reflections stay stored as they were drawn, and what
later steps overturned is only left out of the lessons.
"""

from collections.abc import Iterator
from typing import NamedTuple

from casegraph.graph_model.curation import Curation
from casegraph.graph_model.models import CONFIRMATION, Decision, Episode, Outcome, Reflection
from casegraph.graph_model.progress import attempts_in
from casegraph.reflection_rules import steps_so_far

_AGAINST_THE_ACTION = (
    "weak_evidence",
    "repeated_failure",
    "failed_precedent",
    "unconfirmed_action",
)
"""The built-in rules whose lesson is always that the action was no good."""
_AS_EXPECTED = 0.15
"""The deviation up to which `data_gap` is silent."""


class Drawn(NamedTuple):
    reflection: Reflection
    overturned: bool = False
    """Whether it was a false alarm, if the built-in rule of its id drew it."""
    failed_action: str | None = None
    """The name of the action that it is about, unless that worked in the episode."""


def drawn_from(episode: Episode, curation: Curation) -> Iterator[Drawn]:
    """Leaves out those of retracted steps, and of checks that came before an action took effect."""
    fixes = fixes_in(episode, curation)
    for position, decision in enumerate(episode.decisions):
        if decision.retracted or not any(each.reflections for each in decision.outcomes):
            continue
        action = curation.action(episode.scene, decision.text)
        failed_action = action if decision.is_action and action not in fixes else None
        for outcome in decision.outcomes:
            if _was_too_early(decision, outcome):
                continue
            for reflection in outcome.reflections:
                overturned = _was_unfounded(reflection, episode, position, outcome)
                if action in fixes and _blames_the_action(reflection, decision):
                    overturned = True
                yield Drawn(reflection, overturned, failed_action)
    for reflection in episode.reflections:
        yield Drawn(reflection, overturned=_was_only_another_name(reflection, episode, curation))


def fixes_in(episode: Episode, curation: Curation) -> set[str]:
    """The names of the actions that worked, with the one that the confirmation gives."""
    worked = [attempt.action for attempt in attempts_in(episode) if attempt.worked]
    return {curation.action(episode.scene, each) for each in (*worked, episode.action) if each}


def _was_only_another_name(reflection: Reflection, episode: Episode, curation: Curation) -> bool:
    """Whether curators have since merged the cause that was proposed with the confirmed one."""
    if reflection.rule_id != "misdiagnosis" or episode.cause is None:
        return False
    proposed = curation.canonical(episode.scene, str(reflection.values.get("proposed")))
    return proposed == curation.canonical(episode.scene, episode.cause)


def _was_too_early(decision: Decision, outcome: Outcome) -> bool:
    if outcome.metric != CONFIRMATION or outcome.success:
        return False
    return any(each.success for each in decision.outcomes if each.metric == CONFIRMATION)


def _blames_the_action(reflection: Reflection, decision: Decision) -> bool:
    if reflection.rule_id == "data_gap":
        return decision.succeeded is False
    return reflection.rule_id in _AGAINST_THE_ACTION


def _was_unfounded(
    reflection: Reflection, episode: Episode, position: int, outcome: Outcome
) -> bool:
    """The first versions of these rules stored much that today's would not."""
    decision = episode.decisions[position]
    match reflection.rule_id:
        case "data_gap":
            is_held_to_it = steps_so_far.is_expected_metric(decision, outcome)
            return not is_held_to_it or _ended_as_expected(decision, outcome)
        case "weak_evidence":
            return not _was_a_blind_first_failure(episode, position, outcome)
        case "repeated_failure":
            return not decision.is_action
        case "failed_precedent":
            # Version 1 counted open episodes and other causes, and did not say which it had.
            return reflection.rule_version == 1
    return False


def _ended_as_expected(decision: Decision, outcome: Outcome) -> bool:
    """Then it was read too early, or the expectation was about a metric that came later."""
    later = [each for each in decision.outcomes if each.version > outcome.version]
    deviations = (steps_so_far.deviation_of(each.value, decision.expected) for each in later)
    was_met = any(each is not None and each <= _AS_EXPECTED for each in deviations)
    return was_met and decision.succeeded is not False


def _was_a_blind_first_failure(episode: Episode, position: int, outcome: Outcome) -> bool:
    return (
        outcome.metric != CONFIRMATION
        and steps_so_far.is_new_failure(episode.decisions[position], outcome)
        and not steps_so_far.groundwork(episode, position)
        and not steps_so_far.failed_before(episode, position)
    )
