"""From rival facts to one value: trust, each scene's policy, then the vote across scenes."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from casegraph.core.terms import fold
from casegraph.facts.agreement import comparable
from casegraph.facts.models import EVERY_SCENE, Fact, Policy
from casegraph.facts.policies import (
    WEIGHT_DECIMALS,
    Judges,
    PolicyVerdict,
    settle_scene,
    unit_clash,
)

_UNLISTED_SCENE = 0.5
"""The weight of a scene that `scene_priorities` does not name. Chosen by judgement."""


class Decided(NamedTuple):
    verdict: PolicyVerdict
    whys: dict[str, str]
    """Why each fact won or lost, by id."""
    disputed: tuple[str, ...]


def escalations(task: str, words: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Each scene that the task escalates, with the word that does it."""
    text = _normalised(task)
    if not text:
        return {}
    escalated = {}
    for scene, triggers in words.items():
        word = next((word for word in triggers if _mentions(text, _normalised(word))), None)
        if word:
            escalated[scene] = word
    return escalated


def _normalised(text: str) -> str:
    return " ".join(fold(text).replace("-", " ").split())


def _mentions(text: str, word: str) -> bool:
    """An English word must stand alone, and may be plural. Chinese has no spaces to go by."""
    if not word.isascii():
        return word in text
    if word.endswith("y"):
        forms = re.escape(word.removesuffix("y")) + "(?:y|ies)"
    else:
        forms = re.escape(word) + "s?"
    return bool(re.search(f"(?<![a-z]){forms}(?![a-z])", text))


@dataclass(frozen=True)
class Ballot:
    priorities: Mapping[str, float]
    escalated: Mapping[str, str]
    policy: Policy | None
    judges: Judges

    def decide(self, facts: Sequence[Fact], unknown: Collection[str] = ()) -> Decided:
        """`unknown` are the ids of facts whose values cannot be had.

        A scene that rests on one is undecided.
        """
        facts = comparable(_newest_first(facts))
        escalation = self._escalation(facts)
        top_ranks: dict[str, int] = defaultdict(int)
        for fact in facts:
            top_ranks[fact.scene] = max(top_ranks[fact.scene], fact.rank)

        whys: dict[str, str] = {}
        rivals: dict[str, list[Fact]] = defaultdict(list)
        for fact in facts:
            if escalation and fact.scene not in self.escalated:
                whys[fact.id] = escalation
            elif fact.rank < top_ranks[fact.scene]:
                whys[fact.id] = "a more trusted source gives a value"
            else:
                rivals[fact.scene].append(fact)

        verdicts = {scene: self._settle(rivals[scene], unknown) for scene in sorted(rivals)}
        for scene, verdict in verdicts.items():
            for fact in rivals[scene]:
                whys[fact.id] = f"in {scene}, {verdict.why}"

        reasons = [escalation] if escalation else []
        if len(verdicts) == 1:
            [(scene, verdict)] = verdicts.items()
            won_by_trust = not escalation and len(rivals[scene]) < len(facts)
            if won_by_trust:
                reasons.append("it is the most trusted")
            if not won_by_trust or len(rivals[scene]) > 1:
                reasons.append(f"in {scene}, {verdict.why}")
        else:
            weights = {
                scene: self._weight(scene, own.winners or rivals[scene])
                for scene, own in verdicts.items()
            }
            verdict = _vote(verdicts, weights)
            whys.update(_whys_after_vote(verdict, verdicts, weights))
            reasons.append(verdict.why)
        disputed = tuple(scene for scene, own in verdicts.items() if own.is_disputed)
        return Decided(verdict._replace(why="; ".join(reasons)), whys, disputed)

    def _escalation(self, facts: Sequence[Fact]) -> str | None:
        """Why only the facts of escalated scenes count, if there are any."""
        for fact in facts:
            if fact.scene in self.escalated:
                return f'"{self.escalated[fact.scene]}" in the task puts {fact.scene} first'
        return None

    def _settle(self, rivals: Sequence[Fact], unknown: Collection[str]) -> PolicyVerdict:
        if any(fact.id in unknown for fact in rivals):
            return PolicyVerdict((), "a value is stale")
        return settle_scene(rivals, self.policy, self.judges)

    def _weight(self, scene: str, facts: Sequence[Fact]) -> float:
        usual = self.priorities.get(scene, 0.0 if scene == EVERY_SCENE else _UNLISTED_SCENE)
        return max(usual if fact.scene_priority is None else fact.scene_priority for fact in facts)


def _newest_first(facts: Sequence[Fact]) -> list[Fact]:
    """Those of one moment are in order of id."""
    by_id = sorted(facts, key=lambda fact: fact.id)
    return sorted(by_id, key=lambda fact: fact.valid_from, reverse=True)


def _vote(verdicts: Mapping[str, PolicyVerdict], weights: Mapping[str, float]) -> PolicyVerdict:
    """Scenes that settled on one value form a camp, and the heaviest camp wins."""
    settled = {scene: verdict for scene, verdict in verdicts.items() if verdict.winners}
    open_scenes = [scene for scene in verdicts if scene not in settled]
    undecided = "; ".join(f"in {scene}, {verdicts[scene].why}" for scene in open_scenes)
    if not settled:
        return PolicyVerdict((), undecided)
    clash = unit_clash([verdict.unit for verdict in settled.values()])
    if clash:
        return PolicyVerdict((), clash)
    camps: dict[str, list[str]] = defaultdict(list)
    for scene in sorted(settled, key=lambda scene: -weights[scene]):
        camps[settled[scene].answer].append(scene)

    def weight(scenes: Sequence[str]) -> float:
        return round(sum(weights[scene] for scene in scenes), WEIGHT_DECIMALS)

    def named(scenes: Sequence[str]) -> str:
        return f"{' and '.join(scenes)} ({weight(scenes):g})"

    leaders, *others = sorted(camps.values(), key=weight, reverse=True)
    runners_up = others[0] if others else []
    if runners_up and weight(runners_up) == weight(leaders):
        return PolicyVerdict((), f"{named(leaders)} and {named(runners_up)} are tied")
    if open_scenes:
        # An undecided scene could side with the runners-up, so the lead must be larger than that.
        if weight(leaders) <= weight([*open_scenes, *runners_up]):
            return PolicyVerdict((), undecided)
        others.append(open_scenes)
    if others:
        why = f"{named(leaders)} won the vote against {', '.join(map(named, others))}"
    else:
        why = f"{' and '.join(leaders)} agree"
    winners = [fact for scene in leaders for fact in settled[scene].winners]
    return PolicyVerdict(winners, why, settled[leaders[0]].average)


def _whys_after_vote(
    vote: PolicyVerdict, verdicts: Mapping[str, PolicyVerdict], weights: Mapping[str, float]
) -> dict[str, str]:
    """For each fact that won within its own scene."""
    whys = {}
    for scene, own in verdicts.items():
        why = vote.why
        if vote.winners and own.winners and own.answer != vote.answer:
            why = f"{scene} ({weights[scene]:g}) was outvoted: {vote.why}"
        for fact in own.winners:
            whys[fact.id] = why
    return whys
