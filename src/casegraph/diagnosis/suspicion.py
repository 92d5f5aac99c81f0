"""Where the fault lies. Suspects make their causes likelier, and causes their suspects."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from casegraph.diagnosis.belief import Probabilities, after_suspects
from casegraph.diagnosis.incident import Incident
from casegraph.graph_model.signals import Call, Suspect, Telemetry
from casegraph.index.hits import Hit
from casegraph.index.scene import SceneView
from casegraph.learning.model.scene_model import SceneModel
from casegraph.learning.model.suspects import SuspectModel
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
        self._stands_out = lineup.evidence.has_a_clear_change()

        scores = lineup.with_false_alarms(model.false_alarms).scores(model.adjustments)
        is_left = [component not in self._cleared for component in lineup.components]
        chances = chances_of(scores[is_left], SCORE_OF_NOBODY + model.adjustment_of_nobody)
        left = [component for component in lineup.components if component not in self._cleared]
        self._chances = dict(zip(left, chances.tolist(), strict=True))

    def is_a_component(self, name: str) -> bool:
        return self._names.called(name) is not None

    def informing(self, prior: Probabilities) -> Probabilities:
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
        return tuple(suspects_among(chances, self._telemetry))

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
