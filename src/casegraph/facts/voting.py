"""From the facts that pass the filters to one value: trust, each scene's policy, then the vote across scenes."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from casegraph.core.terms import fold
from casegraph.facts.models import EVERY_SCENE, Fact, Policy
from casegraph.facts.policies import Judges, PolicyVerdict, settle_scene, unit_clash

_UNLISTED_SCENE = 0.5


class Decided(NamedTuple):
    verdict: PolicyVerdict
    whys: dict[str, str]
    """For each fact, by id."""


def escalations(task: str, words: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Each scene that the task escalates, with the word that does it."""
    text = " ".join(fold(task).replace("-", " ").split())

    def said(word: str) -> bool:
        word = " ".join(fold(word).replace("-", " ").split())
        if not word.isascii():
            return word in text
        stem = re.escape(word[:-1]) + "(?:y|ies)" if word.endswith("y") else re.escape(word) + "s?"
        return bool(re.search(f"(?<![a-z]){stem}(?![a-z])", text))

    return {
        scene: word
        for scene, each in words.items()
        if text and (word := next(filter(said, each), None))
    }


@dataclass(frozen=True)
class Ballot:
    priorities: Mapping[str, float]
    escalated: Mapping[str, str]
    policy: Policy | None
    judges: Judges

    def decide(self, facts: Sequence[Fact], unknown: Collection[str] = ()) -> Decided:
        """`unknown` are the ids of facts whose values cannot be had. A scene that rests on one is undecided."""
        facts = sorted(
            sorted(facts, key=lambda fact: fact.id), key=lambda fact: fact.valid_from, reverse=True
        )
        whys: dict[str, str] = {}
        urgent = [f for f in facts if f.scene in self.escalated]
        lead = (
            f'"{self.escalated[urgent[0].scene]}" in the task puts {urgent[0].scene} first'
            if urgent
            else ""
        )
        top = {
            scene: max(f.rank for f in facts if f.scene == scene)
            for scene in {f.scene for f in facts}
        }
        scenes: dict[str, list[Fact]] = defaultdict(list)
        for fact in facts:
            if urgent and fact.scene not in self.escalated:
                whys[fact.id] = lead
            elif fact.rank < top[fact.scene]:
                whys[fact.id] = "a more trusted source gives a value"
            else:
                scenes[fact.scene].append(fact)

        verdicts = {}
        for scene, own in sorted(scenes.items()):
            lacking = any(fact.id in unknown for fact in own)
            verdict = (
                PolicyVerdict((), "a value is stale")
                if lacking
                else settle_scene(own, self.policy, self.judges)
            )
            verdicts[scene] = verdict
            whys |= {fact.id: f"in {scene}, {verdict.why}" for fact in own}
        if len(verdicts) == 1:
            ((scene, only),) = verdicts.items()
            trusted = ["it is the most trusted"] * (not lead and len(scenes[scene]) < len(facts))
            sole = bool(trusted) and len(scenes[scene]) == 1
            parts = [lead, *trusted, "" if sole else f"in {scene}, {only.why}"]
            return Decided(only._replace(why="; ".join(filter(None, parts))), whys)
        weights = {
            scene: self._weight(scene, verdicts[scene].winners or scenes[scene])
            for scene in verdicts
        }
        verdict = _vote(verdicts, weights)
        whys |= {fact.id: verdict.why for each in verdicts.values() for fact in each.winners}
        if verdict.winners:
            for scene, each in verdicts.items():
                if each.winners and each.answer != verdict.answer:
                    whys |= {
                        f.id: f"{scene} ({weights[scene]:g}) was outvoted: {verdict.why}"
                        for f in each.winners
                    }
        return Decided(verdict._replace(why="; ".join(filter(None, (lead, verdict.why)))), whys)

    def _weight(self, scene: str, facts: Sequence[Fact]) -> float:
        usual = self.priorities.get(scene, 0.0 if scene == EVERY_SCENE else _UNLISTED_SCENE)
        return max(usual if fact.scene_priority is None else fact.scene_priority for fact in facts)


def _vote(verdicts: Mapping[str, PolicyVerdict], weights: Mapping[str, float]) -> PolicyVerdict:
    settled = {scene: verdict for scene, verdict in verdicts.items() if verdict.winners}
    open_scenes = [scene for scene in verdicts if scene not in settled]
    undecided = "; ".join(f"in {scene}, {verdicts[scene].why}" for scene in open_scenes)
    if not settled:
        return PolicyVerdict((), undecided)
    if clash := unit_clash([verdict.unit for verdict in settled.values()]):
        return PolicyVerdict((), clash)
    camps: dict[str, list[str]] = defaultdict(list)
    for scene in sorted(settled, key=lambda scene: -weights[scene]):
        camps[settled[scene].answer].append(scene)

    def weight(scenes: Sequence[str]) -> float:
        return round(sum(weights[scene] for scene in scenes), 9)

    def named(scenes: Sequence[str]) -> str:
        return f"{' and '.join(scenes)} ({weight(scenes):g})"

    first, *others = sorted(camps.values(), key=lambda scenes: -weight(scenes))
    if others and weight(others[0]) == weight(first):
        return PolicyVerdict((), f"{named(first)} and {named(others[0])} are tied")
    # An undecided scene could side with the runner-up, so the winner must lead by more than that.
    if open_scenes and weight(first) <= weight([*open_scenes, *(others[0] if others else ())]):
        return PolicyVerdict((), undecided)
    against = [*map(named, others), *[named(open_scenes)] * bool(open_scenes)]
    why = (
        f"{named(first)} won the vote against {', '.join(against)}"
        if against
        else f"{' and '.join(first)} agree"
    )
    return PolicyVerdict(
        [fact for scene in first for fact in settled[scene].winners], why, settled[first[0]].average
    )
