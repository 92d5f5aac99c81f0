"""Where the fault lies. Suspects make their causes likelier, and causes their suspects."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from casegraph.diagnosis.belief import Probabilities, after_doubts, after_suspects
from casegraph.diagnosis.incident import Incident
from casegraph.graph_model.signals import Call, Signal, Suspect, Telemetry
from casegraph.index.hits import Hit
from casegraph.index.scene import SceneView
from casegraph.learning.model.scene_model import SceneModel
from casegraph.learning.model.suspects import Footprint, SuspectModel
from casegraph.learning.model_files import Fitted
from casegraph.telemetry.suspects.lineup import lineup_of
from casegraph.telemetry.suspects.ranking import (
    SCORE_OF_NOBODY,
    chances_of,
    suspects_among,
)

# All by judgement.
_MOST_RIVALS = 10
"""A system may have thousands of components, but few of them ever fail."""
_MOST_TRUST_IN_CAUSES = 0.6
_EPISODES_THAT_HALVE = 5
"""With so many episodes to learn a cause's telemetry from, its suspect counts for half."""
_MOST_GAIN_FROM_CAUSES = 5
"""A cause that was seen once can look very likely by a chance resemblance."""
_MOST_MISLED = 0.95
"""What suspects elsewhere can take of a cause's chance. A finding can still restore it."""
_UNSEEN_QUIET_EPISODES = 0.5
"""Counted beside a cause's real ones, all of which showed a change. It is Jeffreys' prior."""
_MOST_SIGNALS = 5
_NEWS_READ = 5
"""Of the nearest episodes that were confirmed after the scene's model was fitted."""


class Suspicion:
    def __init__(
        self,
        incident: Incident,
        telemetry: Telemetry,
        model: SuspectModel | None,
        remembered: Collection[Call],
    ) -> None:
        self._telemetry = telemetry
        self._model = model = model or SuspectModel()
        lineup = lineup_of(telemetry, incident.text, remembered)
        self._names = lineup.names

        self._cleared = {self._component(name) for name in incident.ruled_out}
        if self._cleared & telemetry.traits.keys():
            # What is not at fault explains nothing, so the blame stays with its callers.
            traits = dict(telemetry.traits)
            traits.update({component: {} for component in self._cleared})
            without = telemetry.model_copy(update={"traits": traits})
            lineup = lineup_of(without, incident.text, remembered)
        self._lineup = lineup
        self._stands_out = lineup.evidence.has_a_clear_change()

        scores = lineup.with_false_alarms(model.false_alarms).scores(model.adjustments)
        is_left = [component not in self._cleared for component in lineup.components]
        chances = chances_of(scores[is_left], SCORE_OF_NOBODY + model.adjustment_of_nobody)
        left = [component for component in lineup.components if component not in self._cleared]
        self._chances = dict(zip(left, chances.tolist(), strict=True))

    def is_a_component(self, name: str) -> bool:
        return self._names.called(name) is not None

    @property
    def is_quiet(self) -> bool:
        """Whether something was measured, and none of it changed."""
        is_measured = self._telemetry.kinds != {"topology"}
        return is_measured and not self._stands_out and not self._telemetry.clear_signals

    def signals_beside(self, suspects: Sequence[Suspect]) -> tuple[Signal, ...]:
        """The clear ones that belong to no component; or all, where nobody is suspected."""
        clear = self._telemetry.clear_signals
        if suspects:
            clear = [each for each in clear if each.place not in self._telemetry.traits]
        return tuple(clear[:_MOST_SIGNALS])

    def informing(self, prior: Probabilities) -> Probabilities:
        return self._doubted(self._weighed(prior))

    def _doubted(self, prior: Probabilities) -> Probabilities:
        """A scene's model shares all out among its causes, even where the telemetry fits none."""
        known = {place for cause in prior.by_cause for place in self._seen_at(cause)}
        suspects = []
        if self._stands_out:
            suspects = suspects_among(self._chances, self._telemetry, self._lineup)
        on_the_known = sum(each.probability for each in suspects if each.component in known)
        elsewhere = min(sum(each.probability for each in suspects) - on_the_known, _MOST_MISLED)
        kept, to_the_unseen = {}, {}
        for cause in prior.by_cause:
            misplaced = self._rootedness(cause) * elsewhere
            unshown = self._doubt_from_silence(cause)
            kept[cause] = 1 - max(misplaced, unshown)
            to_the_unseen[cause] = max(misplaced, unshown * (1 - on_the_known))
        return after_doubts(prior, kept, to_the_unseen)

    def _seen_at(self, cause: str) -> set[str]:
        """Where it lies, and where it usually shows."""
        places = set(self._places(cause))
        leader = self._model.footprints.get(cause, Footprint()).leader
        return places | {leader} if places and leader else places

    def _rootedness(self, cause: str) -> float:
        """The chance that it can lie in only one component, which this telemetry covers."""
        places = self._places(cause).keys()
        if len(places) != 1 or not places <= self._telemetry.traits.keys():
            return 0.0
        if self._names.first_in(cause) in places:
            return 1.0
        episodes = self._model.measured.get(cause, 1)
        return episodes / (episodes + 1)

    def _doubt_from_silence(self, cause: str) -> float:
        """For a cause that has always shown a change, of a kind that is missing here."""
        footprint, telemetry = self._model.footprints.get(cause), self._telemetry
        if footprint is None:
            return 0.0
        covered = telemetry.kinds.difference(telemetry.astray)
        places = self._places(cause).keys()
        doubt = 1 - _UNSEEN_QUIET_EPISODES / (self._model.measured[cause] + 1)
        is_watched = not places or not places.isdisjoint(telemetry.traits)
        if self.is_quiet and is_watched and all(map(covered.intersection, footprint.changed)):
            return doubt
        is_well = places.isdisjoint(signal.place for signal in telemetry.signals)
        if is_well and all(map(covered.intersection, footprint.changed_in_place)):
            return doubt * self._rootedness(cause)
        return 0.0

    def _weighed(self, prior: Probabilities) -> Probabilities:
        """Each cause that lies in a component, weighed by how much that is suspected.

        The scene's model reads telemetry too, so this fades as that has more to learn from.
        """
        measured = self._model.measured
        ratios = {}
        for cause in prior.by_cause:
            places = self._places(cause)
            if places:
                ratio = sum(share * self._ratio(place) for place, share in places.items())
                ratios[cause] = ratio ** _unlearned(measured.get(cause, 0))
        located = sum(prior.by_cause[cause] for cause in ratios)
        if not located:
            return prior
        # A cause that names no component may lie in the suspected one just as well.
        unplaced = sum(count for cause, count in measured.items() if not self._places(cause))
        mean = sum(prior.by_cause[cause] * ratio for cause, ratio in ratios.items()) / located
        scale = mean ** (_unlearned(unplaced) - 1)
        return after_suspects(prior, {cause: ratio * scale for cause, ratio in ratios.items()})

    def suspects(self, belief: Probabilities, counts: Mapping[str, int]) -> tuple[Suspect, ...]:
        """`belief` must not have been informed by the suspects, or they would count twice.

        Only its difference from the causes' `counts` tells about this incident, so a component
        gains nothing by having failed often, and one that never has loses nothing.
        """
        if not self._stands_out:
            return ()
        trust = _MOST_TRUST_IN_CAUSES * (1 - belief.novelty)
        now = self._by_component({cause: belief.by_cause.get(cause, 0.0) for cause in counts})
        usually = self._by_component(counts)
        weights = dict(self._chances)
        for component in weights.keys() & now.keys():
            gain = min(now[component] / usually[component], _MOST_GAIN_FROM_CAUSES)
            weights[component] *= 1 - trust + trust * gain
        nobody = 1 - sum(self._chances.values())
        for component in now.keys() - weights.keys() - self._cleared:
            weights[component] = nobody * trust * now[component]
        total = nobody + sum(weights[component] for component in self._chances)
        chances = {component: weight / total for component, weight in weights.items()}
        raised = [component for component in now if now[component] > usually[component]]
        return tuple(suspects_among(chances, self._telemetry, self._lineup, raised))

    def _ratio(self, component: str) -> float:
        """How much likelier the telemetry is if the fault lies there."""
        reliability = self._model.reliability
        if component in self._cleared:
            return 1 - reliability
        if not self._stands_out or component not in self._chances:
            return 1.0
        gain: float = self._chances[component] * min(len(self._chances), _MOST_RIVALS)
        return 1 - reliability + reliability * gain

    def _by_component(self, by_cause: Mapping[str, float]) -> dict[str, float]:
        """As shares of all the causes."""
        total = sum(by_cause.values()) or 1.0
        shares: dict[str, float] = defaultdict(float)
        for cause, weight in by_cause.items():
            for component, share in self._places(cause).items():
                shares[component] += share * weight / total
        return shares

    def _places(self, cause: str) -> Mapping[str, float]:
        learned = self._model.places.get(cause)
        if learned:
            return learned
        named = self._names.first_in(cause)
        return {named: 1.0} if named else {}

    def _component(self, name: str) -> str:
        return self._names.called(name) or name


def _unlearned(episodes: int) -> float:
    """From 1, with no episode to learn from, towards 0."""
    return _EPISODES_THAT_HALVE / (_EPISODES_THAT_HALVE + episodes)


def remembered_calls(
    scene: SceneView, fitted: Fitted[SceneModel], neighbours: Sequence[Hit]
) -> set[Call]:
    """Those of the scene's episodes as they stood when confirmed."""
    calls = {(caller, callee) for caller, callee in fitted.model.suspects.calls}
    is_news = fitted.taught.news_among([hit.teacher for hit in neighbours])
    news = [hit for hit, is_new in zip(neighbours, is_news, strict=True) if is_new]
    for hit in news[:_NEWS_READ]:
        telemetry = scene.episode(hit.place).telemetry_when_confirmed
        if telemetry:
            calls.update(telemetry.calls)
    return calls
