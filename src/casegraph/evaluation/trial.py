"""Teaches a scratch memory the past, and asks it the rest."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from casegraph.case_files import ReadOptions
from casegraph.curation.leaks import find_leaks
from casegraph.embedding.embedders import Embedder, EmbedFunction, load_embedder
from casegraph.errors import InvalidInputError
from casegraph.evaluation import metrics
from casegraph.evaluation.curating import curated, matching, stored_curation
from casegraph.evaluation.history import HistoryReader, Solved, Source, split
from casegraph.evaluation.metrics import JudgedAnswer
from casegraph.evaluation.results import CurvePoint, Evaluation, SceneEvaluation, Split
from casegraph.evaluation.scratch import remembering, scratch_memory
from casegraph.memory import Memory
from casegraph.settings import Settings, load_settings

Progress = Callable[[str, int, int | None], None]

TEST_SHARE = 0.3
_HALVINGS = 5
_SMALLEST_STEP = 4
_BATCH = 256


def evaluate(
    past: Source,
    new: Source | None = None,
    *,
    scene: str | None = None,
    test_share: float | None = None,
    ignore: Sequence[str] = (),
    learning_curve: bool = False,
    skip_bad: bool = False,
    options: ReadOptions | None = None,
    settings: Settings | None = None,
    embedder: str | EmbedFunction | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Learn from `past` and diagnose `new`, or else the latest `test_share` of each scene. Each is a path or rows.

    The memory that `settings` name is only read, for its aliases and ignored conditions.
    """
    if test_share is not None and new is not None:
        raise InvalidInputError(
            "A test share splits one history. Leave it out, or leave out the new cases."
        )
    if test_share is not None and not 0 < test_share < 1:
        raise InvalidInputError(f"The test share must lie between 0 and 1, not {test_share:g}.")
    settings = load_settings(settings)
    reader = HistoryReader(scene, options, settings.scrub_secrets, skip_bad)
    earlier = _by_scene(reader.read(past, "the past"))
    later = _by_scene([] if new is None else reader.read(new, "the new cases"))
    notes, curation = reader.notes, stored_curation(settings, reader.notes).joined(reader.curation)
    held = {name: _conditions(earlier[name] + later[name]) for name in sorted({*earlier, *later})}
    unwanted = matching(
        [ignore] if isinstance(ignore, str) else ignore, set().union(*held.values())
    )
    trial = _Trial(
        settings,
        remembering(load_embedder(embedder or settings.embedder), {}),
        progress or (lambda *_: None),
    )
    scenes, everything = [], []
    for name in held:
        ignored = held[name] & {*unwanted, *curation.ignored.get(name, ())}
        taught, asked = (
            curated(earlier[name], ignored, curation),
            curated(later[name], ignored, curation),
        )
        how: Split = "given"
        if new is None:
            taught, asked, how = split(taught, test_share or TEST_SHARE)
        notes += _cautions(name, taught, asked, new is not None)
        if asked:
            answers = trial.answers(taught, asked)
            everything += answers
            scores = metrics.scores(answers, len(taught))
            whole = CurvePoint(past=len(taught), top1=scores.top1, top3=scores.top3)
            scenes.append(
                SceneEvaluation(
                    **dict(scores),
                    scene=name,
                    split=how,
                    ignored=tuple(sorted(ignored)),
                    unseen_causes=tuple(
                        metrics.vote(each.cause for each in answers if not each.seen)
                    ),
                    leaks=tuple(
                        find_leaks(
                            [(case.text, case.conditions, case.cause) for case in taught + asked]
                        )
                    ),
                    confusion=metrics.confusion(answers),
                    learning_curve=(*trial.curve(taught, asked), whole) if learning_curve else (),
                )
            )
    if not scenes:
        raise InvalidInputError(
            "No scene has two cases with a confirmed cause: one to learn from, and one to ask."
        )
    total = metrics.scores(everything, sum(each.past for each in scenes))
    return Evaluation(**dict(total), scenes=tuple(scenes), notes=tuple(notes))


@dataclass(frozen=True)
class _Trial:
    settings: Settings
    embedder: Embedder
    progress: Progress

    def answers(self, taught: Sequence[Solved], asked: Sequence[Solved]) -> list[JudgedAnswer]:
        texts = [case.text for case in (*taught, *asked) if case.text]
        for start in range(0, len(texts), _BATCH):
            self.progress("Embedding", start, len(texts))
            self.embedder.embed(texts[start : start + _BATCH])
        commonest = metrics.vote(sorted(case.cause for case in taught))
        known, answers = set(commonest), list[JudgedAnswer]()
        with scratch_memory(self.settings, self.embedder) as memory:
            _teach(memory, taught)
            for case in asked:
                self.progress("Diagnosing", len(answers), len(asked))
                by_text = None
                if case.text:
                    by_text = metrics.vote(
                        p.cause
                        for p in memory.recall(case.text, scene=case.scene, k=metrics.VOTERS)
                    )
                answer = _ask(memory, case)
                answers.append(
                    answer._replace(
                        seen=case.cause in known, commonest=commonest[:3], by_text=by_text
                    )
                )
        return answers

    def curve(self, taught: Sequence[Solved], asked: Sequence[Solved]) -> list[CurvePoint]:
        """Accuracy from a half of the past, a quarter, and so on. Random parts keep a sorted file from skewing it."""
        shuffled, points = random.Random(0).sample(taught, len(taught)), list[CurvePoint]()
        sizes = [
            size
            for halvings in range(_HALVINGS, 0, -1)
            if (size := len(taught) >> halvings) >= _SMALLEST_STEP
        ]
        for size in sizes:
            self.progress("Learning curve", len(points), len(sizes))
            with scratch_memory(self.settings, self.embedder) as memory:
                _teach(memory, shuffled[:size])
                reached = metrics.accuracy(
                    (case.cause, _ask(memory, case).ranked) for case in asked
                )
            points.append(CurvePoint(past=size, **dict(reached)))
        return points


def _teach(memory: Memory, cases: Sequence[Solved]) -> None:
    memory.import_cases([case._asdict() for case in cases if case.text or case.conditions])


def _ask(memory: Memory, case: Solved) -> JudgedAnswer:
    found = memory.diagnose(case.text, scene=case.scene, conditions=case.conditions, k=3)
    probability = found.causes[0].probability if found.causes else 0
    return JudgedAnswer(
        case.cause,
        [each.cause for each in found.causes],
        probability,
        found.abstained,
        found.calibrated,
    )


def _by_scene(cases: Sequence[Solved]) -> dict[str, list[Solved]]:
    scenes = defaultdict(list)
    for case in cases:
        scenes[case.scene].append(case)
    return scenes


def _conditions(cases: Sequence[Solved]) -> set[str]:
    return {name for case in cases for name in case.conditions}


def _cautions(
    scene: str, taught: Sequence[Solved], asked: Sequence[Solved], given: bool
) -> list[str]:
    if not asked:
        return [] if given else [f"Scene {scene!r} was left out: it has only one case."]
    if not taught:
        return [f"Scene {scene!r} has no past cases, so all of its answers are wrong."]
    by_id = {case.id: case for case in taught}
    if repeats := sum(by_id.get(case.id) == case for case in asked):
        return [
            f"The past of scene {scene!r} holds {repeats:,} of its asked cases, which flatters the scores."
        ]
    return []
