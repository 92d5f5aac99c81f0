"""One part's attempts, grouped by action and cause. An episode counts once for each verdict."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from casegraph.core.lazy import lazy_property
from casegraph.core.postings import Longs, Mask, Postings, Rows
from casegraph.graph_model.action_names import ActionNames
from casegraph.index.part import Part
from casegraph.index.segment import Segment
from casegraph.index.step_columns import action_key


@dataclass(frozen=True)
class Groups:
    """A group is of one action and one cause. They are in order of action."""

    names: ActionNames
    """What they were grouped by."""
    attempts: Longs
    """Indexes into the segment's attempts, group after group, the latest first in each."""
    starts: Longs
    """Where each group starts, and where the last ends."""
    action: Longs
    cause: Rows
    by_cause: Postings
    wordings_by_action: Postings


_GROUPS: WeakKeyDictionary[Segment, Groups] = WeakKeyDictionary()
"""They outlast a part, so that a write to one of a segment's episodes sorts nothing again."""


class Sums:
    """For each group, what its current episodes add up to."""

    def __init__(self, part: Part, groups: Groups) -> None:
        catalog, attempts = part.segment.catalog, part.segment.attempts
        self.groups = groups
        episode = attempts.episode[groups.attempts]
        worked = attempts.worked[groups.attempts]
        self.live: Mask = part.teaching[episode]
        """For each of `groups.attempts`."""
        self.worked = self._summed(worked)
        self.failed = self._summed(~worked)
        self.bare = self._summed(attempts.bare[groups.attempts])
        self.interim = self._summed(attempts.interim[groups.attempts])
        self.contested = self._summed(attempts.contested[groups.attempts])
        self.digest = self._summed(catalog.revision[episode])
        """A sum that wraps round. It changes with any of the group's episodes."""
        times = np.where(self.live, catalog.time[episode], np.iinfo(np.int64).min)
        self.latest: Longs = np.maximum.reduceat(times, groups.starts[:-1])

        current = part.teaching[attempts.episode]
        self.uses = np.bincount(attempts.wording[current], minlength=len(attempts.action_keys))
        """Of each wording."""
        tried = np.zeros(len(part.segment), bool)
        tried[attempts.episode[current]] = True
        self.episodes = part.cause_counts(tried)
        """How many of each cause's episodes tried anything."""
        self._causes = catalog.causes

    @lazy_property
    def cause_digests(self) -> dict[str, int]:
        digests = np.zeros(len(self._causes), np.int64)
        np.add.at(digests, self.groups.cause, self.digest)
        return dict(zip(self._causes, digests.tolist(), strict=True))

    def _summed(self, values: Longs | Mask) -> Longs:
        summed: Longs = np.add.reduceat(values * self.live, self.groups.starts[:-1], dtype=np.int64)
        return summed


def sums_of(part: Part, names: ActionNames) -> Sums:
    """The part must hold an attempt."""
    groups = _GROUPS.get(part.segment)
    if groups is None or groups.names != names:
        groups = _GROUPS[part.segment] = _grouped(part.segment, names)
    # The sums hold the groups, so no others can come to have this id.
    return part.remembered(("attempts", id(groups)), lambda: Sums(part, groups))


def _grouped(segment: Segment, names: ActionNames) -> Groups:
    catalog, attempts = segment.catalog, segment.attempts
    keys = _curated_keys(segment, names)
    action, episode = keys[attempts.wording], attempts.episode
    cause = catalog.cause[episode]
    # Of an episode's repeats the first stands, unless it is interim and a later one is not.
    latest_first = catalog.key[episode], -catalog.time[episode]
    order = np.lexsort((attempts.interim, attempts.worked, *latest_first, cause, action))
    order = order[_differs(action[order], episode[order], attempts.worked[order])]
    starts = np.flatnonzero(_differs(action[order], cause[order]))
    first = order[starts]
    return Groups(
        names=names,
        attempts=order,
        starts=np.append(starts, len(order)),
        action=action[first],
        cause=cause[first],
        by_cause=Postings.from_pairs(cause[first], np.arange(len(first))),
        wordings_by_action=Postings.from_pairs(keys, np.arange(len(keys))),
    )


def _curated_keys(segment: Segment, names: ActionNames) -> Longs:
    """For each wording."""
    attempts = segment.attempts
    keys = attempts.action_keys
    if names.apart:
        is_apart = np.isin(attempts.apart_keys, [action_key(name) for name in names.apart])
        keys = np.where(is_apart, attempts.apart_keys, keys)
    if names.aliases:
        into = {action_key(alias): action_key(name) for alias, name in names.aliases.items()}
        keys = np.array([into.get(key, key) for key in keys.tolist()], np.int64)
    return keys


def _differs(*columns: Longs | Rows | Mask) -> Mask:
    """Whether each row differs from the one before it."""
    differs = np.ones(len(columns[0]), bool)
    differs[1:] = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return differs
