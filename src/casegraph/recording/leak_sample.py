"""The cases in which a dry run looks for conditions that give the cause away."""

import random
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from casegraph.core.values import Conditions
from casegraph.graph_model.models import Episode

if TYPE_CHECKING:
    from casegraph.curation.leaks import Leak

_CASES_A_SCENE = 5000
"""By judgement: plenty to show a leak, and few enough to hold in memory."""


class LeakSample:
    """A uniform sample of each scene's confirmed cases, by reservoir sampling."""

    def __init__(self) -> None:
        self._cases: dict[str, list[tuple[str, Conditions, str]]] = defaultdict(list)
        self._offered: Counter[str] = Counter()
        self._random = random.Random(0)

    def add(self, episode: Episode) -> None:
        if not episode.cause or episode.repeat:
            return
        case = (episode.text, episode.conditions_when_confirmed, episode.cause)
        kept = self._cases[episode.scene]
        self._offered[episode.scene] += 1
        if len(kept) < _CASES_A_SCENE:
            kept.append(case)
            return
        slot = self._random.randrange(self._offered[episode.scene])
        if slot < _CASES_A_SCENE:
            kept[slot] = case

    def leaks(self) -> dict[str, list["Leak"]]:
        """By scene. A scene that has none is left out."""
        if not self._cases:
            return {}
        # Slow to import, and only a dry run needs it.
        from casegraph.curation.leaks import find_leaks

        found = {scene: find_leaks(cases) for scene, cases in self._cases.items()}
        return {scene: leaks for scene, leaks in found.items() if leaks}
