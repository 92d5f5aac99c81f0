"""`evaluate`: reads a history, splits each scene into what is taught and asked, and scores it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from casegraph.case_files import ReadOptions
from casegraph.curation.leaks import find_leaks
from casegraph.embedding.embedders import EmbedFunction, load_embedder
from casegraph.errors import InvalidInputError
from casegraph.evaluation import metrics
from casegraph.evaluation.curating import curated, matching, stored_curation
from casegraph.evaluation.examiner import Examiner
from casegraph.evaluation.history import HistoryReader, Solved, Source, split
from casegraph.evaluation.metrics import JudgedAnswer
from casegraph.evaluation.results import CurvePoint, Evaluation, SceneEvaluation, Split
from casegraph.evaluation.scratch import remembering
from casegraph.graph_model.curation import Curation
from casegraph.recording.importer import Progress, no_progress
from casegraph.settings import Settings, load_settings

TEST_SHARE = 0.3
"""The customary split of 70 to 30."""


class _Trial(NamedTuple):
    """One scene's cases, with the user's curation applied."""

    scene: str
    taught: list[Solved]
    asked: list[Solved]
    split: Split
    ignored: set[str]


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
    """Learn from `past` and diagnose `new`, or else the latest `test_share` of each scene.

    Each is a path or rows. The memory that `settings` name is only read, for its aliases and
    ignored conditions.
    """
    _check_share(test_share, new)
    settings = load_settings(settings)
    reader = HistoryReader(scene, options, settings.scrub_secrets, skip_bad)
    past_cases = reader.read(past, "the past")
    new_cases = None if new is None else reader.read(new, "the new cases")
    notes = reader.notes
    curation = stored_curation(settings, notes).joined(reader.curation)
    patterns = [ignore] if isinstance(ignore, str) else ignore
    trials = _trials(past_cases, new_cases, test_share or TEST_SHARE, patterns, curation)

    caching_embedder = remembering(load_embedder(embedder or settings.embedder), {})
    examiner = Examiner(settings, caching_embedder, progress or no_progress)
    scenes = []
    all_answers = []
    for trial in trials:
        notes += _cautions(trial)
        if not trial.asked:
            continue
        answers = examiner.answers(trial.taught, trial.asked)
        curve = examiner.curve(trial.taught, trial.asked) if learning_curve else None
        scenes.append(_scored(trial, answers, curve))
        all_answers += answers
    if not scenes:
        raise InvalidInputError(
            "No scene has two cases with a confirmed cause: one to learn from, and one to ask."
        )
    total = metrics.scores(all_answers, sum(each.past for each in scenes))
    return Evaluation(**dict(total), scenes=tuple(scenes), notes=tuple(notes))


def _check_share(test_share: float | None, new: Source | None) -> None:
    if test_share is None:
        return
    if new is not None:
        raise InvalidInputError(
            "A test share splits one history. Leave it out, or leave out the new cases."
        )
    if not 0 < test_share < 1:
        raise InvalidInputError(f"The test share must lie between 0 and 1, not {test_share:g}.")


def _trials(
    past: list[Solved],
    new: list[Solved] | None,
    test_share: float,
    ignore: Sequence[str],
    curation: Curation,
) -> list[_Trial]:
    """One for each scene, in order of name."""
    unwanted = matching(ignore, _conditions(past + (new or [])))
    earlier = _by_scene(past)
    later = _by_scene(new or [])
    trials = []
    for scene in sorted({*earlier, *later}):
        held = _conditions(earlier[scene] + later[scene])
        ignored = held & {*unwanted, *curation.ignored.get(scene, ())}
        taught = [curated(case, ignored, curation) for case in earlier[scene]]
        asked = [curated(case, ignored, curation) for case in later[scene]]
        how: Split = "given"
        if new is None:
            taught, asked, how = split(taught, test_share)
        trials.append(_Trial(scene, taught, asked, how, ignored))
    return trials


def _scored(
    trial: _Trial, answers: Sequence[JudgedAnswer], curve: list[CurvePoint] | None
) -> SceneEvaluation:
    """`curve` has the points for parts of the past. The point for all of it is added here."""
    scores = metrics.scores(answers, len(trial.taught))
    whole_past = CurvePoint(past=scores.past, top1=scores.top1, top3=scores.top3)
    unseen_causes = metrics.vote(answer.cause for answer in answers if not answer.seen)
    cases = [(case.text, case.conditions, case.cause) for case in trial.taught + trial.asked]
    return SceneEvaluation(
        **dict(scores),
        scene=trial.scene,
        split=trial.split,
        ignored=tuple(sorted(trial.ignored)),
        unseen_causes=tuple(unseen_causes),
        leaks=tuple(find_leaks(cases)),
        confusion=metrics.confusion(answers),
        learning_curve=() if curve is None else (*curve, whole_past),
    )


def _by_scene(cases: Sequence[Solved]) -> dict[str, list[Solved]]:
    scenes = defaultdict(list)
    for case in cases:
        scenes[case.scene].append(case)
    return scenes


def _conditions(cases: Sequence[Solved]) -> set[str]:
    return {name for case in cases for name in case.conditions}


def _cautions(trial: _Trial) -> list[str]:
    scene = trial.scene
    if not trial.asked:
        if trial.split == "given":
            return []
        return [f"Scene {scene!r} was left out: it has only one case."]
    if not trial.taught:
        return [f"Scene {scene!r} has no past cases, so all of its answers are wrong."]
    taught_by_id = {case.id: case for case in trial.taught}
    repeats = sum(taught_by_id.get(case.id) == case for case in trial.asked)
    if repeats:
        return [
            f"The past of scene {scene!r} holds {repeats:,} of its asked cases, "
            "which flatters the scores."
        ]
    return []
