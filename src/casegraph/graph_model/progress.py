"""What an episode's steps have tried and found out, however they were recorded."""

from collections.abc import Iterator
from typing import NamedTuple

from casegraph.graph_model.models import CHECK, Episode


class Attempt(NamedTuple):
    action: str
    worked: bool


class Progress(NamedTuple):
    failed: tuple[str, ...]
    """The actions that did not work, each as often as it was tried."""
    worked: tuple[str, ...]
    ruled_out: tuple[str, ...]
    findings: tuple[str, ...]


def attempts_in(episode: Episode) -> Iterator[Attempt]:
    """Each later step with a verdict, in order. A check repairs nothing, however it went."""
    for decision in episode.decisions[1:]:
        if decision.text and decision.decision_type != CHECK and decision.succeeded is not None:
            yield Attempt(decision.text, decision.succeeded)


def progress_of(episode: Episode) -> Progress:
    attempts = list(attempts_in(episode))
    return Progress(
        failed=tuple(each.action for each in attempts if not each.worked),
        worked=tuple(each.action for each in attempts if each.worked),
        ruled_out=(),
        findings=(),
    )
