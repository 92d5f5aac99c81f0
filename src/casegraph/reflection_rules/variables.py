"""What a rule can see."""

from collections.abc import Callable, Collection, Iterator, Mapping
from copy import deepcopy
from functools import cache, partial
from typing import Any, Literal

from casegraph.core.names import spelling_among
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.findings import AUTHOR
from casegraph.graph_model.models import Decision, Episode, Outcome
from casegraph.graph_model.renames import Renames
from casegraph.graph_model.trust import confirmed_part
from casegraph.recall.past_failures import PastFailures
from casegraph.reflection_rules import steps_so_far

Event = Literal["outcome", "resolve"]
MAX_TEXT_SEEN = 10_000
"""In characters, by judgement: rules run under the tenant's lock, so they must be quick."""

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
    "expected_metric": (
        "Whether `expected` is about this metric: the first that the decision measured as a number."
    ),
    "earlier_outcomes": "How many outcomes the decision already had.",
    "new_failure": "Whether this is the first outcome to say that an action, not a check, failed.",
    "groundwork": (
        "How many steps up to this one were checks, gave conditions (the opening too), "
        "ruled out a cause, or cited working evidence with a relevance of 0.5 or more."
    ),
    "failed_actions": "How many earlier actions of this episode failed.",
    "earlier_failures": "How many of those were the same action as this one.",
    "failed_precedents": (
        "In how many of the ten most similar earlier episodes the same action failed."
    ),
    "confirmed_failures": (
        "Likewise, among the confirmed episodes that had the causes of the nearest. "
        "It is 0 if the action fixed one of those causes at least as often as it failed."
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


class UnknownValueError(KeyError):
    """A rule needs a missing value. That is neither false nor a fault: the rule is skipped."""


class _RuleConditions(dict[str, Any]):
    """Conditions, found whatever the case or spacing in which a rule names them."""

    present_name: Callable[[str], str] = staticmethod(str)
    """Of a condition that has been renamed since the rule was written."""

    def __missing__(self, name: str) -> Any:
        if name not in self:
            raise UnknownValueError(f"conditions.{name}")
        return self[self._spelling(name)]

    def __contains__(self, name: object) -> bool:
        return self._spelling(name) in self.keys()

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(self._spelling(name), default)

    def _spelling(self, name: object) -> str:
        return spelling_among(self.present_name(str(name)), self.keys())


class Variables(Mapping[str, Any]):
    """The variables of one event. A missing one raises `UnknownValueError`.

    One that is given as a function is worked out at first use, as most rules never ask for it.
    """

    def __init__(self, given: Mapping[str, Any], episode: Episode | None = None) -> None:
        self.episode = episode
        self.former_scenes: list[str] = []
        self._values: dict[str, Any] = {"evidence": [], "decisions": [], **given}
        conditions = given.get("conditions") or {}
        is_wrapped = isinstance(conditions, _RuleConditions)
        self._values["conditions"] = conditions if is_wrapped else _RuleConditions(conditions)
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

    def following(self, renames: Renames) -> "Variables":
        """Let rules go on using the former names of this scene and of its conditions."""
        scene = self._values["scene"]
        self.former_scenes = renames.former_scenes(scene)
        self._values["conditions"].present_name = partial(renames.condition, scene)
        return self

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
    episode: Episode,
    position: int,
    outcome: Outcome,
    curation: Curation,
    search_precedents: Callable[[], PastFailures],
) -> Variables:
    decision = episode.decisions[position]
    past_failures = cache(search_precedents)
    given = {
        **_common(episode, [decision]),
        "decision": decision.text,
        "decision_type": decision.decision_type,
        "expected": decision.expected,
        "expected_metric": partial(steps_so_far.is_expected_metric, decision, outcome),
        "earlier_outcomes": lambda: len(steps_so_far.outcomes_before(decision, outcome)),
        "new_failure": steps_so_far.is_new_failure(decision, outcome),
        "groundwork": partial(steps_so_far.groundwork, episode, position),
        "failed_actions": lambda: len(steps_so_far.failed_before(episode, position)),
        "earlier_failures": partial(_earlier_failures, episode, position, curation),
        "failed_precedents": lambda: past_failures().similar,
        "confirmed_failures": lambda: past_failures().confirmed if decision.is_action else 0,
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
    # A postmortem words its cause as a sentence, and giving that a name corrects no mistake.
    guesses = [proposal for proposal in episode.proposals if proposal.by != AUTHOR]
    if guesses:
        proposed = curation.canonical(episode.scene, guesses[-1].cause)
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
    evidence = (item for step in decisions if not step.retracted for item in step.evidence)
    return [dict(item, summary=item.summary or "") for item in evidence]


def _decision_items(episode: Episode) -> list[dict[str, Any]]:
    return [
        {
            "text": decision.text,
            "decision_type": decision.decision_type,
            "worked": decision.succeeded is True,
            "failed": decision.succeeded is False,
        }
        for decision in episode.standing_steps
    ]


def _earlier_failures(episode: Episode, position: int, curation: Curation) -> int:
    name_of = partial(curation.action, episode.scene)
    action = name_of(episode.decisions[position].text)
    failed = steps_so_far.failed_before(episode, position)
    return sum(name_of(each.text) == action for each in failed)


def _deviation(variables: Variables) -> float | None:
    return steps_so_far.deviation_of(variables.get("value"), variables.get("expected"))


def _api_failure_rate(variables: Variables) -> float:
    evidence = variables["evidence"]
    failed = sum(
        item["source_type"].lower() == "api" and item["status"] == "failed" for item in evidence
    )
    return failed / len(evidence) if evidence else 0.0


def _best_relevance(variables: Variables) -> Any:
    relevances = [item["relevance"] for item in variables["evidence"] if item["status"] == "ok"]
    return max(relevances, default=0)


def _own_groundwork(variables: Variables) -> int:
    return int(variables["best_relevance"] >= steps_so_far.GOOD_RELEVANCE)


_DERIVED: dict[str, Callable[[Variables], Any]] = {
    "deviation": _deviation,
    "api_failure_rate": _api_failure_rate,
    "evidence_count": lambda variables: len(variables["evidence"]),
    "best_relevance": _best_relevance,
    # An event gives the rest. A rule's example need not: it is then an episode's first outcome.
    "expected_metric": lambda variables: True,
    "earlier_outcomes": lambda variables: 0,
    "new_failure": lambda variables: variables.get("success") is False,
    "groundwork": _own_groundwork,
    "failed_actions": lambda variables: 0,
    "confirmed_failures": lambda variables: variables.get("failed_precedents"),
}
