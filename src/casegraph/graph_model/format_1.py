"""Reads what format 1 left unsaid: which steps and outcomes were there at the confirmation."""

from itertools import pairwise

from casegraph.graph_model.models import Episode, Finding
from casegraph.graph_model.typos import is_respelling


def with_confirmed_steps(episode: Episode) -> Episode:
    """A resolved episode of format 1, marked as its confirmation would mark it today."""
    confirmation = _last_to_confirm_steps(episode)
    last_version = _last_version_before(episode, confirmation)
    decisions = list(episode.decisions)
    for position, decision in enumerate(decisions[: confirmation.after]):
        outcomes = tuple(
            outcome.model_copy(update={"confirmed": outcome.version <= last_version})
            for outcome in decision.outcomes
        )
        decisions[position] = decision.model_copy(update={"confirmed": True, "outcomes": outcomes})
    proposals = tuple(
        proposal.model_copy(update={"late": not _came_before(proposal, confirmation)})
        for proposal in episode.proposals
    )
    return episode.model_copy(update={"decisions": tuple(decisions), "proposals": proposals})


def _last_to_confirm_steps(episode: Episode) -> Finding:
    """The first always does. A later one does if it is a curator's, and mends more than a typo.

    Format 1 did not say which steps a token recorded, so an import's first cause confirms them all.
    """
    last = episode.confirmations[0]
    for previous, confirmation in pairwise(episode.confirmations):
        is_imported = confirmation.write_hash is None
        if not is_imported and not is_respelling(previous.cause, confirmation.cause):
            last = confirmation
    return last


def _last_version_before(episode: Episode, confirmation: Finding) -> int:
    """Each write raised the version by one, and outcomes kept theirs. So among the outcomes that
    followed the last confirmed step, the first gap in the versions is the confirmation.

    Their times cannot settle it, because an agent may give any time.
    """
    if _came_with_the_case(episode, confirmation):
        return 1
    outcomes = [outcome for decision in episode.decisions for outcome in decision.outcomes]
    earlier_outcomes = [each.version for each in outcomes if each.after < confirmation.after]
    in_doubt = sorted(each.version for each in outcomes if each.after == confirmation.after)
    earlier_confirmations = episode.confirmations[: episode.confirmations.index(confirmation)]
    other_writes = (
        confirmation.after
        + sum(_came_before(each, confirmation) for each in episode.proposals)
        + sum(not _came_with_the_case(episode, each) for each in earlier_confirmations)
    )
    last = max(earlier_outcomes, default=1)
    for outcome_count, version in enumerate(in_doubt, start=len(earlier_outcomes) + 1):
        if version > other_writes + outcome_count:
            break
        last = version
    return last


def _came_with_the_case(episode: Episode, confirmation: Finding) -> bool:
    is_first = confirmation is episode.confirmations[0]
    return is_first and confirmation.write_hash is None and confirmation.after == 1


def _came_before(proposal: Finding, confirmation: Finding) -> bool:
    return (proposal.after, proposal.time) <= (confirmation.after, confirmation.time)
