"""What a rule can see."""

from collections.abc import Callable, Collection, Iterator, Mapping
from copy import deepcopy
from decimal import Decimal
from functools import partial
from typing import Any, Literal

from casegraph.core.names import spelling_among
from casegraph.core.terms import action_name
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.models import Decision, Episode, Outcome
from casegraph.graph_model.trust import confirmed_part

Event = Literal["outcome", "resolve"]
MAX_TEXT_SEEN = 10_000
"""In characters, by judgement: rules run under the tenant's lock, so they must be quick."""
_MAX_DEVIATION = 1e100
"""The largest number that can be stored. Dividing by a tiny one could give more."""

_ALWAYS = {
    "scene": "The episode's scene.",
    "text": "The episode's opening text.",
    "owner": "The episode's owner.",
    "agent": "Who made the decision, or else ran the episode.",
    "conditions": (
        "The conditions known by then, as `conditions.load` or `conditions['flow rate']`."
    ),
    "decisions": "The decisions so far, each with `text`, `decision_type`, `worked` and `failed`.",
    "evidence": (
        "The decision's evidence; on resolve, all of the episode's. "
        "Each has `source_type`, `source_id`, `relevance`, `status` and `summary`."
    ),
    "evidence_count": "How many items that is.",
    "best_relevance": "The highest relevance among those that did not fail, or 0.",
    "api_failure_rate": "Failed API calls as a share of that evidence, or 0 when there is none.",
}
_ON_OUTCOME = {
    "decision": "The decision's text.",
    "decision_type": "Its type.",
    "expected": "The value that it expected.",
    "metric": "The outcome's metric.",
    "value": "Its value.",
    "unit": "Its unit.",
    "success": "Whether it was a success.",
    "impact": "Its impact.",
    "deviation": "`|value - expected| / |expected|`. Where 0 was expected, any other value is 1.",
    "earlier_failures": "How many earlier decisions of this episode had the same text and failed.",
    "failed_precedents": (
        "In how many of the ten most similar earlier episodes the same action failed."
    ),
}
_ON_RESOLVE = {
    "cause": "The confirmed cause.",
    "proposed": "The cause that was last proposed.",
    "action": "What fixed it.",
}
VARIABLES: dict[Event, dict[str, str]] = {
    "outcome": _ALWAYS | _ON_OUTCOME,
    "resolve": _ALWAYS | _ON_RESOLVE,
}
ITEM_FIELDS = (
    "text",
    "decision_type",
    "worked",
    "failed",
    "source_type",
    "source_id",
    "relevance",
    "status",
    "summary",
)


def described() -> list[tuple[str, str, str]]:
    """Each variable, the events that have it, and its meaning."""
    meanings = VARIABLES["outcome"] | VARIABLES["resolve"]
    return [
        (name, ", ".join(on for on in VARIABLES if name in VARIABLES[on]), meanings[name])
        for name in meanings
    ]


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


class UnknownValueError(KeyError):
    """A rule needs a missing value. That is neither false nor a fault: the rule is skipped."""


class _RuleConditions(dict[str, Any]):
    """Conditions, found whatever the case or spacing in which a rule names them."""

    def __missing__(self, name: str) -> Any:
        if name not in self:
            raise UnknownValueError(f"conditions.{name}")
        return self[self._spelling(name)]

    def __contains__(self, name: object) -> bool:
        return self._spelling(name) in self.keys()

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(self._spelling(name), default)

    def _spelling(self, name: object) -> str:
        return spelling_among(str(name), self.keys())


class Variables(Mapping[str, Any]):
    """The variables of one event. A missing one raises `UnknownValueError`.

    One that is given as a function is worked out at first use, as most rules never ask for it.
    """

    def __init__(self, given: Mapping[str, Any], episode: Episode | None = None) -> None:
        self.episode = episode
        self._values: dict[str, Any] = {"evidence": [], "decisions": [], **given}
        self._values["conditions"] = _RuleConditions(given.get("conditions") or {})
        self.read: dict[str, Any] = {}
        """The values that have been asked for."""
        self.converted: dict[str, tuple[Any, int]] = {}
        """For the expression engine, so that fifty rules convert a value once."""

    def __getitem__(self, name: str) -> Any:
        if callable(self._values.get(name)):
            self._values[name] = self._values[name]()
        elif name not in self._values and name in _DERIVED:
            self._values[name] = _DERIVED[name](self)
        value = self._values.get(name)
        if value is None:
            raise UnknownValueError(name)
        self.read[name] = value
        return value[:MAX_TEXT_SEEN] if isinstance(value, str) else value

    def watched(self) -> "Variables":
        """A copy for one Python rule. It notes what that rule reads, and contains its changes."""
        copied = {
            name: value if callable(value) else deepcopy(value)
            for name, value in self._values.items()
        }
        return Variables(copied, self.episode and self.episode.model_copy(deep=True))

    def sources(self, names: Collection[str]) -> dict[str, Any]:
        """The plain values that `deviation` came from, if it is among the names."""
        if "deviation" not in names:
            return {}
        return {name: self[name] for name in ("value", "expected") if name in self}

    def __iter__(self) -> Iterator[str]:
        names = [*self._values, *(_DERIVED.keys() - self._values.keys())]
        return (name for name in names if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def outcome_variables(
    episode: Episode, position: int, outcome: Outcome, failed_precedents: Callable[[], int]
) -> Variables:
    decision = episode.decisions[position]
    given = {
        **_common(episode, [decision]),
        "decision": decision.text,
        "decision_type": decision.decision_type,
        "expected": decision.expected,
        "earlier_failures": partial(_earlier_failures, episode, position),
        "failed_precedents": failed_precedents,
        "metric": outcome.metric,
        "value": outcome.value,
        "unit": outcome.unit,
        "success": outcome.success,
        "impact": outcome.impact,
    }
    return Variables(given, episode)


def resolve_variables(episode: Episode, curation: Curation) -> Variables:
    """Only of the confirmed part, because the lessons of a resolution count as confirmed."""
    episode = confirmed_part(episode) or episode
    proposed = None
    if episode.proposals:
        proposed = curation.canonical(episode.scene, episode.proposals[-1].cause)
    own = {"cause": episode.cause, "proposed": proposed, "action": episode.action}
    return Variables(_common(episode, [*episode.decisions]) | own, episode)


def _common(episode: Episode, about: list[Decision]) -> dict[str, Any]:
    return {
        "scene": episode.scene,
        "text": episode.text,
        "owner": episode.owner,
        "agent": about[-1].agent,
        "conditions": about[-1].conditions,
        "evidence": partial(_evidence_items, about),
        "decisions": partial(_decision_items, episode),
    }


def _evidence_items(decisions: list[Decision]) -> list[dict[str, Any]]:
    evidence = (item for decision in decisions for item in decision.evidence)
    return [dict(item, summary=item.summary or "") for item in evidence]


def _decision_items(episode: Episode) -> list[dict[str, Any]]:
    return [
        {
            "text": decision.text,
            "decision_type": decision.decision_type,
            "worked": decision.succeeded is True,
            "failed": decision.succeeded is False,
        }
        for decision in episode.decisions[1:]
    ]


def _earlier_failures(episode: Episode, position: int) -> int:
    action = action_name(episode.decisions[position].text)
    failed = [each for each in episode.decisions[1:position] if each.succeeded is False]
    return sum(action_name(each.text) == action for each in failed)


def _deviation(variables: Variables) -> float | None:
    measured, hoped_for = variables.get("value"), variables.get("expected")
    if not (is_number(measured) and is_number(hoped_for)):
        return None
    # In floats, 1.15 would be a hair less than 15% from 1, and 0.85 a hair more.
    value = Decimal(str(measured))
    expected = Decimal(str(hoped_for))
    if expected == 0:
        return 0.0 if value == 0 else 1.0
    return min(float(abs(value - expected) / abs(expected)), _MAX_DEVIATION)


def _api_failure_rate(variables: Variables) -> float:
    evidence = variables["evidence"]
    failed = sum(
        item["source_type"].lower() == "api" and item["status"] == "failed" for item in evidence
    )
    return failed / len(evidence) if evidence else 0.0


def _best_relevance(variables: Variables) -> Any:
    relevances = [item["relevance"] for item in variables["evidence"] if item["status"] == "ok"]
    return max(relevances, default=0)


_DERIVED: dict[str, Callable[[Variables], Any]] = {
    "deviation": _deviation,
    "api_failure_rate": _api_failure_rate,
    "evidence_count": lambda variables: len(variables["evidence"]),
    "best_relevance": _best_relevance,
}
