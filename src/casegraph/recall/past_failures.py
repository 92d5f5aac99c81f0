"""How an action has fared in the episodes nearest to one that takes it."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from casegraph.graph_model.progress import attempts_in
from casegraph.graph_model.trust import confirmed_part
from casegraph.index.hits import Hit
from casegraph.index.scene import SceneView

_NEARLY_AS_CLOSE = 0.9
"""By judgement. A cause is likely if an episode of it has this share of the best closeness."""


class PastFailures(NamedTuple):
    """The rule variables `failed_precedents` and `confirmed_failures`."""

    similar: int = 0
    confirmed: int = 0


def confirmed_failures(
    scene: SceneView,
    nearest: Sequence[Hit],
    wording: str,
    name_of: Callable[[str], str],
    ruled_out: Collection[str],
) -> int:
    """Among the episodes of the likely causes; 0 if it fixes one of those as often as not.

    Recording must not wait for a model, so the likely causes are those of the nearest episodes.
    """
    action = name_of(wording)
    hits = [hit for hit in nearest if hit.cause not in ruled_out]
    likely = {hit.cause for hit in hits if hit.closeness >= _NEARLY_AS_CLOSE * hits[0].closeness}
    worked: Counter[str | None] = Counter()
    failed: Counter[str | None] = Counter()
    for hit in hits:
        episode = confirmed_part(scene.episode(hit.place)) if hit.cause in likely else None
        if episode is None:
            continue
        verdicts = [each.worked for each in attempts_in(episode) if name_of(each.action) == action]
        if any(verdicts) or (episode.action and name_of(episode.action) == action):
            worked[hit.cause] += 1
        elif verdicts:
            failed[hit.cause] += 1
    is_a_fix = any(count >= failed[cause] for cause, count in worked.items())
    return 0 if is_a_fix else failed.total()
