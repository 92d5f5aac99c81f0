"""What a scene's history says of a cause: how often it comes, and how it gets fixed."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date, datetime
from statistics import fmean, median
from weakref import WeakKeyDictionary

import numpy as np

from casegraph.audit.periods import DAY, Periods, date_of
from casegraph.core.names import name_key
from casegraph.core.validation import Model
from casegraph.graph_model.action_names import ActionNames
from casegraph.graph_model.models import Episode
from casegraph.graph_model.path_to_fix import PathStep, StepKind, path_to_fix
from casegraph.graph_model.trust import confirmed_part
from casegraph.index.attempts import Tried
from casegraph.index.resolutions import latest, resolutions_of
from casegraph.index.scene import SceneView

_LONGEST_TREND = 364
"""Days. Thirteen periods of four weeks."""
_MOST_FIXES = 10
"""Of those that work, and of those that do not."""
_PATHS_READ = 20
"""The latest paths say how it is fixed today, and so few are quick to read."""
_USUAL_SHARE = 1 / 3
"""By judgement, a step that fewer of the paths take is a detour."""


class Trend(Model):
    counts: tuple[int, ...]
    """Of the episodes that began in each period."""
    last_seen: date


class Trends(Model):
    periods: tuple[tuple[date, date], ...]
    """The first and last day of each, up to the scene's latest confirmed episode."""
    causes: dict[str, Trend]


class Fix(Model):
    """`worked` and `failed` count episodes. `example` is the latest that went the usual way."""

    action: str
    worked: int
    failed: int
    example: str | None


class UsualStep(Model):
    kind: StepKind
    name: str
    episodes: int
    """How many of the paths take it."""


class UsualPath(Model):
    """From the latest `episodes` whose steps lead to a fix."""

    episodes: int
    steps: tuple[UsualStep, ...]
    seconds_to_fix: float
    """The median."""


class Occurrence(Model):
    id: str
    time: datetime
    text: str
    action: str | None


class CauseProfile(Model):
    scene: str
    name: str
    aliases: tuple[str, ...]
    episodes: int
    periods: tuple[tuple[date, date], ...]
    trend: Trend
    fixes: tuple[Fix, ...]
    failures: tuple[Fix, ...]
    """The actions that failed more often than they worked."""
    usual_path: UsualPath | None
    latest: tuple[Occurrence, ...]


_TRENDS: WeakKeyDictionary[SceneView, Trends] = WeakKeyDictionary()


def trends_of(scene: SceneView) -> Trends:
    """They are kept until the scene is written to."""
    trends = _TRENDS.get(scene)
    if trends is None:
        trends = _TRENDS[scene] = _trends(scene)
    return trends


def profile_of(
    scene: SceneView,
    cause: str,
    aliases: Sequence[str],
    names: ActionNames,
    shown: slice,
) -> CauseProfile:
    """`shown` picks from its episodes, newest first."""
    trends = trends_of(scene)
    members = [(batch, batch.of_cause(cause)) for batch in resolutions_of(scene)]
    with_paths = [(batch, at[batch.steps_to_fix[at] > 0]) for batch, at in members]
    investigated = [batch.episode(at) for batch, at in latest(with_paths, _PATHS_READ)]
    newest = [batch.episode(at) for batch, at in latest(members, shown.stop)[shown]]
    fixes, failures = _fixes(Tried(scene, names), cause, names)
    return CauseProfile(
        scene=scene.name,
        name=cause,
        aliases=tuple(aliases),
        episodes=scene.causes[cause],
        periods=trends.periods,
        trend=trends.causes[cause],
        fixes=fixes,
        failures=failures,
        usual_path=_usual_path(investigated, names) if investigated else None,
        latest=tuple(map(occurrence_of, newest)),
    )


def occurrence_of(episode: Episode) -> Occurrence:
    path = _path_of(episode)
    action = path[-1].name if path else episode.action
    return Occurrence(id=episode.id, time=episode.time, text=episode.text, action=action)


def _trends(scene: SceneView) -> Trends:
    if not scene.causes:
        return Trends(periods=(), causes={})
    number_of = {cause: number for number, cause in enumerate(scene.causes)}
    batches = resolutions_of(scene)
    times = np.concatenate([batch.time[batch.counted] for batch in batches])
    causes = np.concatenate([batch.numbered_causes(number_of) for batch in batches])
    days = times // DAY
    last_day = int(days.max())
    periods = Periods(max(int(days.min()), last_day - _LONGEST_TREND + 1), last_day)

    recent = days >= periods.first_day
    counts = np.zeros((len(number_of), periods.size), np.int64)
    np.add.at(counts, (causes[recent], periods.of(times[recent])), 1)
    last_seen = np.full(len(number_of), days.min())
    np.maximum.at(last_seen, causes, days)
    return Trends(
        periods=tuple(periods.dates()),
        causes={
            cause: Trend(counts=counts[number].tolist(), last_seen=date_of(last_seen.item(number)))
            for cause, number in number_of.items()
        },
    )


def _fixes(tried: Tried, cause: str, names: ActionNames) -> tuple[tuple[Fix, ...], tuple[Fix, ...]]:
    """Those that mostly work, and those that mostly fail. Going as planned is neither."""
    counts = tried.for_cause(cause)
    cured = counts.worked - counts.interim

    def commonest(worked: bool) -> tuple[Fix, ...]:
        times = cured if worked else counts.failed
        chosen = np.flatnonzero((times > 0) & ((cured >= counts.failed) == worked))
        fixes = []
        for at in chosen[np.argsort(-times[chosen], kind="stable")][:_MOST_FIXES].tolist():
            action = counts.action.item(at)
            trials = tried.trials(action, cause, worked, most=1)
            fix = Fix(
                action=names.name_among(tried.wordings(action)),
                worked=cured.item(at),
                failed=counts.failed.item(at),
                example=tried.id_of(trials[0]) if trials else None,
            )
            fixes.append(fix)
        return tuple(fixes)

    return commonest(worked=True), commonest(worked=False)


def _path_of(episode: Episode) -> list[PathStep]:
    return path_to_fix(confirmed_part(episode) or episode)


def _usual_path(episodes: Sequence[Episode], names: ActionNames) -> UsualPath:
    """The steps that many paths share, in their mean order, and then the commonest fix."""
    places: dict[tuple[StepKind, str], list[float]] = defaultdict(list)
    wordings: dict[tuple[StepKind, str], Counter[str]] = defaultdict(Counter)
    seconds = []
    for episode in episodes:
        path = _path_of(episode)
        seconds.append(max((path[-1].time - episode.time).total_seconds(), 0))
        first_places: dict[tuple[StepKind, str], float] = {}
        for number, step in enumerate(path):
            key = name_key(step.name) if step.kind == "check" else names.key(step.name)
            first_places.setdefault((step.kind, key), number / len(path))
            wordings[step.kind, key][step.name] += 1
        for taken, place in first_places.items():
            places[taken].append(place)

    fixes = [(kind, key) for kind, key in places if kind == "fix"]
    least = _USUAL_SHARE * len(episodes)
    shared = [taken for taken in places if taken not in fixes and len(places[taken]) >= least]
    shared.sort(key=lambda taken: fmean(places[taken]))
    fix = max(fixes, key=lambda taken: len(places[taken]))
    steps = [
        UsualStep(
            kind=kind,
            name=max(wordings[kind, key], key=wordings[kind, key].__getitem__),
            episodes=len(places[kind, key]),
        )
        for kind, key in (*shared, fix)
    ]
    return UsualPath(episodes=len(episodes), steps=tuple(steps), seconds_to_fix=median(seconds))
