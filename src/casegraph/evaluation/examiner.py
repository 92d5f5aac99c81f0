"""Teaches a scratch memory some cases, and asks it others."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from casegraph.core.values import EPOCH
from casegraph.embedding.embedders import Embedder
from casegraph.evaluation import metrics
from casegraph.evaluation.metrics import JudgedAnswer
from casegraph.evaluation.repairs import Repairer
from casegraph.evaluation.results import CurvePoint, WastedCost
from casegraph.evaluation.scratch import scratch_memory
from casegraph.evaluation.solved import Solved, by_scene
from casegraph.evaluation.timeline import Answered
from casegraph.facade import asking
from casegraph.memory import Memory
from casegraph.recording.importer import Progress
from casegraph.settings import Settings

# All are by judgement.
_CURVE_DIVISORS = (32, 16, 8, 4, 2)
"""The learning curve learns from a thirty-second of the past, a sixteenth, and so on."""
_FEWEST_ON_THE_CURVE = 4
_REFIT_GROWTH = 1 / 8
"""A replay refits a scene that has grown by this share: a quarter as often as a memory does."""
_TEXTS_A_STEP = 256
"""Embedded between two reports of progress."""


class Examined(NamedTuple):
    answered: list[Answered]
    """What diagnosis and the baselines say about each asked case."""
    wasted: dict[str, WastedCost]
    """By scene."""


@dataclass(frozen=True)
class Examiner:
    """`embedder` should remember its vectors, as every scratch memory embeds the same texts."""

    settings: Settings
    embedder: Embedder
    progress: Progress
    hindsight: bool = False
    """Whether repairs are compared with the best fixed number of checks."""

    def examine(
        self, taught: Sequence[Solved], asked: Sequence[Solved], to_repair: Sequence[Solved]
    ) -> Examined:
        """`to_repair` are among the asked cases."""
        self._embed_ahead([*taught, *asked])
        answered: list[Answered] = []
        with scratch_memory(self.settings, self.embedder) as memory:
            learner = _Learner(memory)
            learner.teach(taught)
            for case in asked:
                self.progress("Diagnosing", len(answered), len(asked))
                answered.append(Answered(case, learner.answer(case)))
            wasted: dict[str, WastedCost] = {}
            for scene, cases in by_scene(to_repair).items():
                done = sum(each.repaired for each in wasted.values())
                self.progress("Repairing", done, len(to_repair))
                wasted[scene] = learner.repairer(scene).wasted_cost(cases, hindsight=self.hindsight)
        return Examined(answered, wasted)

    def replay(
        self, taught: Sequence[Solved], moments: Sequence[Sequence[Solved]]
    ) -> list[Answered]:
        """The cases of each moment are asked, and then taught."""
        asked = [case for together in moments for case in together]
        self._embed_ahead([*taught, *asked])
        answered: list[Answered] = []
        with scratch_memory(self.settings, self.embedder) as memory:
            learner = _ReplayLearner(memory)
            learner.teach(taught)
            for moment, together in enumerate(moments):
                for case in together:
                    self.progress("Replaying", len(answered), len(asked))
                    answered.append(Answered(case, learner.answer(case), moment))
                learner.teach(together)
        return answered

    def curve(self, taught: Sequence[Solved], asked: Sequence[Solved]) -> list[CurvePoint]:
        """Accuracy from parts of the past. They are random, so a sorted file cannot skew it."""
        shuffled = random.Random(0).sample(taught, len(taught))
        parts = (len(taught) // divisor for divisor in _CURVE_DIVISORS)
        sizes = [size for size in parts if size >= _FEWEST_ON_THE_CURVE]
        points: list[CurvePoint] = []
        for size in sizes:
            self.progress("Learning curve", len(points), len(sizes))
            with scratch_memory(self.settings, self.embedder) as memory:
                _Learner(memory).teach(shuffled[:size])
                rankings = [(case.cause, _diagnose(memory, case).ranked) for case in asked]
            reached = metrics.accuracy(rankings)
            points.append(CurvePoint(past=size, top1=reached.top1, top3=reached.top3))
        return points

    def _embed_ahead(self, cases: Sequence[Solved]) -> None:
        """In batches, which is far quicker than one question at a time."""
        texts = [case.text for case in cases if case.text]
        for start in range(0, len(texts), _TEXTS_A_STEP):
            self.progress("Embedding", start, len(texts))
            self.embedder.embed(texts[start : start + _TEXTS_A_STEP])


class _Learner:
    """A scratch memory, and the counts of causes that the baseline needs."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._causes: dict[str, Counter[str]] = defaultdict(Counter)

    def teach(self, cases: Sequence[Solved]) -> None:
        for case in sorted(cases, key=lambda case: case.cause):
            self._causes[case.scene][case.cause] += 1
        self._memory.import_cases([case.as_row() for case in cases if not case.is_blank])

    def answer(self, case: Solved) -> JudgedAnswer:
        causes = self._causes[case.scene]
        return _diagnose(self._memory, case)._replace(
            seen=case.cause in causes,
            commonest=[cause for cause, _ in causes.most_common(metrics.TOP)],
            by_text=_vote_by_text(self._memory, case),
        )

    def repairer(self, scene: str) -> Repairer:
        return Repairer(self._memory, [cause for cause, _ in self._causes[scene].most_common()])


class _ReplayLearner(_Learner):
    """It refits by count, never by the clock. Cases taught since then vote as neighbours."""

    def __init__(self, memory: Memory) -> None:
        super().__init__(memory)
        memory.parts.models.refits_stale = False
        self._numbered = 0
        self._size_at_last_fit: Counter[str] = Counter()

    def teach(self, cases: Sequence[Solved]) -> None:
        """As the latest, whatever their own ids and times, which may clash or be missing."""
        numbered = []
        for case in cases:
            self._numbered += 1
            time = EPOCH + timedelta(seconds=self._numbered)
            numbered.append(case._replace(id=str(self._numbered), time=time, confirmed_at=time))
        super().teach(numbered)

    def answer(self, case: Solved) -> JudgedAnswer:
        size = self._causes[case.scene].total()
        if size > (1 + _REFIT_GROWTH) * self._size_at_last_fit[case.scene]:
            self._memory.refit(case.scene)
            self._size_at_last_fit[case.scene] = size
        return super().answer(case)


def _vote_by_text(memory: Memory, case: Solved) -> list[str] | None:
    if not case.text:
        return None
    precedents = memory.recall(case.text, scene=case.scene, k=metrics.VOTERS)
    return metrics.vote(precedent.cause for precedent in precedents)


def _diagnose(memory: Memory, case: Solved) -> JudgedAnswer:
    incident = {
        "text": case.text,
        "scene": case.scene,
        "conditions": case.conditions,
        "empty": case.empty,
        "telemetry": case.telemetry,
        "k": metrics.TOP,
    }
    found = asking.diagnose(memory.parts, incident)
    return JudgedAnswer(
        cause=case.cause,
        ranked=[each.cause for each in found.causes],
        probability=found.causes[0].probability if found.causes else 0,
        abstained=found.abstained,
        calibrated=found.calibrated,
        component=case.component if case.telemetry else None,
        suspects=[each.component for each in found.suspects],
    )
