"""Joins the lines of a stack trace, or of any long message, to the line that began it."""

from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from casegraph.core.postings import Longs
from casegraph.telemetry.logs.columns import Flags, flags, holding, latest, previous


class Role(IntEnum):
    """What a line's own text says about its place in an entry."""

    PLAIN = 0
    WHOLE = 1
    """An entry with named fields."""
    UNFINISHED = 2
    """A command that goes on in the next line."""
    NAMED_ERROR = 3
    """As the last line of a Python traceback is."""
    TRACE = 4
    """The first line of a stack trace, which may belong to the message before it."""
    INNER = 5
    INDENTED = 6
    KEY_END = 7
    CRASH = 8
    """What a dying program prints, with no regard to the message before it."""


LOGGER = r"(?:\w+(?:\.\w+)+ )?"
"""Some libraries repeat the logger's name on each line of a trace."""
_PATTERNS = {
    Role.NAMED_ERROR: rf"^{LOGGER}(?:\w+\.)*[A-Z]\w+(?:: |:?$)",
    Role.TRACE: (
        rf"^{LOGGER}Traceback \(most recent"
        r"|^(?:[\w$]+\.)+[\w$]*(?:Exception|Error|Throwable)(?:: |$)"
    ),
    Role.INNER: (
        rf"^{LOGGER}(?:$|Caused by: |Suppressed: |During handling of |The above exception "
        r"|at [\w$./<>]+ ?\(|\.\.\. \d+ (?:more|common))"
        r"|^(?:goroutine \d+ \[|created by |\[signal |[\w./*()-]+\.[\w*().\[\]]+\(.*\)$|panic\()"
        # A private key or a manifest must be whole for its secrets to be seen.
        r"|^(?:[A-Za-z0-9+/]{40,}=*$|(?:Proc-Type|DEK-Info): |(?:data|stringData|metadata):$"
        r"|type: \S+$|- )"
    ),
    Role.INDENTED: rf'^(?:\s|File "|{LOGGER} (?: File "|   ))',
    Role.KEY_END: "^-----END ",
    Role.CRASH: r"^(?:panic: |fatal error: |Exception in thread |Segmentation fault|Killed$)",
}
"""Where several fit, the last counts."""
_UNFINISHED = r"(?:\\|\s--[\w-]+=?)$"

_TRACE_US = 1_000_000
"""By judgement: the lines of one trace are printed within a second of each other."""
_BURST_US = 2_000
"""By judgement: a line with no level that comes so soon after one with a level is part of it."""
MAX_ENTRY_LINES = 2_000
"""Java prints at most 1,024 frames. What is longer goes on in another entry."""
_NEVER = np.iinfo(np.int64).min // 2


def roles_of(messages: pa.Array) -> NDArray[np.int8]:
    roles = np.where(holding(messages, _UNFINISHED), Role.UNFINISHED, Role.PLAIN).astype(np.int8)
    is_special = holding(messages, "|".join(_PATTERNS.values()))
    special = messages.filter(is_special)
    rows = np.flatnonzero(is_special)
    for role, pattern in _PATTERNS.items():
        roles[rows[holding(special, pattern)]] = role
    return roles


def entry_heads(lines: pa.Table) -> Longs:
    """For each line, the row of its entry's first line. Sources may be interleaved."""
    is_timed = flags(lines["time"].is_valid())
    sources = lines["source"].combine_chunks().dictionary_encode().indices.to_numpy()
    has_header = is_timed | flags(pc.not_equal(lines["source"], ""))
    sources = sources[latest(has_header)]
    order = np.argsort(sources.astype(np.uint16), kind="stable")
    follows_its_source = sources[order] == previous(sources[order])
    follows_its_source[:1] = False

    continues = _continues(lines.select(["time", "level", "role"]).take(order)) & follows_its_source
    place_in_entry = np.arange(len(order)) - latest(~continues)
    heads = np.empty(len(order), np.int64)
    heads[order] = order[latest(place_in_entry % MAX_ENTRY_LINES == 0)]
    return heads


def _continues(lines: pa.Table) -> Flags:
    """Whether each line belongs with the one above."""
    roles = lines["role"].to_numpy()
    above = previous(roles)
    is_timed = flags(lines["time"].is_valid())
    times = lines["time"].fill_null(_NEVER).to_numpy()[latest(is_timed)]
    has_level = flags(pc.not_equal(lines["level"], ""))
    is_routine = flags(pc.is_in(lines["level"], pa.array(["debug", "info"])))
    gaps = np.abs(times - previous(times))

    under_a_time = ~is_timed & (times != _NEVER)
    leader = latest(has_level)
    # Where times are whole seconds, equal times say little.
    is_precise = is_timed & (times % 1_000_000 != 0)
    in_a_burst = is_precise & has_level[leader] & (np.abs(times - times[leader]) <= _BURST_US)
    by_position = ~has_level & (under_a_time | in_a_burst) & (roles != Role.TRACE)

    by_text = (roles == Role.INNER) | (roles == Role.INDENTED) | (roles == Role.KEY_END)
    by_text |= (above == Role.UNFINISHED) & ~has_level
    by_text |= np.append(roles[1:] == Role.KEY_END, False) & (above == Role.INNER)
    ends_a_traceback = (roles == Role.NAMED_ERROR) | (roles == Role.TRACE)
    by_text |= ends_a_traceback & (above == Role.INDENTED)
    by_text |= (roles == Role.TRACE) & ~previous(is_routine)

    stands_alone = (roles == Role.CRASH) | (roles == Role.WHOLE)
    return np.asarray((by_position | (by_text & (gaps <= _TRACE_US))) & ~stands_alone)
