"""What a scene's confirmed trajectories have tried, summed over its parts.

Every answer depends on the episodes alone, never on how they lie in parts.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from casegraph.core.erasure import among
from casegraph.core.keys import id_key
from casegraph.core.lazy import lazy_property
from casegraph.core.postings import Longs, Mask, Rows
from casegraph.graph_model.action_names import ActionNames
from casegraph.index.attempt_groups import Sums, sums_of
from casegraph.index.part import Part
from casegraph.index.scene import SceneView, parts_of
from casegraph.index.step_columns import action_key as action_key
from casegraph.index.step_columns import checked_key

_DIGEST_RANGE = 2**64


class CauseCounts(NamedTuple):
    """One value for each action that was tried for a cause."""

    action: Longs
    worked: Longs
    failed: Longs
    interim: Longs
    latest: Longs


class ActionCounts(NamedTuple):
    """Each is by action and then by cause."""

    worked: Longs
    failed: Longs
    bare: Longs
    """How many of `worked` are from episodes that name only the fix that worked."""
    interim: Longs
    """How many of `worked` only went as planned, and did not end the incident."""
    contested: Longs
    """How many of `worked` came with other successes, any of which may have been the cure."""
    digest: Longs


class Trial(NamedTuple):
    """An attempt or a check. They sort with the latest first."""

    age: int
    key: int
    part: int
    position: int
    entry: int
    """Its index among its segment's attempts, or among its methods."""


class _Span(NamedTuple):
    """Some of one part's grouped attempts. They sort by time, so that old parts can be skipped."""

    latest: int
    part: int
    start: int
    end: int


class Tried:
    def __init__(self, scene: SceneView, names: ActionNames, exclude: str | None = None) -> None:
        acting = (part for part in parts_of(scene) if part.steps_digest)
        self.parts = [_without(part, exclude) for part in acting]
        self._names = names
        self.digest = 0
        """It changes with any episode that tried a fix or made a check."""
        for part in self.parts:
            self.digest ^= part.steps_digest

    @lazy_property
    def _sums(self) -> dict[int, Sums]:
        """By the number of each part that holds an attempt."""
        return {
            number: sums_of(part, self._names)
            for number, part in enumerate(self.parts)
            if len(part.segment.attempts.episode)
        }

    def episodes(self) -> dict[str, int]:
        """How many of each cause's episodes tried anything, commonest first."""
        total: Counter[str] = Counter()
        for sums in self._sums.values():
            total.update(sums.episodes)
        return dict(sorted(total.items(), key=lambda item: (-item[1], item[0])))

    def cause_digest(self, cause: str) -> int:
        return sum(sums.cause_digests.get(cause, 0) for sums in self._sums.values()) % _DIGEST_RANGE

    def for_cause(self, cause: str) -> CauseCounts:
        found = [np.zeros((len(CauseCounts._fields), 0), np.int64)]
        for number, sums in self._sums.items():
            if cause in sums.episodes:
                at = sums.groups.by_cause.holding(self.parts[number].cause_codes[cause])
                columns = sums.groups.action, sums.worked, sums.failed, sums.interim, sums.latest
                found.append(np.array([column[at] for column in columns]))
        each = CauseCounts(*np.hstack(found))
        order = np.flatnonzero(each.worked + each.failed)
        order = order[each.action[order].argsort(kind="stable")]
        starts = np.flatnonzero(np.diff(each.action[order], prepend=-1))
        return CauseCounts(
            action=each.action[order[starts]],
            worked=np.add.reduceat(each.worked[order], starts),
            failed=np.add.reduceat(each.failed[order], starts),
            interim=np.add.reduceat(each.interim[order], starts),
            latest=np.maximum.reduceat(each.latest[order], starts),
        )

    def for_actions(self, actions: Sequence[int], columns: Mapping[str, int]) -> ActionCounts:
        """`columns` numbers the causes that `episodes` gives. One more column stays empty."""
        shape = len(ActionCounts._fields), len(actions), len(columns) + 1
        counts = ActionCounts(*np.zeros(shape, np.int64))
        wanted = np.array(actions, np.int64)
        for number, sums in self._sums.items():
            first = sums.groups.action.searchsorted(wanted, "left")
            sizes = sums.groups.action.searchsorted(wanted, "right") - first
            if not sizes.any():
                continue
            rows = np.repeat(np.arange(len(wanted)), sizes)
            at = np.arange(len(rows)) + (first + sizes - sizes.cumsum())[rows]
            # A cause that is not among the columns has no current episode, and adds nothing.
            causes = self.parts[number].segment.catalog.causes
            column_of = np.array([columns.get(cause, len(columns)) for cause in causes])
            cells = rows, column_of[sums.groups.cause[at]]
            counts.worked[cells] += sums.worked[at]
            counts.failed[cells] += sums.failed[at]
            counts.bare[cells] += sums.bare[at]
            counts.interim[cells] += sums.interim[at]
            counts.contested[cells] += sums.contested[at]
            counts.digest[cells] += sums.digest[at]
        return counts

    def holding(self, actions: Longs) -> Mask:
        """Whether each of these actions may have been tried. An erased attempt may still show."""
        held = np.zeros(len(actions), bool)
        for sums in self._sums.values():
            held |= among(actions, sums.groups.action)
        return held

    def wordings(self, action: int) -> Counter[str]:
        """How often each wording of an action was used."""
        found: Counter[str] = Counter()
        for number, sums in self._sums.items():
            texts = self.parts[number].segment.attempts.wordings
            for code in sums.groups.wordings_by_action.holding(action).tolist():
                found[texts.text_at(code)] += sums.uses.item(code)
        return +found

    def all_wordings(self) -> Counter[str]:
        found: Counter[str] = Counter()
        for number, sums in self._sums.items():
            texts = self.parts[number].segment.attempts.wordings
            for code in np.flatnonzero(sums.uses).tolist():
                found[texts.text_at(code)] += sums.uses.item(code)
        return found

    def trials(self, action: int, cause: str | None, worked: bool, most: int) -> list[Trial]:
        """The latest attempts with this verdict, for one cause or for any."""
        found: list[Trial] = []
        for span in sorted(self._spans(action, cause), reverse=True):
            if len(found) == most and -span.latest > found[-1].age:
                break
            sums, attempts = self._sums[span.part], self.parts[span.part].segment.attempts
            entries = sums.groups.attempts[span.start : span.end]
            is_wanted = sums.live[span.start : span.end] & (attempts.worked[entries] == worked)
            entries = entries[is_wanted]
            if cause is not None:
                entries = entries[:most]
            found += self._latest(span.part, entries, attempts.episode[entries], most)
            found = sorted(found)[:most]
        return found

    def _spans(self, action: int, cause: str | None) -> Iterator[_Span]:
        for number, sums in self._sums.items():
            groups = sums.groups
            first = groups.action.searchsorted(action, "left")
            end = groups.action.searchsorted(action, "right")
            if cause is not None and end > first:
                code = self.parts[number].cause_codes.get(cause, -1)
                first, end = first + groups.cause[first:end].searchsorted([code, code + 1])
            if end > first:
                latest = int(sums.latest[first:end].max())
                yield _Span(latest, number, groups.starts.item(first), groups.starts.item(end))

    def checks(self, condition: str, most: int) -> list[Trial]:
        """The latest checks of a condition that say how they were made."""
        found: list[Trial] = []
        for number, part in enumerate(self.parts):
            methods = part.segment.methods
            entries = methods.by_condition.holding(checked_key(condition))
            entries = entries[part.teaching[methods.episode[entries]]]
            found += self._latest(number, entries, methods.episode[entries], most)
        return sorted(found)[:most]

    def id_of(self, trial: Trial) -> str:
        return self.parts[trial.part].segment.catalog.ids.text_at(trial.position)

    def method_of(self, check: Trial) -> str:
        methods = self.parts[check.part].segment.methods
        return methods.wordings.text_at(methods.wording.item(check.entry))

    def _latest(
        self, number: int, entries: Longs | Rows, positions: Rows, most: int
    ) -> Iterator[Trial]:
        catalog = self.parts[number].segment.catalog
        ages = -catalog.time[positions]
        at = np.arange(len(ages))
        if len(ages) > most:
            at = np.flatnonzero(ages <= np.partition(ages, most)[most])
        at = at[np.lexsort((catalog.key[positions[at]], ages[at]))][:most]
        columns = ages[at], catalog.key[positions[at]], positions[at], entries[at]
        for age, key, position, entry in zip(*(each.tolist() for each in columns), strict=True):
            yield Trial(age, key, number, position, entry)


def _without(part: Part, id: str | None) -> Part:
    if id is None:
        return part
    found = part.positions([id_key(id)])
    return part.without(found[part.segment.catalog.acted[found]]) if len(found) else part
