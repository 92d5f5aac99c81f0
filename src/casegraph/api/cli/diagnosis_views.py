"""A diagnosis, as the terminal shows it: what to do first, and then what that rests on."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from casegraph.api.cli.console import complain, say, shortened, show_table
from casegraph.api.cli.views import first_few, spelled
from casegraph.api.provenance import UNCONFIRMED, with_note
from casegraph.diagnosis.selection import (
    SUREST,
    foremost_lessons,
    is_unseen_plausible,
    leads_with_suspects,
    likely_cause,
    plausible_causes,
    plausible_suspects,
)

if TYPE_CHECKING:
    from casegraph.diagnosis.results import (
        Clue,
        Diagnosis,
        LikelyCause,
        NearEpisode,
        NextCheck,
        Step,
    )

# All chosen by eye, so that an answer fits on one screen.
_CELL_WIDTH = 50
_MOST_CLUES = 3
_MOST_RESULTS = 4
_MOST_PLANNED = 4
_MOST_LESSONS = 3
_MOST_SUSPECTS = 5
_SUSPECTS_IN_FULL = 2
_MOST_SIGNALS = 3
_SIGNAL_WIDTH = 200
CAUSES_SHOWN = 5


def show_diagnosis(
    diagnosis: "Diagnosis", most: int = CAUSES_SHOWN, episode_id: str | None = None
) -> None:
    """With `episode_id`, it also gives the command that records the next step."""
    are_suspects_first = leads_with_suspects(diagnosis)
    if are_suspects_first:
        show_suspects(diagnosis)
        say()
    show_steps(diagnosis, episode_id)
    say()
    show_causes(diagnosis, most)
    if diagnosis.suspects and not are_suspects_first:
        say()
        show_suspects(diagnosis)
    if diagnosis.signals:
        say("Other signals:" if diagnosis.suspects else "Signals:", "bold")
    for signal in diagnosis.signals:
        say(f"  - {shortened(signal.text, _SIGNAL_WIDTH)}")
    if diagnosis.nothing_stands_out:
        say("Nothing stands out in the telemetry.")
    if diagnosis.precedents:
        say("\nNearest episodes:", "bold")
    for precedent in diagnosis.precedents:
        say(f"  {_precedent_line(precedent)}")
        _detail("  Proposed cause", shortened(precedent.proposed_cause or "", _SIGNAL_WIDTH))
        _detail("  What was done", shortened(precedent.proposed_fix or "", _SIGNAL_WIDTH))
        _detail("  Source", shortened(precedent.url or "", _SIGNAL_WIDTH))
    show_lessons(diagnosis)
    for warning in diagnosis.warnings:
        complain(warning)


def show_live_diagnosis(diagnosis: "Diagnosis", episode_id: str) -> None:
    """Beneath an episode, where the lack of a diagnosis is no failure."""
    if diagnosis.degraded:
        complain(f"No diagnosis: {diagnosis.reason}")
    else:
        show_diagnosis(diagnosis, episode_id=episode_id)


def cause_in_brief(diagnosis: "Diagnosis") -> str:
    likely = likely_cause(diagnosis)
    if likely:
        return f"{likely.cause} ({min(likely.probability, SUREST):.0%})"
    if diagnosis.suspects:
        return f"Not seen before. Suspect: {diagnosis.suspects[0].component}"
    return "" if diagnosis.degraded else "Not seen before"


def show_steps(diagnosis: "Diagnosis", episode_id: str | None = None) -> None:
    """The next step, the plan, and what to avoid."""
    _show_next_step(diagnosis, episode_id)
    _show_plan(diagnosis)
    if diagnosis.avoid:
        say("Avoid:", "bold")
    for step in diagnosis.avoid:
        say(f"  - {shortened(step.name)}: {step.reason}")


def show_causes(diagnosis: "Diagnosis", most: int = CAUSES_SHOWN) -> None:
    if not diagnosis.causes and diagnosis.unconfirmed_guides:
        say("No cause is confirmed yet. Once one below is checked, run `casegraph resolve` on it.")
        return
    if not diagnosis.causes:
        say(
            "No confirmed cause to go on. "
            "Import past cases, or confirm one with `casegraph resolve`."
        )
        return
    if diagnosis.abstained:
        say(
            f"I have not seen this (novelty {diagnosis.novelty:.2f}). "
            "These are only the nearest known causes.",
            "bold",
        )
    for group in diagnosis.telling_groups:
        chance = min(group.probability, SUREST)
        say(f"One of the {len(group.causes)} causes under {group.name}: {chance:.0%}", "bold")
    headers = ("Cause", "Probability", "Precedents", "For", "Against", "Worked", "Failed")
    show_table(headers, map(_cause_row, plausible_causes(diagnosis)[:most]), drop_empty=True)
    if is_unseen_plausible(diagnosis):
        say(f"A cause that has not been seen here: {diagnosis.unseen:.0%}")
    if not diagnosis.calibrated:
        say(
            "This scene has too few confirmed cases to calibrate: "
            "take the probabilities as a ranking."
        )


def show_suspects(diagnosis: "Diagnosis") -> None:
    """A list, as a table would fold long names and log lines. Less is told of the later ones."""
    say("Suspects:", "bold")
    for rank, suspect in enumerate(plausible_suspects(diagnosis)[:_MOST_SUSPECTS]):
        say(f"  {min(suspect.probability, SUREST):>3.0%}  {shortened(suspect.component)}")
        most = _MOST_SIGNALS if rank < _SUSPECTS_IN_FULL else 1
        signals = [each.text.removeprefix(f"{suspect.component}.") for each in suspect.signals]
        for signal in signals[:most] or [f"No signal of its own, but {suspect.reason}"]:
            say(f"       - {shortened(signal, _SIGNAL_WIDTH)}")


def show_lessons(diagnosis: "Diagnosis") -> None:
    for lesson in foremost_lessons(diagnosis.lessons, _MOST_LESSONS):
        label = "" if lesson.confirmed else f", {UNCONFIRMED}"
        say(f"Lesson, {lesson.tag_type}: {lesson.in_words} ({_cited(lesson.episodes)}){label}")


def _show_next_step(diagnosis: "Diagnosis", episode_id: str | None) -> None:
    step = diagnosis.next_step
    if step is None:
        say("A fix has worked, so there is nothing more to try.", "bold")
    else:
        say(f"Next: {step.headline}{_odds(step)}", "bold")
        _detail("Why", step.reason)
        _detail("How", step.how)
        if not step.attach:
            _detail("Results", _pointers(step, diagnosis.next_checks))
        _detail("Episodes", _cited(step.episodes))
    if episode_id is not None:
        _detail("Record", _command_for(step, episode_id))


def _show_plan(diagnosis: "Diagnosis") -> None:
    """Escalating ends the sequence. Any fix that is planned after it is only a long shot."""
    in_turn: list[Step] = []
    long_shots: list[Step] = []
    has_escalated = diagnosis.next_step is not None and diagnosis.next_step.kind == "escalate"
    for step in diagnosis.plan[:_MOST_PLANNED]:
        (long_shots if has_escalated else in_turn).append(step)
        has_escalated = has_escalated or step.kind == "escalate"
    _list_steps("Then, in turn, while it is not settled:", in_turn)
    _list_steps("Long shots, while you wait for help:", long_shots)


def _list_steps(heading: str, steps: "Sequence[Step]") -> None:
    if steps:
        say(heading, "bold")
    for step in steps:
        say(f"  - {shortened(step.headline)}{_odds(step)}")


def _detail(label: str, text: str | None) -> None:
    if text:
        say(f"  {label}: {text}")


def _odds(step: "Step") -> str:
    if step.kind == "fix":
        return f" ({min(step.chance, SUREST):.0%} to work, cost {step.cost:g})"
    return f" (cost {step.cost:g})" if step.kind == "check" else ""


def _command_for(step: "Step | None", episode_id: str) -> str:
    if step is None:
        return f"casegraph resolve {_arguments(episode_id)} CAUSE"
    if step.kind == "escalate":
        return f"casegraph resolve --action FIX {_arguments(episode_id)} CAUSE"
    if step.attach:
        return f"casegraph attach --{step.attach} FILE {_arguments(episode_id)}"
    if step.kind == "check":
        return f"casegraph check {_arguments(episode_id, step.name)} VALUE"
    return f"casegraph attempt --worked|--failed {_arguments(episode_id, step.name)}"


def _arguments(*words: str) -> str:
    """Quoted for a shell, and after `--` if one of them would be taken for an option."""
    looks_like_an_option = any(word.startswith("-") for word in words)
    return shlex.join(["--", *words] if looks_like_an_option else words)


def _cited(episodes: Sequence[str]) -> str:
    return first_few(episodes, separator=", ")


def _precedent_line(found: "NearEpisode") -> str:
    line = f"{found.id}, {found.time:%Y-%m-%d}"
    if found.text:
        width = _SIGNAL_WIDTH if found.proposed_cause else _CELL_WIDTH
        line += f': "{shortened(found.text, width)}"'
    if found.cause:
        line += f" was {shortened(found.cause, _CELL_WIDTH)}"
    if found.cause and found.action:
        line += f", fixed by: {shortened(found.action, _CELL_WIDTH)}"
    return with_note(line, "" if found.confirmed else UNCONFIRMED)


def _cause_row(cause: "LikelyCause") -> tuple[str, ...]:
    worked, failed = [], []
    for each in cause.actions:
        action = shortened(each.action, _CELL_WIDTH)
        if each.times_worked:
            worked.append(f"{action} ({each.times_worked})")
        if each.times_failed:
            failed.append(f"{action} ({each.times_failed})")
    lender = f"\n(borrowed from {cause.borrowed_from})" if cause.borrowed_from else ""
    also = f"\n(also: {first_few(cause.also, _MOST_CLUES, '; ')})" if cause.also else ""
    return (
        cause.cause + lender + also,
        f"{cause.probability:.0%}",
        "\n".join(cause.precedents),
        _clues(cause.supporting),
        _clues(cause.opposing),
        first_few(worked),
        first_few(failed),
    )


def _pointers(step: "Step", checks: "Sequence[NextCheck]") -> str | None:
    """A check's likeliest results, left in their own order, in which ranges rise."""
    check = next((each for each in checks if each.condition == step.name), None)
    if step.kind != "check" or check is None:
        return None
    likeliest = sorted(check.results, key=lambda each: -each.chance)[:_MOST_RESULTS]
    shown = [each for each in check.results if each in likeliest]
    return "; ".join(f"{_result(each.result)} -> {each.cause}" for each in shown)


def _result(result: Any) -> str:
    """None, a value, or a range in the form that `where` takes."""
    from casegraph.api.compact import ANY_NUMBER
    from casegraph.graph_model.empty_checks import NOTHING_FOUND

    if result is None:
        return NOTHING_FOUND
    if not isinstance(result, dict):
        return spelled(result)
    if "gte" in result:
        return " to ".join(dict.fromkeys(map(spelled, result.values())))
    bounds = [f"{test} {spelled(tag)}" for test, tag in result.items()]
    return " ".join(bounds) or ANY_NUMBER


def _clues(clues: "Sequence[Clue]") -> str:
    lines = []
    for clue in sorted(clues, key=lambda clue: -abs(clue.weight))[:_MOST_CLUES]:
        # Each is cut by itself, or a long name would leave no room for its value.
        value = shortened(spelled(clue.value), _CELL_WIDTH)
        lines.append(f"{shortened(clue.condition)}={value}" if clue.condition else f'"{value}"')
    return "\n".join(lines)
