"""Scores the search on a user's own questions, as a gate against regressions."""

import re
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Annotated

from pydantic import Field

from casegraph.core.terms import fold
from casegraph.core.validation import Model
from casegraph.core.values import Text, Weight
from casegraph.facts.resolver import Viewpoint
from casegraph.facts.results import FactHit
from casegraph.facts.searcher import FactQuestion


class Gate(Model):
    k: Annotated[int, Field(ge=1, le=1000)] = 5
    min_recall: Weight = 1.0
    min_mrr: Weight = 0.0
    min_abstention: Weight = 1.0


class LabelledQuestion(Viewpoint):
    question: Annotated[Text, Field(min_length=1)]
    expected: tuple[Annotated[Text, Field(min_length=1)], ...]
    """Each is a fact's id, or words that a hit must hold. With none, no hit is expected."""


class QuestionScore(Model):
    question: str
    expected: tuple[str, ...]
    missing: tuple[str, ...]
    rank: int | None
    """Of the first hit that was expected, from 1."""
    first_hit: str | None
    passed: bool


class FactEvaluation(Model):
    """A figure is None if no question bears on it."""

    k: int
    recall: float | None
    """The mean share of a question's expected answers that are in its first `k` hits."""
    mrr: float | None
    abstention: float | None
    """Of the questions that expect nothing, the share that got nothing."""
    passed: bool
    failures: tuple[str, ...]
    """The thresholds that were missed."""
    questions: tuple[QuestionScore, ...]


def evaluate(
    questions: Sequence[LabelledQuestion],
    gate: Gate,
    search: Callable[[FactQuestion], list[FactHit]],
) -> FactEvaluation:
    scores = []
    for each in questions:
        viewpoint = each.model_dump(include=set(Viewpoint.model_fields))
        scores.append(_score(each, search(FactQuestion(text=each.question, k=gate.k, **viewpoint))))
    answerable = [score for score in scores if score.expected]
    recall = _mean([1 - len(score.missing) / len(score.expected) for score in answerable])
    mrr = _mean([1 / score.rank if score.rank else 0 for score in answerable])
    abstention = _mean([score.passed for score in scores if not score.expected])
    checks = [
        (f"Recall at {gate.k}", recall, gate.min_recall),
        ("MRR", mrr, gate.min_mrr),
        ("Abstention", abstention, gate.min_abstention),
    ]
    failures = tuple(
        f"{name} is {figure:.3f}, which is below {least:g}."
        for name, figure, least in checks
        if figure is not None and figure < least
    )
    return FactEvaluation(
        k=gate.k,
        recall=recall,
        mrr=mrr,
        abstention=abstention,
        passed=not failures,
        failures=failures,
        questions=tuple(scores),
    )


def _score(labelled: LabelledQuestion, hits: Sequence[FactHit]) -> QuestionScore:
    ranks = {
        answer: next((rank for rank, hit in enumerate(hits, 1) if _gives(hit, answer)), None)
        for answer in labelled.expected
    }
    missing = tuple(answer for answer in labelled.expected if ranks[answer] is None)
    return QuestionScore(
        question=labelled.question,
        expected=labelled.expected,
        missing=missing,
        rank=min(filter(None, ranks.values()), default=None),
        first_hit=(hits[0].error or hits[0].text) if hits else None,
        passed=not missing if labelled.expected else not hits,
    )


def _gives(hit: FactHit, answer: str) -> bool:
    """Words match whole, so that 30 is not found in 300, 0.30 or 30.5."""
    if hit.error:
        return False
    text = f"{hit.subject} {hit.heading} {hit.text}" if hit.line else hit.text
    words = r"\s+".join(map(re.escape, fold(answer).split()))
    starts = r"(?<![a-z0-9])(?<!\d\.)" if answer[0].isascii() else ""
    ends = r"(?![a-z0-9]|\.\d)" if answer[-1].isascii() else ""
    return answer == hit.id or bool(re.search(starts + words + ends, fold(text)))


def _mean(figures: Sequence[float]) -> float | None:
    return fmean(figures) if figures else None
