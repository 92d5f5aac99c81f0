"""Finds the source and the level that stand between a line's time and its message."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from casegraph.core.secrets.words import word_set
from casegraph.telemetry.logs.columns import Flags, flags, holding, lengths, replaced
from casegraph.telemetry.logs.levels import LEVEL
from casegraph.telemetry.logs.shapes import Shaped, Span

_NAME = r"[A-Za-z_][\w.@/#-]*"
_GAP = r"(?:[ \t]+[|-])?[ \t]+"
_PROCESS = r"(?:(?:\d+|\[[^\]]*\]:?|[|-])[ \t]+){0,3}?"
"""A process's id, a thread's name, or a separator."""
_AFTER_LEVEL = r"(?:[ \t]*[|-] |[ \t]*)"

_LEVEL_FIRST = rf"^(?P<before> ?{_PROCESS})(?P<level>{LEVEL})(?P<after>{_AFTER_LEVEL})"
_SOURCE_AND_LEVEL = (
    rf"^(?P<before>(?:[|-] )?)(?P<source>{_NAME}|[\d.]{{7,15}}(?::\d+)?)"
    rf"(?P<gap>:?{_GAP}{_PROCESS})(?P<level>{LEVEL})(?P<after>{_AFTER_LEVEL})"
)
_SYSLOG = (
    rf"^(?P<host>[\w.-]+ )(?P<source>{_NAME})(?P<process>\[\d+\]: ?)"
    rf"(?P<level>(?:{LEVEL})?)(?P<after> ?)"
)
_SYSLOG_WITHOUT_PROCESS = _SYSLOG.replace(r"\[\d+\]: ?", r"(?:\[\d+\])?: ")
_FIRST_WORD = rf"^(?P<before>\[?)(?P<source>{_NAME})(?P<after>\]?:?(?:[ \t]|$))"

_LEVEL_FIELD = r"""(?:^|\s)(?:level|lvl|severity)="?(?P<level>\w+)"""
_SOURCE_FIELD = r"""^(?P<before>(?:.*?\s)??(?:service|svc|app|component)="?)(?P<source>[\w./-]+)"""

_PROSE = word_set(
    "a an the no not new all got get post put delete error failed failure cannot could unable "
    "starting started stopping stopped listening connected connecting connection request response "
    "received sending sent processing processed handled handling served loading loaded running "
    "retrying waiting timeout timed using created creating reading writing invalid unexpected "
    "calling finished completed done main ok heartbeat slow"
)
"""Words that begin messages, or name a thread, and name no service."""
_NO_SOURCE = r"^(?:[A-Z][a-z]*|[A-Z]+)$|(?i:thread|exec-|pool-|\.(?:go|py|cc?):?$)"
_LEAST_SHARE_NAMED = 0.9
"""By judgement: where sources come first nearly every line has one, which is not so of prose."""


@dataclass
class Habits:
    """What one file's first lines showed, so that all of its lines are read alike."""

    is_alone: bool
    """Among several files, a file's name is a better guess than the word after a level."""
    source_comes_first: bool | None = None
    source_follows_level: bool | None = None


class Headers:
    """The header of each shape of `rests`, which are lines without their times."""

    def __init__(self, rests: Shaped, is_timed: Flags, is_syslog: Flags, habits: Habits) -> None:
        count = len(rests.samples)
        self._rests = rests
        self.sources = Span(np.zeros(count, np.int64), np.zeros(count, np.int64))
        self.levels = pa.repeat("", count)
        self.ends = np.zeros(count, np.int64)

        is_read = self._read(_SYSLOG_WITHOUT_PROCESS, is_syslog)
        level_is_first = self._read(_LEVEL_FIRST, ~is_read)
        is_read |= level_is_first
        is_read |= self._read(_SOURCE_AND_LEVEL, is_timed & ~is_read)
        is_read |= self._read(_SYSLOG, is_timed & ~is_read)
        if habits.source_comes_first is None and is_timed.any():
            mostly_named = np.mean(~self._lack_sources()[is_timed]) > 1 / 2
            habits.source_comes_first = bool(mostly_named) or _begin_with_sources(rests, is_timed)
        if habits.source_comes_first:
            is_read |= self._read(_FIRST_WORD, is_timed & ~is_read)
        self._read(_SOURCE_FIELD, self._lack_sources())
        self._read(_LEVEL_FIELD, ~is_read)

        unnamed = level_is_first & is_timed & self._lack_sources()
        if habits.source_follows_level is None and unnamed.any():
            habits.source_follows_level = habits.is_alone and self._sources_follow(unnamed)
        if habits.source_follows_level:
            self._read(_FIRST_WORD, unnamed)

    def _lack_sources(self) -> Flags:
        return np.asarray(self.sources.end == 0)

    def _read(self, pattern: str, among: Flags) -> Flags:
        """Reads on in the flagged shapes, and flags those that the pattern fits."""
        fits = among.copy()
        if not among.any():
            return fits
        matches = self._rests.after(self.ends).only(among).match(pattern)
        fits[among] = matches.found
        if "source" in matches.spans:
            self.sources.start[fits] = (
                self.ends[fits] + matches.spans["source"].start[matches.found]
            )
            self.sources.end[fits] = self.ends[fits] + matches.spans["source"].end[matches.found]
        if "level" in matches.groups:
            self.levels = replaced(self.levels, fits, matches.groups["level"].drop_null())
        if "after" in matches.spans:
            self.ends[fits] += matches.spans["after"].end[matches.found]
        return fits

    def _sources_follow(self, among: Flags) -> bool:
        """A logger's name, which has dots, also follows a level, and is no source."""
        rests = self._rests.after(self.ends)
        words = rests.only(among).match(_FIRST_WORD).groups["source"].drop_null().unique()
        are_loggers = holding(words, "[.#/]").any()
        return len(words) > 1 and not are_loggers and _begin_with_sources(rests, among)


def _begin_with_sources(rests: Shaped, among: Flags) -> bool:
    """Whether the first words of the flagged shapes are names, rather than prose."""
    chosen = rests.only(among)
    words = chosen.match(_FIRST_WORD).groups["source"].fill_null("")
    is_prose = flags(pc.is_in(words, pa.array(sorted(_PROSE)))) | holding(words, _NO_SOURCE)
    is_name = (lengths(words) > 0) & ~is_prose
    return bool(min(is_name.mean(), is_name[chosen.shapes].mean()) >= _LEAST_SHARE_NAMED)
