"""One episode, as the terminal shows it."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

from rich.tree import Tree

from casegraph.api.cli.console import complain, safe, say, shortened, show
from casegraph.api.cli.views import listed, spelled
from casegraph.api.provenance import UNCONFIRMED, correction_in_words, provenance, with_note

if TYPE_CHECKING:
    from casegraph.graph_model.models import Decision, Episode, Outcome, Reflection

_VERDICTS = {True: "worked", False: "failed", None: ""}
_SIGNAL_WIDTH = 200
"""Chosen by eye: a log line may run to pages."""
_OPTIONAL_FIELDS = ("component", "detail", "action", "owner", "agent", "url", "metadata")


def show_episode(episode: "Episode") -> None:
    title = f"{episode.id}  {episode.scene}  {episode.time:%Y-%m-%d %H:%M} UTC  {episode.status}"
    tree = Tree(safe(title, "bold"))
    for decision in episode.decisions:
        _add_decision(tree, episode, decision)
    for proposal in episode.proposals:
        note = UNCONFIRMED if proposal.late else ""
        tree.add(safe(with_note(f"proposed: {proposal.cause}", note)))
    if episode.cause:
        curator = episode.confirmations[-1].by
        tree.add(safe(f"cause: {episode.cause} (confirmed by {curator})", "bold"))
    if episode.also:
        tree.add(safe(f"also: {'; '.join(episode.also)}"))
    for name in _OPTIONAL_FIELDS:
        value = getattr(episode, name)
        if value:
            tree.add(safe(f"{name}: {value}"))
    _add_reflections(tree, episode.reflections)
    for correction in episode.corrections:
        tree.add(safe(f"corrected: {correction_in_words(episode, correction)}"))
    show(tree)


def report_late_steps(before: "Episode", after: "Episode") -> None:
    """Names what a further confirmation has taken in, which the curator may never have seen."""
    lines = list(_newly_confirmed(before, after))
    if before.cause and lines:
        complain("This also confirmed what was added since the last confirmation:")
        for line in lines:
            complain(f"  {line}")


def show_confirmation(episode: "Episode") -> None:
    curator = episode.confirmations[-1].by
    place = f", in {episode.component}" if episode.component else ""
    say(f"{episode.id}: the cause is {episode.cause}{place}, confirmed by {curator}.")
    if episode.also:
        say(f"Contributing: {'; '.join(episode.also)}.")
    if episode.action:
        say(f"The fix: {episode.action}")


def _newly_confirmed(before: "Episode", after: "Episode") -> Iterator[str]:
    earlier = {decision.id: decision for decision in before.decisions if decision.is_settled}
    for decision in after.decisions:
        step = shortened(_decision_line(decision))
        known = earlier.get(decision.id)
        if decision.confirmed and known is None:
            yield with_note(step, _author(decision.recorded_by or decision.agent))
        known_outcomes = {each.id for each in known.outcomes if each.confirmed} if known else set()
        for outcome in decision.outcomes:
            if outcome.confirmed and outcome.id not in known_outcomes:
                line = f"{shortened(_outcome_line(outcome))}, of {step}"
                yield with_note(line, _author(outcome.recorded_by))


def _author(name: str | None) -> str:
    return f"by {name}" if name else "author not recorded"


def _add_decision(tree: Tree, episode: "Episode", decision: "Decision") -> None:
    from casegraph.graph_model.empty_checks import in_words
    from casegraph.graph_model.models import SIGNAL
    from casegraph.graph_model.read_conditions import given_with

    label = safe(with_note(_decision_line(decision), provenance(episode, decision)))
    is_opening = decision is episode.decisions[0]
    if not is_opening:
        label.append(safe(f"  ({decision.id})", "dim"))
    branch = tree.add(label)
    given = given_with(decision)
    if given:
        branch.add(safe(f"conditions: {listed(given)}"))
    if decision.telemetry:
        _add_telemetry(branch, episode, decision)
    if decision.retracts:
        branch.add(safe(f"retracts: {decision.retracts}"))
    if decision.empty:
        branch.add(safe(in_words(decision.empty)))
    if decision.expected is not None:
        branch.add(safe(f"expected: {spelled(decision.expected)}"))
    for item in decision.evidence:
        if decision.telemetry and item.source_type == SIGNAL:
            continue
        source = f"{item.source_type} {item.source_id}"
        about = f"relevance {item.relevance:g}, {item.status}"
        branch.add(safe(f"evidence: {source} ({about}) {item.summary or ''}"))
    for outcome in decision.outcomes:
        if outcome is _verdict(decision):
            _add_reflections(branch, outcome.reflections)
            continue
        line = with_note(_outcome_line(outcome), provenance(episode, outcome))
        _add_reflections(branch.add(safe(line)), outcome.reflections)


def _add_telemetry(tree: Tree, episode: "Episode", decision: "Decision") -> None:
    """A signal that an earlier step shows is not told again."""
    from casegraph.api.readings import reading_in_words
    from casegraph.graph_model.models import SIGNAL

    branch = tree.add(safe(f"telemetry: {reading_in_words(decision)}"))
    earlier = takewhile(lambda step: step is not decision, episode.decisions)
    told = {item.summary for step in earlier if not step.retracted for item in step.evidence}
    for item in decision.evidence:
        if item.source_type == SIGNAL and item.summary not in told:
            branch.add(safe(f"signal: {shortened(item.summary or '', _SIGNAL_WIDTH)}"))


def _decision_line(decision: "Decision") -> str:
    verdict = _verdict(decision)
    if decision.rules_out or decision.retracts:
        # Its text says what kind of step it is.
        line = decision.text
    elif verdict:
        line = f"attempt, {_VERDICTS[verdict.success]}: {decision.text}"
    else:
        line = ": ".join(filter(None, (decision.decision_type, decision.text)))
    return with_note(line, "retracted" if decision.retracted else "")


def _verdict(decision: "Decision") -> "Outcome | None":
    """The outcome that was recorded with an attempt, if that is all that followed it."""
    from casegraph.graph_model.models import WORKED

    if len(decision.outcomes) != 1:
        return None
    (outcome,) = decision.outcomes
    is_verdict = outcome.id == outcome.metric == WORKED and outcome.success is not None
    return outcome if is_verdict and outcome.confirmed == decision.confirmed else None


def _outcome_line(outcome: "Outcome") -> str:
    reading = f"{outcome.metric} = {spelled(outcome.value)} {outcome.unit or ''}"
    return " ".join(f"outcome: {reading} {_VERDICTS[outcome.success]}".split())


def _add_reflections(tree: Tree, reflections: "Sequence[Reflection]") -> None:
    for reflection in reflections:
        tree.add(safe(f"reflection: {reflection.tag_type}: {reflection.suggestion}"))
