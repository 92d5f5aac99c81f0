"""Adds up the causes that share a place in the hierarchy."""

from collections import defaultdict

from casegraph.core.names import name_key
from casegraph.diagnosis.belief import Probabilities
from casegraph.diagnosis.results import CauseGroup
from casegraph.graph_model.hierarchy import groups_above


def groups_in(belief: Probabilities, most: int) -> tuple[CauseGroup, ...]:
    """The likeliest first. A group needs two causes, so a lone "Power/battery" makes none."""
    if not any(map(groups_above, belief.by_cause)):
        return ()
    names: dict[str, str] = {}
    members: dict[str, list[str]] = defaultdict(list)
    for cause in belief.ranked():
        # A cause that is called just `cart` belongs with those under `cart`.
        for group in (*groups_above(cause), cause):
            members[name_key(group)].append(cause)
        for group in groups_above(cause):
            names.setdefault(name_key(group), group)

    # Of groups with the same causes the narrowest says most, and it comes last.
    narrowest = {tuple(members[key]): name for key, name in names.items()}
    groups = [
        CauseGroup(
            name=name, probability=sum(belief.by_cause[each] for each in causes), causes=causes
        )
        for causes, name in narrowest.items()
        if len(causes) > 1
    ]
    return tuple(sorted(groups, key=lambda group: (-group.probability, group.name))[:most])
