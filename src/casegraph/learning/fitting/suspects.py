"""Fits one ranker for all of a scene's components, so that it also finds those never confirmed.

It is a conditional logit (McFadden): each incident is a choice of one among its components. Its
weights are drawn towards those that rank with no history, so it learns only from their mistakes.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from casegraph.core.postings import Floats
from casegraph.graph_model.component_names import Names
from casegraph.graph_model.signals import Call, Signal
from casegraph.learning.model.suspects import FIRST_RELIABILITY, Footprint, SuspectModel
from casegraph.learning.training_set import Example
from casegraph.telemetry.suspects.lineup import FALSE_ALARMS, WEIGHTS, Lineup, lineup_of
from casegraph.telemetry.suspects.ranking import SCORE_OF_NOBODY, chances_of

# All by judgement.
_MOST_EXAMPLES = 300
"""The latest. They are plenty for a few dozen weights."""
_GRAPHS_REMEMBERED = 20
"""The latest. One incident's traces miss some calls, and old ones show calls that are gone."""
_SPREAD_OF_A_REASON = 0.6
_SPREAD_OF_A_TRAIT = 0.25
_SPREAD_OF_FALSE_ALARMS = 2.0
"""How far each weight is expected to move. Traits are many, and run from 0 to 10."""
_LEAST_VARIETY = 0.1
"""The share of those spreads that is allowed while only one component has been confirmed."""
_QUIET_EPISODES = 2
"""Counted for each component beside its real ones, so that one false alarm says little."""
_EPISODES_OF_FIRST_RELIABILITY = 5
_MOST_RELIABLE = 0.9
_ROUNDS = 20


class _Choice(NamedTuple):
    lineup: Lineup
    culprit: str
    """It is missing from the lineup if it was not measured."""

    @property
    def position(self) -> int:
        """The one after all components stands for the unmeasured."""
        return [*self.lineup.components, self.culprit].index(self.culprit)


def fit_suspects(examples: Sequence[Example]) -> SuspectModel:
    """`examples` come oldest first."""
    measured = [each.telemetry for each in examples if each.telemetry]
    graphs = [each.calls for each in measured if each.calls][-_GRAPHS_REMEMBERED:]
    calls = sorted({call for graph in graphs for call in graph})
    names = Names({component for each in measured[-_MOST_EXAMPLES:] for component in each.traits})
    located = [(each, names.at_fault(each.cause, each.component)) for each in examples]
    places = _places(located)
    counts = dict(Counter(each.cause for each in examples if each.telemetry))
    footprints = _footprints(located)
    choices = _choices(located, calls)
    if not choices:
        return SuspectModel(places=places, measured=counts, footprints=footprints, calls=calls)

    suspicions = [_suspicions_of_the_innocent(choice) for choice in choices]
    tally = _FalseAlarms(suspicions)
    # Each is judged by the false alarms of the others, as a new incident will be.
    choices = [
        choice._replace(lineup=choice.lineup.with_false_alarms(tally.rates(but_for=own)))
        for choice, own in zip(choices, suspicions, strict=True)
    ]
    adjustments, adjustment_of_nobody = _adjustments(choices)
    return SuspectModel(
        adjustments=adjustments,
        adjustment_of_nobody=adjustment_of_nobody,
        false_alarms=tally.rates(but_for={}),
        reliability=_reliability(choices, adjustments),
        places=places,
        measured=counts,
        footprints=footprints,
        calls=calls,
    )


def _places(located: Sequence[tuple[Example, str | None]]) -> dict[str, Mapping[str, float]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for example, culprit in located:
        if culprit:
            counts[example.cause][culprit] += 1
    return {
        cause: {component: count / each.total() for component, count in each.items()}
        for cause, each in counts.items()
    }


def _footprints(located: Sequence[tuple[Example, str | None]]) -> dict[str, Footprint]:
    clear: dict[str, list[list[Signal]]] = defaultdict(list)
    in_place: dict[str, list[list[Signal]]] = defaultdict(list)
    for example, culprit in located:
        if example.telemetry:
            signals = example.telemetry.clear_signals
            clear[example.cause].append(signals)
            in_place[example.cause].append([each for each in signals if each.place == culprit])
    return {
        cause: Footprint(_kinds(episodes), _kinds(in_place[cause]), _usual_leader(episodes))
        for cause, episodes in clear.items()
    }


def _kinds(episodes: Sequence[Sequence[Signal]]) -> list[Sequence[str]]:
    distinct = {tuple(sorted({each.source for each in signals})) for signals in episodes}
    return [list(kinds) for kinds in sorted(distinct)]


def _usual_leader(episodes: Sequence[Sequence[Signal]]) -> str | None:
    leaders = Counter(signals[0].place for signals in episodes if signals)
    return next((name for name, count in leaders.items() if count > len(episodes) / 2), None)


def _choices(located: Sequence[tuple[Example, str | None]], calls: Sequence[Call]) -> list[_Choice]:
    choices: list[_Choice] = []
    for example, culprit in reversed(located):
        if culprit and example.telemetry and len(choices) < _MOST_EXAMPLES:
            choices.append(_Choice(lineup_of(example.telemetry, example.text, calls), culprit))
    return choices


def _suspicions_of_the_innocent(choice: _Choice) -> dict[str, float]:
    chances = chances_of(choice.lineup.scores()).tolist()
    suspicions = dict(zip(choice.lineup.components, chances, strict=True))
    suspicions.pop(choice.culprit, None)
    return suspicions


class _FalseAlarms:
    def __init__(self, suspicions: Sequence[Mapping[str, float]]) -> None:
        self._totals: dict[str, float] = defaultdict(float)
        self._counts: Counter[str] = Counter()
        for each in suspicions:
            for component, chance in each.items():
                self._totals[component] += chance
                self._counts[component] += 1

    def rates(self, but_for: Mapping[str, float]) -> dict[str, float]:
        rates = {}
        for component, total in self._totals.items():
            count = self._counts[component] - (component in but_for)
            rates[component] = (total - but_for.get(component, 0.0)) / (count + _QUIET_EPISODES)
        return rates


def _adjustments(choices: Sequence[_Choice]) -> tuple[dict[str, float], float]:
    """Those of the weights, and that of nobody's score."""
    traits = sorted({name for choice in choices for name in choice.lineup.evidence.names})
    # One component's faults are much alike, and say little about how the others fail.
    repeats = Counter(choice.culprit for choice in choices)
    variety = max(1 - 1 / len(repeats), _LEAST_VARIETY)
    spreads = dict.fromkeys(WEIGHTS, variety * _SPREAD_OF_A_REASON)
    spreads[FALSE_ALARMS] = _SPREAD_OF_FALSE_ALARMS
    spreads.update(dict.fromkeys(traits, variety * _SPREAD_OF_A_TRAIT))
    precisions = np.array([*spreads.values(), _SPREAD_OF_A_REASON]) ** -2.0
    tables = [_table(choice.lineup, list(spreads)) for choice in choices]
    scores = [np.append(choice.lineup.scores(), SCORE_OF_NOBODY) for choice in choices]
    positions = [choice.position for choice in choices]
    counts = [repeats[choice.culprit] ** -0.5 for choice in choices]

    def loss(adjustments: Floats) -> tuple[float, Floats]:
        slope = precisions * adjustments
        total = slope @ adjustments / 2
        for table, first, position, count in zip(tables, scores, positions, counts, strict=True):
            adjusted = first + table @ adjustments
            log_chances = adjusted - logsumexp(adjusted)
            total -= count * log_chances[position]
            slope += count * (np.exp(log_chances) @ table - table[position])
        return total, slope

    *found, of_nobody = minimize(loss, np.zeros(len(precisions)), jac=True, method="L-BFGS-B").x
    return dict(zip(spreads, map(float, found), strict=True)), float(of_nobody)


def _table(lineup: Lineup, names: Sequence[str]) -> Floats:
    """By component and name. The last row and column are nobody's."""
    table = np.zeros((len(lineup.components) + 1, len(names) + 1))
    table[:-1, :-1] = np.transpose([lineup.column(name) for name in names])
    table[-1, -1] = 1
    return table


def _reliability(choices: Sequence[_Choice], adjustments: Mapping[str, float]) -> float:
    """The ranking's share in a mixture with blind choice, by expectation-maximisation."""
    gains = []
    for choice in choices:
        chances = chances_of(choice.lineup.scores(adjustments))
        gains.append(np.append(chances, 0)[choice.position] * len(chances))
    reliability = FIRST_RELIABILITY
    for _ in range(_ROUNDS):
        ranked = reliability * np.array(gains)
        found = (ranked / (ranked + 1 - reliability)).sum()
        found += _EPISODES_OF_FIRST_RELIABILITY * FIRST_RELIABILITY
        reliability = float(found) / (len(gains) + _EPISODES_OF_FIRST_RELIABILITY)
    return min(reliability, _MOST_RELIABLE)
