"""`evaluate`: reads a history, splits each scene into what is taught and asked, and scores it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from casegraph.case_files import ReadOptions
from casegraph.core.values import several
from casegraph.curation.leaks import find_leaks
from casegraph.embedding.embedders import EmbedFunction, load_embedder
from casegraph.errors import InvalidInputError
from casegraph.evaluation import metrics, summary
from casegraph.evaluation.curating import curated, matching, stored_curation
from casegraph.evaluation.examiner import Examined, Examiner
from casegraph.evaluation.history import HistoryReader, Source, split
from casegraph.evaluation.near_twins import near_twins
from casegraph.evaluation.repairs import REPAIRS, evenly_spaced, overall
from casegraph.evaluation.results import CurvePoint, Evaluation, SceneEvaluation, Split, WastedCost
from casegraph.evaluation.scratch import remembering
from casegraph.evaluation.solved import Solved, by_scene
from casegraph.evaluation.timeline import Answered, periods, timeline
from casegraph.graph_model.curation import Curation
from casegraph.recording.importer import Progress, no_progress
from casegraph.settings import Settings, load_settings

TEST_SHARE = 0.3
"""The customary split of 70 to 30."""


class _SceneSplit(NamedTuple):
    """One scene's cases, and the answers to those that were asked."""

    scene: str
    taught: list[Solved]
    answered: list[Answered]
    split: Split
    wasted: WastedCost | None


def evaluate(
    past: Source,
    new: Source | None = None,
    *,
    scene: str | None = None,
    test_share: float | None = None,
    replay: bool = False,
    ignore: Sequence[str] = (),
    learning_curve: bool = False,
    repairs: int = REPAIRS,
    hindsight: bool = False,
    skip_bad: bool = False,
    options: ReadOptions | None = None,
    settings: Settings | None = None,
    embedder: str | EmbedFunction | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Learn from `past` and diagnose `new`, or else the latest `test_share` of each scene.

    With `replay`, each case of `new`, or else of `past`, is diagnosed from those before it.
    Otherwise, `repairs` of the asked cases are also followed to their fix, for the wasted cost.
    `hindsight` compares that with the best fixed number of checks.
    `past` and `new` are paths or rows. The memory that `settings` name is only read, for its
    aliases and ignored conditions.
    """
    _check_share(test_share, new)
    if not isinstance(repairs, int) or repairs < 0:
        raise InvalidInputError(f"Repairs is a number of cases, or 0 for none, not {repairs!r}.")
    if replay and (test_share is not None or learning_curve):
        raise InvalidInputError(
            "A replay asks every case, and is its own learning curve. "
            "Leave out the test share and the learning curve, or do not replay."
        )
    settings = load_settings(settings)
    reader = HistoryReader(scene, options, settings.scrub_secrets, skip_bad)
    past_cases = reader.read(past, "the past")
    new_cases = [] if new is None else reader.read(new, "the new cases")
    notes = reader.notes
    curation = stored_curation(settings, notes).joined(reader.curation)
    patterns = several(ignore)
    ignored = _ignored(past_cases + new_cases, patterns, curation)
    past_cases = [curated(case, ignored[case.scene], curation) for case in past_cases]
    new_cases = [curated(case, ignored[case.scene], curation) for case in new_cases]
    if not new_cases and len(by_scene(past_cases)) == len(past_cases):
        raise InvalidInputError(
            "No scene has two cases with a confirmed cause: one to learn from, and one to ask."
        )

    caching_embedder = remembering(load_embedder(embedder or settings.embedder), {})
    examiner = Examiner(settings, caching_embedder, progress or no_progress, hindsight)
    if replay:
        known = past_cases if new_cases else []
        moments, order = timeline(new_cases or past_cases)
        answered = examiner.replay(known, moments)
        trials = _trials(known, Examined(answered, wasted={}), order)
    elif new_cases:
        examined = examiner.examine(past_cases, new_cases, evenly_spaced(new_cases, repairs))
        answered = examined.answered
        trials = _trials(past_cases, examined, "given")
    else:
        trials = _split_trials(past_cases, test_share or TEST_SHARE, repairs, examiner)
        answered = [each for trial in trials for each in trial.answered]

    scenes = []
    for trial in trials:
        notes += _cautions(trial, replay)
        if trial.answered:
            asked = [each.case for each in trial.answered]
            curve = examiner.curve(trial.taught, asked) if learning_curve else None
            scenes.append(_scored(trial, ignored[trial.scene], curve, replay))
            notes += summary.near_twins(scenes[-1])
    total = metrics.scores([each.answer for each in answered], sum(each.past for each in scenes))
    return Evaluation(
        **dict(total, calibrated=all(each.calibrated for each in scenes)),
        scenes=tuple(scenes),
        replay=periods(answered) if replay else (),
        wasted_cost=overall([each.wasted_cost for each in scenes if each.wasted_cost]),
        notes=tuple(notes),
    )


def _check_share(test_share: float | None, new: Source | None) -> None:
    if test_share is None:
        return
    if new is not None:
        raise InvalidInputError(
            "A test share splits one history. Leave it out, or leave out the new cases."
        )
    if not 0 < test_share < 1:
        raise InvalidInputError(f"The test share must lie between 0 and 1, not {test_share:g}.")


def _ignored(
    cases: Sequence[Solved], patterns: Sequence[str], curation: Curation
) -> dict[str, set[str]]:
    """The conditions to leave out of each scene."""
    unwanted = matching(patterns, _conditions(cases))
    return {
        scene: _conditions(held) & {*unwanted, *curation.ignored.get(scene, ())}
        for scene, held in by_scene(cases).items()
    }


def _trials(taught: list[Solved], examined: Examined, how: Split) -> list[_SceneSplit]:
    """One for each scene that was asked, in order of name."""
    taught_in = by_scene(taught)
    answered_in = defaultdict(list)
    for each in examined.answered:
        answered_in[each.case.scene].append(each)
    return [
        _SceneSplit(scene, taught_in[scene], answered_in[scene], how, examined.wasted.get(scene))
        for scene in sorted(answered_in)
    ]


def _split_trials(
    cases: list[Solved], test_share: float, repairs: int, examiner: Examiner
) -> list[_SceneSplit]:
    """Each scene has a memory of its own, as another's past may be later than its asked cases."""
    splits = {scene: split(held, test_share) for scene, held in sorted(by_scene(cases).items())}
    all_asked = [case for _, asked, _ in splits.values() for case in asked]
    to_repair = by_scene(evenly_spaced(all_asked, repairs))
    trials = []
    for scene, (taught, asked, how) in splits.items():
        answered, wasted = examiner.examine(taught, asked, to_repair[scene]) if asked else ([], {})
        trials.append(_SceneSplit(scene, taught, answered, how, wasted.get(scene)))
    return trials


def _scored(
    trial: _SceneSplit, ignored: set[str], curve: list[CurvePoint] | None, is_replay: bool
) -> SceneEvaluation:
    """`curve` has the points for parts of the past. The point for all of it is added here."""
    answers = [each.answer for each in trial.answered]
    scores = metrics.scores(answers, len(trial.taught))
    whole_past = CurvePoint(past=scores.past, top1=scores.top1, top3=scores.top3)
    unseen_causes = metrics.vote(answer.cause for answer in answers if not answer.seen)
    cases = trial.taught + [each.case for each in trial.answered]
    # Telemetry is there before the cause is known, so it may tell the cause as plainly as it likes.
    leaks = find_leaks([(case.text, case.given_conditions, case.cause) for case in cases])
    return SceneEvaluation(
        # No replay starts calibrated. What matters is whether it got there.
        **dict(scores, calibrated=answers[-1].calibrated if is_replay else scores.calibrated),
        scene=trial.scene,
        split=trial.split,
        ignored=tuple(sorted(ignored)),
        unseen_causes=tuple(unseen_causes),
        leaks=tuple(leaks),
        near_twins=near_twins(trial.taught, trial.answered, is_replay=is_replay),
        confusion=metrics.confusion(answers),
        learning_curve=() if curve is None else (*curve, whole_past),
        replay=periods(trial.answered) if is_replay else (),
        wasted_cost=trial.wasted,
    )


def _conditions(cases: Sequence[Solved]) -> set[str]:
    return {name for case in cases for name in (*case.conditions, *case.empty)}


def _cautions(trial: _SceneSplit, is_replay: bool) -> list[str]:
    scene = trial.scene
    if not trial.answered:
        return [f"Scene {scene!r} was left out: it has only one case."]
    if not trial.taught and not is_replay:
        return [f"Scene {scene!r} has no past cases, so it can only borrow from other scenes."]
    taught_by_id = {case.id: case for case in trial.taught}
    repeats = sum(taught_by_id.get(each.case.id) == each.case for each in trial.answered)
    if repeats:
        return [
            f"The past of scene {scene!r} holds {repeats:,} of its asked cases, "
            "which flatters the scores."
        ]
    return []
