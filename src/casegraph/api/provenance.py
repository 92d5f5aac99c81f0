"""Tells a person who recorded a step, and whether it came after the cause was confirmed."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from casegraph.graph_model.models import Correction, Decision, Episode, Outcome

UNCONFIRMED = "unconfirmed"


def is_late(episode: "Episode", part: "Decision | Outcome") -> bool:
    """An open episode has nothing late: its status says that none of it is confirmed."""
    is_upheld = getattr(part, "upheld", False)  # Only a step can be.
    return episode.cause is not None and not part.confirmed and not is_upheld


def provenance(episode: "Episode", part: "Decision | Outcome") -> str:
    """Such as "unconfirmed, recorded by bot". It is empty if there is nothing to say."""
    notes = []
    if is_late(episode, part):
        notes.append(UNCONFIRMED)
    if part.recorded_by:
        notes.append(f"recorded by {part.recorded_by}")
    return ", ".join(notes)


def with_note(text: str, note: str) -> str:
    """The note comes first, where a long text cannot push it out of sight."""
    return f"[{note}] {text}" if note else text


def correction_in_words(episode: "Episode", correction: "Correction") -> str:
    """Such as "reopened by lee, 2026-05-21 08:22 UTC (wrong pump)"."""
    reason = f" ({correction.reason})" if correction.reason else ""
    when = f"{correction.time:%Y-%m-%d %H:%M} UTC"
    line = f"{_what_was_done(episode, correction)} by {correction.by}, {when}{reason}"
    if not correction.confirmations:
        return line
    last = correction.confirmations[-1]
    return f"{line}; its cause was {last.cause}, confirmed by {last.by}"


def _what_was_done(episode: "Episode", correction: "Correction") -> str:
    is_opening = correction.decision_id == episode.decisions[0].id
    step = "the opening" if is_opening else f"step {correction.decision_id}"
    match correction.kind:
        case "edit":
            return f"{step} edited ({', '.join(correction.changed)})"
        case "retraction":
            return f"{step} retracted"
        case "reopening":
            return "reopened"
        case "split":
            return "split from its earlier cause"
        case "merge" if episode.duplicate_of:
            return f"merged into {correction.episode}"
        case "merge":
            return f"duplicate {correction.episode} merged in"
