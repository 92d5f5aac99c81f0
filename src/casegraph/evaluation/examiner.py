"""Teaches a scratch memory some cases, and asks it others."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from casegraph.embedding.embedders import Embedder
from casegraph.evaluation import metrics
from casegraph.evaluation.history import Solved
from casegraph.evaluation.metrics import JudgedAnswer
from casegraph.evaluation.results import CurvePoint
from casegraph.evaluation.scratch import scratch_memory
from casegraph.memory import Memory
from casegraph.recording.importer import Progress
from casegraph.settings import Settings

# All are by judgement.
_CURVE_DIVISORS = (32, 16, 8, 4, 2)
"""The learning curve learns from a thirty-second of the past, a sixteenth, and so on."""
_FEWEST_ON_THE_CURVE = 4
_TEXTS_A_STEP = 256
"""Embedded between two reports of progress."""


@dataclass(frozen=True)
class Examiner:
    """`embedder` should remember its vectors, as every scratch memory embeds the same texts."""

    settings: Settings
    embedder: Embedder
    progress: Progress

    def answers(self, taught: Sequence[Solved], asked: Sequence[Solved]) -> list[JudgedAnswer]:
        """What diagnosis and the baselines say about each asked case."""
        self._embed_ahead([case.text for case in (*taught, *asked) if case.text])
        commonest = metrics.vote(sorted(case.cause for case in taught))
        seen_causes = set(commonest)
        answers: list[JudgedAnswer] = []
        with scratch_memory(self.settings, self.embedder) as memory:
            _teach(memory, taught)
            for case in asked:
                self.progress("Diagnosing", len(answers), len(asked))
                by_text = _vote_by_text(memory, case)
                answer = _diagnose(memory, case)._replace(
                    seen=case.cause in seen_causes,
                    commonest=commonest[: metrics.TOP],
                    by_text=by_text,
                )
                answers.append(answer)
        return answers

    def curve(self, taught: Sequence[Solved], asked: Sequence[Solved]) -> list[CurvePoint]:
        """Accuracy from parts of the past. They are random, so a sorted file cannot skew it."""
        shuffled = random.Random(0).sample(taught, len(taught))
        parts = (len(taught) // divisor for divisor in _CURVE_DIVISORS)
        sizes = [size for size in parts if size >= _FEWEST_ON_THE_CURVE]
        points: list[CurvePoint] = []
        for size in sizes:
            self.progress("Learning curve", len(points), len(sizes))
            with scratch_memory(self.settings, self.embedder) as memory:
                _teach(memory, shuffled[:size])
                rankings = [(case.cause, _diagnose(memory, case).ranked) for case in asked]
            reached = metrics.accuracy(rankings)
            points.append(CurvePoint(past=size, top1=reached.top1, top3=reached.top3))
        return points

    def _embed_ahead(self, texts: list[str]) -> None:
        """In batches, which is far quicker than one question at a time."""
        for start in range(0, len(texts), _TEXTS_A_STEP):
            self.progress("Embedding", start, len(texts))
            self.embedder.embed(texts[start : start + _TEXTS_A_STEP])


def _teach(memory: Memory, cases: Sequence[Solved]) -> None:
    memory.import_cases([case._asdict() for case in cases if case.text or case.conditions])


def _vote_by_text(memory: Memory, case: Solved) -> list[str] | None:
    if not case.text:
        return None
    precedents = memory.recall(case.text, scene=case.scene, k=metrics.VOTERS)
    return metrics.vote(precedent.cause for precedent in precedents)


def _diagnose(memory: Memory, case: Solved) -> JudgedAnswer:
    found = memory.diagnose(case.text, scene=case.scene, conditions=case.conditions, k=metrics.TOP)
    return JudgedAnswer(
        cause=case.cause,
        ranked=[each.cause for each in found.causes],
        probability=found.causes[0].probability if found.causes else 0,
        abstained=found.abstained,
        calibrated=found.calibrated,
    )
