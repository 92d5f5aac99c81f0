"""`memory.prometheus`: fetches an episode's metrics, and answers its checks."""

from datetime import datetime, timedelta

from casegraph.core.names import spelling_among
from casegraph.core.validation import Model, checked
from casegraph.core.values import ConditionValue, Id, Name
from casegraph.errors import NotFoundError, QueryError, did_you_mean
from casegraph.facade.handles import EpisodeHandle, EpisodeReference
from casegraph.facade.parts import WiredParts
from casegraph.graph_model.models import Episode
from casegraph.telemetry.prometheus.source import Source, filled

AGENT = "prometheus"
"""The agent of the steps that are recorded here."""
_LIVE = timedelta(days=1)
"""By judgement, the present says nothing of an incident that began longer ago."""


class Fetched(Model):
    step_id: str
    series: int
    """How many were attached."""
    problems: dict[str, str]
    """By query, why it gave nothing. The other queries' series were attached."""


class Checked(Model):
    step_id: str
    condition: str
    value: ConditionValue | None
    """None if nothing was found."""
    query: str


class _Request(Model):
    episode: Id
    condition: Name | None = None


class Prometheus:
    def __init__(self, parts: WiredParts) -> None:
        self._parts = parts

    def fetch(self, episode: EpisodeReference, *, id: str | None = None) -> Fetched:
        """Attach the scene's series around the episode's time, as far as they have happened."""
        request = checked(_Request, {"episode": getattr(episode, "id", episode)})
        handle = self._parts.episode_handle(request.episode)
        return self._fetch(handle, handle.get(), id)

    def check(self, episode: EpisodeReference, condition: str | None = None) -> Checked:
        """Run the query of a condition, by default that of `next_step`, and record its result."""
        fields = {"episode": getattr(episode, "id", episode), "condition": condition}
        request = checked(_Request, fields)
        handle = self._parts.episode_handle(request.episode)
        before = handle.get()
        source = self._parts.prometheus.of(before.scene)
        name = request.condition or _next_check(handle)
        known = before.decisions[-1].conditions

        template = source.check_of(name)
        if template is None:
            return self._check_by_fetching(handle, before, name)
        try:
            query = filled(template, known)
            value = source.number(query, self._time_of_checks(before, source))
        except QueryError as error:
            raise QueryError(f"Query {name!r} was not recorded. {error}") from None
        step = handle.check(name, value, how=query, agent=AGENT)
        return Checked(step_id=step.id, condition=name, value=value, query=query)

    def _fetch(self, handle: EpisodeHandle, episode: Episode, id: str | None) -> Fetched:
        source = self._parts.prometheus.of(episode.scene)
        if not source.series:
            raise NotFoundError(f"The settings name no `series` for scene {episode.scene!r}.")
        known = episode.decisions[-1].conditions
        results, problems = source.ranges(known, episode.time, self._parts.clock())
        if not results:
            raise _nothing_fetched(episode, problems)
        answer = {"resultType": "matrix", "result": results}
        step = handle.attach(series=answer, agent=AGENT, id=id)
        return Fetched(step_id=step.id, series=len(results), problems=problems)

    def _check_by_fetching(self, handle: EpisodeHandle, before: Episode, name: str) -> Checked:
        """A condition that is read from series needs the whole window, and not one number."""
        source = self._parts.prometheus.of(before.scene)
        query = source.how_to_check(name, before.decisions[-1].conditions)
        if query is None:
            hint = did_you_mean(name, source.checks) or " Add one under `checks` in the settings."
            raise NotFoundError(f"Scene {before.scene!r} has no query for {name!r}.{hint}")
        fetched = self._fetch(handle, before, None)
        known = handle.get().decisions[-1].conditions
        value = known.get(spelling_among(name, known))
        if value is not None:
            return Checked(step_id=fetched.step_id, condition=name, value=value, query=query)
        failed = fetched.problems.keys() & source.series_behind(name)
        if failed:
            raise QueryError(
                f"{name!r} was not checked, though other series were attached. "
                f"Query {min(failed)!r}: {fetched.problems[min(failed)]}"
            )
        end = source.end_of_window(before.time)
        if self._parts.clock() < end:
            raise QueryError(
                f"The series so far were attached, but do not show {name!r} yet. "
                f"Check again once the window has ended, at {end:%H:%M:%S} UTC."
            )
        step = handle.check(name, None, how=query, agent=AGENT)
        return Checked(step_id=step.id, condition=name, value=None, query=query)

    def _time_of_checks(self, episode: Episode, source: Source) -> datetime:
        """Now, unless the incident is over, when it is the end of its window."""
        now = self._parts.clock()
        if episode.status == "open" and now - episode.time < _LIVE:
            return now
        return min(now, source.end_of_window(episode.time))


def _next_check(handle: EpisodeHandle) -> str:
    step = handle.diagnose().next_step
    if step is None or step.kind != "check":
        raise NotFoundError("The next step is not a check. Name the condition to check.")
    return step.name


def _nothing_fetched(episode: Episode, problems: dict[str, str]) -> QueryError:
    reasons = " ".join(f"Query {name!r}: {problem}" for name, problem in problems.items())
    advice = "Check the episode's labels, and that Prometheus keeps data that long."
    return QueryError(
        f"No query gave any series around {episode.time:%Y-%m-%d %H:%M} UTC. {reasons or advice}"
    )
