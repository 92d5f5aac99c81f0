"""What a rule can see."""

from collections.abc import Callable, Collection, Iterator, Mapping
from copy import deepcopy
from decimal import Decimal
from typing import Any, Literal

from casegraph.core.names import spelling_among
from casegraph.core.terms import action_name
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.models import Decision, Episode, Outcome
from casegraph.graph_model.trust import confirmed_part

Event = Literal["outcome", "resolve"]
MAX_TEXT_SEEN = 10_000

_ALWAYS = {
    "scene": "The episode's scene.",
    "text": "The episode's opening text.",
    "owner": "The episode's owner.",
    "agent": "Who made the decision, or else ran the episode.",
    "conditions": "The conditions known by then, as `conditions.load` or `conditions['flow rate']`.",
    "decisions": "The decisions so far, each with `text`, `decision_type`, `worked` and `failed`.",
    "evidence": "The decision's evidence; on resolve, all of the episode's. Each has `source_type`, `source_id`, "
    "`relevance`, `status` and `summary`.",
    "evidence_count": "How many items that is.",
    "best_relevance": "The highest relevance among those that did not fail, or 0.",
    "api_failure_rate": "Failed API calls as a share of that evidence, or 0 when there is none.",
}
VARIABLES: dict[Event, dict[str, str]] = {
    "outcome": _ALWAYS
    | {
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
        "failed_precedents": "In how many of the ten most similar earlier episodes the same action failed.",
    },
    "resolve": _ALWAYS
    | {
        "cause": "The confirmed cause.",
        "proposed": "The cause that was last proposed.",
        "action": "What fixed it.",
    },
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


class UnknownValueError(KeyError):
    """A rule needs a value that is missing. That is neither false nor a fault: the rule is skipped."""


class _Known(dict[str, Any]):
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
    """The variables of one event, each worked out at first use. A missing one raises `UnknownValueError`."""

    def __init__(self, given: Mapping[str, Any], episode: Episode | None = None) -> None:
        self.episode = episode
        self._values: dict[str, Any] = {"evidence": [], "decisions": [], **given}
        self._values["conditions"] = _Known(given.get("conditions") or {})
        self.read: dict[str, Any] = {}
        """The values that have been asked for."""
        self.converted: dict[str, tuple[Any, int]] = {}
        """For the expression engine, so that fifty rules convert a value once."""

    def __getitem__(self, name: str) -> Any:
        value = self._values.get(name)
        if callable(value):
            value = self._values[name] = value()
        elif name not in self._values and name in _DERIVED:
            value = self._values[name] = _DERIVED[name](self)
        if value is None:
            raise UnknownValueError(name)
        self.read[name] = value
        return value[:MAX_TEXT_SEEN] if isinstance(value, str) else value

    def watched(self) -> "Variables":
        """A copy for a Python rule, which notes what that rule alone reads and keeps its changes to itself."""
        copied = {
            name: value if callable(value) else deepcopy(value)
            for name, value in self._values.items()
        }
        return Variables(copied, self.episode and self.episode.model_copy(deep=True))

    def sources(self, names: Collection[str]) -> dict[str, Any]:
        """The plain values that `deviation` came from, if it is among the names."""
        return {
            name: self[name]
            for name in ("value", "expected")
            if "deviation" in names and name in self
        }

    def __iter__(self) -> Iterator[str]:
        return (
            name
            for name in [*self._values, *(_DERIVED.keys() - self._values.keys())]
            if name in self
        )

    def __len__(self) -> int:
        return sum(1 for _ in self)


def outcome_variables(
    episode: Episode, position: int, outcome: Outcome, failed_precedents: Callable[[], int]
) -> Variables:
    decision = episode.decisions[position]
    own = {
        "decision": decision.text,
        "decision_type": decision.decision_type,
        "expected": decision.expected,
        "earlier_failures": lambda: sum(
            each.succeeded is False and action_name(each.text) == action_name(decision.text)
            for each in episode.decisions[1:position]
        ),
        "failed_precedents": failed_precedents,
    }
    measured = {
        name: getattr(outcome, name) for name in ("metric", "value", "unit", "success", "impact")
    }
    return Variables(_common(episode, [decision]) | own | measured, episode)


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
        "evidence": lambda: [
            dict(item) | {"summary": item.summary or ""} for each in about for item in each.evidence
        ],
        "decisions": lambda: [
            {
                "text": each.text,
                "decision_type": each.decision_type,
                "worked": each.succeeded is True,
                "failed": each.succeeded is False,
            }
            for each in episode.decisions[1:]
        ],
    }


def _deviation(facts: Variables) -> float | None:
    pair = facts.get("value"), facts.get("expected")
    if not all(isinstance(each, int | float) and not isinstance(each, bool) for each in pair):
        return None
    # In floats, 1.15 would be a hair less than 15% from 1, and 0.85 a hair more.
    value, expected = (Decimal(str(each)) for each in pair)
    return (
        min(float(abs(value - expected) / abs(expected)), 1e100) if expected else float(value != 0)
    )


def _api_failure_rate(facts: Variables) -> float:
    evidence = facts["evidence"]
    failed = sum(
        item["source_type"].lower() == "api" and item["status"] == "failed" for item in evidence
    )
    return failed / len(evidence) if evidence else 0.0


_DERIVED: dict[str, Callable[[Variables], Any]] = {
    "deviation": _deviation,
    "api_failure_rate": _api_failure_rate,
    "evidence_count": lambda facts: len(facts["evidence"]),
    "best_relevance": lambda facts: max(
        (e["relevance"] for e in facts["evidence"] if e["status"] == "ok"), default=0
    ),
}
