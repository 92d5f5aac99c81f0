"""Where an investigation stands: which causes are still in question, and which fixes are spent."""

from collections.abc import Callable
from functools import partial

from casegraph.core.actions.containment import contained_in
from casegraph.core.terms import action_name
from casegraph.diagnosis.lessons import POSSIBLE, likely_causes
from casegraph.diagnosis.repairs import SOME_CHANCE
from casegraph.diagnosis.results import Action, Diagnosis, LikelyCause
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.models import Episode
from casegraph.graph_model.progress import attempts_in, ruled_out_in

_LEADING_CAUSES = 3
"""By judgement: the most causes whose precedents and runbooks are offered."""


class Standing:
    def __init__(self, episode: Episode, diagnosis: Diagnosis, curation: Curation) -> None:
        self.episode = episode
        self.diagnosis = diagnosis
        self.name_of: Callable[[str], str] = partial(curation.action, episode.scene)

        self.possible = [each for each in diagnosis.causes if each.probability >= POSSIBLE]
        chances = {each.cause: each.probability for each in diagnosis.causes}
        likely = likely_causes(chances)[:_LEADING_CAUSES]
        self.leading = [each for each in self.possible if each.cause in likely]
        ruled_out = [curation.canonical(episode.scene, each) for each in ruled_out_in(episode)]
        self.dismissed = [*ruled_out, *(each for each in chances if chances[each] < POSSIBLE)]

        latest = {self.name_of(each.action): each for each in attempts_in(episode)}
        self.failed = {name: each.action for name, each in latest.items() if not each.worked}
        """The wording of each action whose last try here failed, by its name."""

        aliases = curation.action_names(episode.scene).aliases
        within = (key for each in self.failed.values() for key in contained_in(action_name(each)))
        advised = {self.name_of(step.name) for step in diagnosis.plan}
        self._covered = {aliases.get(key, key) for key in within} - advised - set(latest)

    def has_failed(self, action: str) -> bool:
        """By itself, or as part of another."""
        name = self.name_of(action)
        return name in self.failed or name in self._covered

    def fixes_left(self, cause: LikelyCause) -> list[Action]:
        """The actions that have fixed the cause before, less those that have failed here."""
        cures = [each for each in cause.actions if each.when or each.chance > SOME_CHANCE]
        return [each for each in cures if each.worked and not self.has_failed(each.action)]
