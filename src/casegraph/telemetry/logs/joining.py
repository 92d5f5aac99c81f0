"""Joins the lines of a stack trace, or of any long message, to the line that began it."""

from enum import IntEnum, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from casegraph.core.postings import Longs
from casegraph.telemetry.logs.columns import Flags, flags, holding, latest, previous


class Role(IntEnum):
    """What a line's own text says about its place in an entry."""

    PLAIN = auto()
    WHOLE = auto()
    """An entry with named fields."""
    UNFINISHED = auto()
    """The next line may hold its value, which may be a secret."""
    NAMED_ERROR = auto()
    """As the last line of a Python traceback is."""
    TRACE = auto()
    """The first line of a stack trace, which may belong to the message before it."""
    INNER = auto()
    INDENTED = auto()
    PYTHON_FRAME = auto()
    """The line of code follows it."""
    CRASH = auto()
    """What a dying program prints, with no regard to the message before it."""
    KEY_START = auto()
    KEY = auto()
    """Part of a private key or a manifest, which must be whole for its secrets to be seen."""
    KEY_END = auto()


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
    ),
    Role.INDENTED: rf"^(?:\s|- |{LOGGER}    )",
    Role.PYTHON_FRAME: rf'^{LOGGER}\s*File "',
    Role.KEY_START: "PRIVATE KEY(?: BLOCK)?-----$",
    Role.KEY: (
        r"^(?:[A-Za-z0-9+/]{40,}=*$|(?:Proc-Type|DEK-Info): |(?:data|stringData|metadata):$"
        r"|(?:type|value): \S+$)"
    ),
    Role.KEY_END: "^-----END ",
    Role.CRASH: r"^(?:panic: |fatal error: |Exception in thread |Segmentation fault|Killed$)",
}
"""Where several fit, the last counts."""
_UNFINISHED = r"(?:\\|\s--[\w-]+=?|\w: [|>][+-]?)$"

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


def roles_of_records(messages: pa.Array) -> NDArray[np.int8]:
    """Such an entry is complete, unless a key is logged line by line."""
    roles = roles_of(messages)
    return np.where(roles >= Role.KEY_START, roles, Role.WHOLE).astype(np.int8)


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

    levels = lines["level"].combine_chunks().dictionary_encode().indices.to_numpy()
    # A library that repeats the header on each line of a trace repeats the level too.
    may_be_a_trace = ~has_level | ((levels == previous(levels)) & ~is_routine)
    in_a_trace = _in_a_trace(roles, previous(is_routine)) & may_be_a_trace
    by_text = (in_a_trace | _may_hold_a_secret(roles)) & (gaps <= _TRACE_US)

    stands_alone = (roles == Role.CRASH) | (roles == Role.WHOLE)
    return np.asarray((by_position & ~stands_alone) | by_text)


def _in_a_trace(roles: NDArray[np.int8], follows_routine_line: Flags) -> Flags:
    is_indented = (roles == Role.INDENTED) | (roles == Role.PYTHON_FRAME)
    is_indented |= previous(roles == Role.PYTHON_FRAME) & (roles == Role.PLAIN)
    ends_a_traceback = np.isin(roles, (Role.NAMED_ERROR, Role.TRACE)) & previous(is_indented)
    explains_a_message = (roles == Role.TRACE) & ~follows_routine_line
    return np.asarray(is_indented | (roles == Role.INNER) | ends_a_traceback | explains_a_message)


def _may_hold_a_secret(roles: NDArray[np.int8]) -> Flags:
    """Whether each line holds a value that only the lines above show to be a secret."""
    above = previous(roles)
    is_short_end_of_key = np.append(roles[1:] == Role.KEY_END, False) & (above == Role.KEY)
    is_awaited = np.isin(above, (Role.UNFINISHED, Role.KEY_START))
    return np.asarray((roles >= Role.KEY) | is_awaited | is_short_end_of_key)
