"""A segment's columns for what its confirmed trajectories did: fixes tried, and checks made."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from casegraph.core.keys import hash_of, key_of
from casegraph.core.names import name_key
from casegraph.core.postings import Longs, Mask, Postings, Rows
from casegraph.core.terms import action_name
from casegraph.graph_model.action_names import apart_name
from casegraph.graph_model.credit import attempts_by_position, credit_in
from casegraph.graph_model.models import Decision, Episode
from casegraph.graph_model.progress import attempt_of
from casegraph.index.blobs import Blobs


@dataclass(frozen=True, eq=False)
class Attempts:
    """One value for each fix that was tried, in the order of episodes and then of steps."""

    episode: Rows
    row: Rows
    """Of the table. It holds the conditions that were known at the attempt."""
    worked: Mask
    bare: Mask
    """Whether its episode names only the fix that worked, as an imported case does."""
    interim: Mask
    """Whether it only went as planned, as a heap dump may, and did not end the incident."""
    contested: Mask
    """Whether it is one of several successes, any of which may have been the cure."""
    wording: Rows
    """An index into `wordings`, and into the two columns after it."""
    wordings: Blobs
    action_keys: Longs
    apart_keys: Longs
    """What each wording's key becomes if a curator splits it off."""


@dataclass(frozen=True)
class Methods:
    """One value for each check that says how it was made."""

    episode: Rows
    wording: Rows
    wordings: Blobs
    by_condition: Postings


class _Attempt(NamedTuple):
    episode: int
    row: int
    wording: int
    worked: bool
    bare: bool = False
    interim: bool = False
    contested: bool = False


def action_key(name: str) -> int:
    return hash_of(name.encode())


def checked_key(condition: str) -> int:
    return key_of("checked", name_key(condition))


class StepsBuilder:
    def __init__(self) -> None:
        # The fields of each `_Attempt`, end to end.
        self._attempts = array("i")
        self._actions: dict[str, int] = {}
        self._methods: dict[str, int] = {}
        self._check_episodes: list[int] = []
        self._check_methods: list[int] = []
        self._check_keys: list[int] = []

    def add(self, position: int, rows: Sequence[int], confirmed: Episode) -> None:
        """`confirmed` is the confirmed part of the episode at this position of the segment.

        `rows` are those of its decision points.
        """
        credit, steps = credit_in(confirmed), attempts_by_position(confirmed)
        for at, step in steps.items():
            tried = attempt_of(step)
            assert tried is not None, "Each of these steps is an attempt"
            worked = tried.worked
            attempt = _Attempt(
                episode=position,
                row=rows[at],
                wording=self._actions.setdefault(tried.action, len(self._actions)),
                worked=worked,
                interim=worked and at not in credit.cures,
                contested=at in credit.contested,
            )
            self._attempts.extend(attempt)
        if credit.named:
            wording = self._actions.setdefault(credit.named, len(self._actions))
            row = rows[len(confirmed.decisions) - 1]
            self._attempts.extend(_Attempt(position, row, wording, worked=True, bare=not steps))
        for condition, method in _methods_in(confirmed):
            self._check_episodes.append(position)
            self._check_methods.append(self._methods.setdefault(method, len(self._methods)))
            self._check_keys.append(checked_key(condition))

    def attempts(self) -> Attempts:
        values = np.array(self._attempts, np.int32).reshape(-1, len(_Attempt._fields))
        episode, row, wording, worked, bare, interim, contested = values.T.copy()
        return Attempts(
            episode=episode,
            row=row,
            worked=worked.astype(bool),
            bare=bare.astype(bool),
            interim=interim.astype(bool),
            contested=contested.astype(bool),
            wording=wording,
            wordings=Blobs.of(text.encode() for text in self._actions),
            action_keys=_keys([action_name(text) for text in self._actions]),
            apart_keys=_keys([apart_name(text) for text in self._actions]),
        )

    def methods(self) -> Methods:
        return Methods(
            episode=np.array(self._check_episodes, np.int32),
            wording=np.array(self._check_methods, np.int32),
            wordings=Blobs.of(text.encode() for text in self._methods),
            by_condition=Postings.from_pairs(self._check_keys, np.arange(len(self._check_keys))),
        )


def _keys(names: Sequence[str]) -> Longs:
    return np.array([action_key(name) for name in names], np.int64)


def _methods_in(episode: Episode) -> Iterator[tuple[str, str]]:
    """Each condition that a later step looked at, with the text of the first to say how."""
    if len(episode.decisions) == 1:
        return
    seen = set()
    for step in episode.decisions[1:]:
        if step.retracted or step.window or attempt_of(step) or not _says_how(step):
            continue
        for name in (*step.added, *step.empty):
            if name not in seen:
                seen.add(name)
                yield name, step.text


def _says_how(step: Decision) -> bool:
    """A check that is recorded without a method gets the text "Check NAME"."""
    lists = [", ".join(step.added), ", ".join(step.empty)]
    defaults = {name_key(f"Check {names}") for names in lists}
    return bool(step.text.strip()) and name_key(step.text) not in defaults
