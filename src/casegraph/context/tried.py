"""What an episode has tried and found, in a few lines however long it has run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from casegraph.context.results import Item
from casegraph.context.standing import Standing
from casegraph.graph_model.empty_checks import in_words
from casegraph.graph_model.models import ACTION, RULE_OUT, Episode
from casegraph.graph_model.progress import attempt_of, attempts_in, progress_of
from casegraph.graph_model.read_conditions import given_with
from casegraph.working_memory.expectations import shown

# How much is told. All were chosen by judgement.
_LATEST = 8
"""Of each kind of step. The rest are counted."""
_LATEST_CHECKS = 20
_LONGEST_STEP = 100
"""In characters, so that one long step leaves room for the others."""


def tried_items(standing: Standing) -> Iterator[Item]:
    """Each lists the newest first, since a long item loses its end."""
    episode = standing.episode
    time = episode.decisions[-1].time
    item = partial(Item, memory="episodic", kind="tried", score=1, time=time, trust="unconfirmed")
    fixes = ". ".join([*_attempts(standing), *_rule_outs(episode)])
    if fixes:
        yield item(id="fixes", text=fixes, essential=True)
    checks = ". ".join(_checks(episode))
    if checks:
        yield item(id="checks", text=checks)
    findings = progress_of(episode).findings
    if findings:
        yield item(id="findings", text=f"Findings: {_newest(findings, longest=2 * _LONGEST_STEP)}")


def checked_conditions(episode: Episode) -> list[str]:
    """The names of those that later steps gave, the latest last."""
    added = [name for step in episode.standing_steps for name in given_with(step)]
    return list(dict.fromkeys(reversed(added)))[::-1]


def _attempts(standing: Standing) -> Iterator[str]:
    attempts = list(attempts_in(standing.episode))
    failures = Counter(standing.name_of(each.action) for each in attempts if not each.worked)
    failed = [
        f"{_short(wording)} ({failures[name]} times)" if failures[name] > 1 else _short(wording)
        for name, wording in standing.failed.items()
    ]
    worked = [each.action for each in attempts if each.worked]
    worked = [action for action in worked if not standing.has_failed(action)]
    awaited = [
        step.text
        for step in standing.episode.standing_steps
        if step.decision_type == ACTION and not attempt_of(step) and not step.added
    ]
    if worked:
        yield f"Worked here: {_newest(worked)}"
    if failed:
        yield f"Failed here: {_newest(failed, longest=2 * _LONGEST_STEP)}"
    if awaited:
        yield f"No verdict yet: {_newest(awaited)}"


def _rule_outs(episode: Episode) -> Iterator[str]:
    steps = [step for step in episode.standing_steps if step.decision_type == RULE_OUT]
    if steps:
        yield f"Ruled out: {_newest([step.text.removeprefix('Rule out ') for step in steps])}"


def _checks(episode: Episode) -> Iterator[str]:
    known = episode.decisions[-1].conditions
    results = [f"{name}={shown(known[name])}" for name in checked_conditions(episode)]
    if results:
        yield f"Checked: {_newest(results, _LATEST_CHECKS)}"
    if episode.empty_checks:
        yield in_words([_newest(episode.empty_checks, _LATEST_CHECKS, separator=", ")])


def _newest(
    texts: Sequence[str], most: int = _LATEST, longest: int = _LONGEST_STEP, separator: str = "; "
) -> str:
    distinct = list(dict.fromkeys(reversed(texts)))
    told = [_short(text, longest) for text in distinct[:most]]
    if len(distinct) > most:
        told.append(f"and {len(distinct) - most} earlier")
    return separator.join(told)


def _short(text: str, longest: int = _LONGEST_STEP) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"
