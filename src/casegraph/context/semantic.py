"""The facts and runbooks for a context: on its symptom, and on its likely causes."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial

from casegraph.context.results import Item
from casegraph.context.standing import Standing
from casegraph.core.terms import fold
from casegraph.diagnosis.results import LikelyCause
from casegraph.facts.results import FactHit
from casegraph.facts.searcher import FactQuestion, Searcher

# How many facts are offered: whatever the question, for it, and for each likely cause.
# Chosen by judgement.
_IMPORTANT_FACTS = 5
_RELEVANT_FACTS = 10
_FACTS_OF_A_CAUSE = 3
_LONGEST_FIX = 500
"""The characters of it that are searched for."""
_TELLING_WORD = 5
"""Letters. By judgement: shorter words, such as "low" and "high", are in every runbook."""
_WORD = re.compile(r"[a-z0-9]+|[^\W_]")
"""Other scripts go letter by letter, as some put no spaces between words."""


def pinned_items(
    searcher: Searcher, question: FactQuestion, standing: Standing | None, now: datetime
) -> list[Item]:
    """The facts that are in every context."""
    hits = searcher.important(question.model_copy(update={"k": _IMPORTANT_FACTS}))
    return [_item(hit, standing, now, pinned=True) for hit in hits]


def semantic_items(
    searcher: Searcher, question: FactQuestion, standing: Standing | None, now: datetime
) -> list[Item]:
    """A hit that is found in two ways comes once, in the better place."""
    items: dict[tuple[str, int | None], Item] = {
        (item.id, None): item for item in pinned_items(searcher, question, standing, now)
    }

    hits = searcher.search(question.model_copy(update={"k": _RELEVANT_FACTS}))
    runbook = None
    if standing:
        on_symptom = list(_still_of_use(hits, standing))
        on_causes = [_on_cause(searcher, question, standing, each) for each in standing.leading]
        best = [hit for found in on_causes for hit in found[:1]]
        others = [hit for found in on_causes for hit in found[1:]]
        hits = [*best, *on_symptom[:1], *others, *on_symptom[1:]]
        runbook = best[0] if best and _is_the_runbook(best[0], standing) else None
    for hit in hits:
        item = _item(hit, standing, now, pinned=False)
        items.setdefault((hit.id, hit.line), item.model_copy(update={"essential": hit is runbook}))
    return list(items.values())


def _is_the_runbook(hit: FactHit, standing: Standing) -> bool:
    """Whether it is about the likeliest cause, and can still be acted on."""
    if standing.diagnosis.abstained or _names_a_failed_fix(hit, standing):
        return False
    return _is_about(hit, standing.leading[0])


def _on_cause(
    searcher: Searcher, question: FactQuestion, standing: Standing, cause: LikelyCause
) -> list[FactHit]:
    """Found by its name and its best fix. Those that name it come first."""
    fixes = [each.action[:_LONGEST_FIX] for each in standing.fixes_left(cause)]
    text = ". ".join([cause.cause, *fixes[:1]])
    found = searcher.search(question.model_copy(update={"text": text, "k": _RELEVANT_FACTS}))
    hits = sorted(
        _still_of_use(found, standing),
        key=lambda hit: (not _names_any(_words_of(hit), [cause.cause]), not _is_about(hit, cause)),
    )
    return hits[:_FACTS_OF_A_CAUSE]


def _still_of_use(hits: Iterable[FactHit], standing: Standing) -> Iterator[FactHit]:
    """Not a skill that has just failed, nor what is only about a cause that is out of question."""
    possible = [each.cause for each in standing.possible]
    for hit in hits:
        if hit.fact and hit.fact.kind == "skill" and standing.has_failed(str(hit.value)):
            continue
        title = f"{hit.subject} {hit.heading or ''}"
        if _names_any(title, standing.dismissed) and not _names_any(_words_of(hit), possible):
            continue
        yield hit


def _is_about(hit: FactHit, cause: LikelyCause) -> bool:
    """A runbook has its own words for a cause, so of a passage one in common is enough."""
    names = [cause.cause, *(each.action for each in cause.actions if each.worked)]
    if hit.line:
        names += (word for word in _spaced(cause.cause).split() if len(word) >= _TELLING_WORD)
    return _names_any(_words_of(hit), names)


def _names_a_failed_fix(hit: FactHit, standing: Standing) -> bool:
    """In the words that it was tried in, or in those that the history has for it."""
    known = [each.action for cause in standing.diagnosis.causes for each in cause.actions]
    wordings = [*standing.failed.values(), *filter(standing.has_failed, known)]
    return _names_any(hit.text, wordings)


def _words_of(hit: FactHit) -> str:
    return f"{hit.subject} {hit.heading or ''} {hit.text}"


def _names_any(text: str, names: Iterable[str]) -> bool:
    """As whole words, whatever their case and punctuation."""
    words = _spaced(text)
    return any(_spaced(name) in words for name in names)


def _spaced(text: str) -> str:
    return f" {' '.join(_WORD.findall(fold(text)))} "


def _item(hit: FactHit, standing: Standing | None, now: datetime, *, pinned: bool) -> Item:
    item = partial(Item, memory="semantic", id=hit.id, pinned=pinned)
    if hit.fact is None:
        text = f"{hit.subject} {hit.predicate}: {hit.error}"
        return item(kind="unknown", text=text, score=0, time=now, trust="inferred")
    text = f"{hit.subject}: {hit.text}" if hit.line else hit.text
    if standing and _names_a_failed_fix(hit, standing):
        text = f"(Names a fix that has failed here.) {text}"
    return item(
        kind=hit.fact.kind,
        text=text,
        score=hit.fact.importance if pinned else hit.score,
        time=hit.fact.affirmed(now),
        trust=hit.fact.trust,
    )
