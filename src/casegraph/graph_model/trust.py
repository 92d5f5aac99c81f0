"""The one place that says what is confirmed: the trajectory as it stood when a curator last
confirmed its cause.

Actions, precedents, lessons, skills and contexts all read `confirmed_part`. Only `all_confirmed`
and `confirmed_unseen` set the marks that it goes by, and only a confirmation calls those. A
curator's later retraction is `upheld`, and counts without confirming anything else.
"""

from itertools import pairwise, takewhile

from casegraph.graph_model.known import known_at_first
from casegraph.graph_model.models import Decision, Episode


def all_confirmed(episode: Episode) -> Episode:
    """With every step and outcome that it now holds marked as confirmed."""
    decisions = tuple(_marked(each, tokens_too=True) for each in episode.decisions)
    proposals = tuple(each.model_copy(update={"late": False}) for each in episode.proposals)
    return episode.model_copy(update={"decisions": decisions, "proposals": proposals})


def confirmed_unseen(episode: Episode) -> Episode:
    """As a file confirms it. Nobody has looked at what tokens recorded, so that stays out."""
    count = steps_before_a_token(episode)
    confirmed = [_marked(each, tokens_too=False) for each in episode.decisions[:count]]
    return episode.model_copy(update={"decisions": (*confirmed, *episode.decisions[count:])})


def none_confirmed(episode: Episode) -> Episode:
    """With the marks of an episode that was never resolved."""
    decisions = []
    for step in episode.decisions:
        outcomes = tuple(each.model_copy(update={"confirmed": False}) for each in step.outcomes)
        unmarked = {"confirmed": False, "upheld": False, "outcomes": outcomes}
        decisions.append(step.model_copy(update=unmarked))
    proposals = tuple(each.model_copy(update={"late": False}) for each in episode.proposals)
    return episode.model_copy(update={"decisions": tuple(decisions), "proposals": proposals})


def steps_before_a_token(episode: Episode) -> int:
    """The opening always counts. A step after a token's does not, as it carries its conditions."""
    later = takewhile(lambda step: step.recorded_by is None, episode.decisions[1:])
    return 1 + len(list(later))


def confirmed_part(episode: Episode) -> Episode | None:
    """The episode without what was added after its confirmation; None while it is open."""
    if episode.cause is None:
        return None
    if not has_late_steps(episode) and not any(each.late for each in episode.proposals):
        return episode
    decisions = tuple(confirmed_outcomes(each) for each in episode.decisions if each.is_settled)
    proposals = tuple(each for each in episode.proposals if not each.late)
    part = episode.with_decisions(decisions).model_copy(update={"proposals": proposals})
    if decisions[-1].confirmed:
        return part
    # An upheld retraction carries the conditions of the late steps before it.
    return part.with_added_conditions().with_known_conditions()


def as_counted(episode: Episode) -> Episode:
    """As it is searched and drawn: no step carries the conditions of another that was retracted.

    Among the confirmed steps, only a retraction that a curator stands behind counts.
    """
    if not any(step.retracts for step in episode.decisions):
        return episode
    cancelled = {step.retracts for step in episode.decisions if step.is_settled}
    opening, *later = episode.decisions
    decisions = [opening]
    known_when_confirmed = known_now = known_at_first(opening.conditions, opening.telemetry)
    for step in later:
        given = step.added_conditions
        retracted = step.id in cancelled if step.confirmed else step.retracted
        known = (known_when_confirmed if step.confirmed else known_now).after(given, step.telemetry)
        counted = {"conditions": known.conditions, "retracted": retracted}
        decisions.append(step.model_copy(update=counted))
        if not retracted:
            known_when_confirmed = known
        if not step.retracted:
            known_now = known_now.after(given, step.telemetry)
    return episode.model_copy(update={"decisions": tuple(decisions)})


def has_late_steps(episode: Episode) -> bool:
    """Whether a step or an outcome was added after the cause was confirmed."""
    return episode.cause is not None and not all(
        decision.is_settled and all(outcome.confirmed for outcome in decision.outcomes)
        for decision in episode.decisions
    )


def teaches(episode: Episode) -> bool:
    """Whether a scene learns from it. A copy of an imported row does once a curator has seen it."""
    is_only_a_copy = episode.repeat and len(episode.all_confirmations) == 1
    return episode.cause is not None and not is_only_a_copy


def marks_are_consistent(episode: Episode) -> bool:
    """Whether some history of writes could have left these marks, for a trajectory from a file."""
    decisions = episode.decisions
    if decisions[0].confirmed != (episode.cause is not None):
        return False
    if any(later.confirmed and not earlier.confirmed for earlier, later in pairwise(decisions)):
        return False
    confirmed = {decision.id for decision in decisions if decision.confirmed}
    if any(decision.upheld and decision.retracts not in confirmed for decision in decisions):
        return False
    unconfirmed = (decision for decision in decisions if not decision.confirmed)
    return not any(outcome.confirmed for decision in unconfirmed for outcome in decision.outcomes)


def _marked(decision: Decision, *, tokens_too: bool) -> Decision:
    outcomes = tuple(
        outcome.model_copy(update={"confirmed": tokens_too or outcome.recorded_by is None})
        for outcome in decision.outcomes
    )
    return decision.model_copy(update={"confirmed": True, "outcomes": outcomes})


def confirmed_outcomes(decision: Decision) -> Decision:
    outcomes = tuple(outcome for outcome in decision.outcomes if outcome.confirmed)
    return decision.model_copy(update={"outcomes": outcomes})
