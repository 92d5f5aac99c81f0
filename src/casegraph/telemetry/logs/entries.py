"""Makes a file's entries from its lines, block by block."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from casegraph.core.postings import Longs
from casegraph.core.secrets import scrub
from casegraph.core.values import MAX_NAME
from casegraph.telemetry.logs.columns import flags, joined, latest, mapped
from casegraph.telemetry.logs.joining import Role, entry_heads
from casegraph.telemetry.logs.manifests import (
    manifests_in,
    with_manifests_scrubbed,
    with_manifests_whole,
)
from casegraph.telemetry.logs.scrubbing import scrubbed
from casegraph.telemetry.logs.table import LINES, SCHEMA

_OPEN_LINES = 50
"""By judgement: an entry with a line among a block's last so many may go on in the next block."""
_MOST_WAITING = 10_000


def entries_in(blocks: Iterable[pa.Table], name: str, scrub_secrets: bool) -> Iterator[pa.Table]:
    """`name` is the source of the lines that name none."""
    waiting = LINES.empty_table()
    for block in blocks:
        if len(block) + len(waiting) <= _OPEN_LINES:
            waiting = pa.concat_tables([waiting, block])
            continue
        lines = pa.concat_tables([waiting, block]).combine_chunks()
        heads = entry_heads(lines)
        cut = _last_clean_cut(with_manifests_whole(heads, manifests_in(lines)))
        if cut:
            yield _entries(lines.slice(0, cut), heads[:cut], name, scrub_secrets)
        waiting = lines.slice(cut)
        # Arrow's allocator would otherwise keep each block's scratch memory for a while.
        pa.default_memory_pool().release_unused()
    if len(waiting):
        lines = waiting.combine_chunks()
        yield _entries(lines, entry_heads(lines), name, scrub_secrets)


def _last_clean_cut(heads: Longs) -> int:
    """A row near the end that no entry straddles."""
    earliest_from_here = np.minimum.accumulate(heads[::-1])[::-1]
    is_clean = earliest_from_here == np.arange(len(heads))
    cut = int(np.flatnonzero(is_clean[: len(heads) - _OPEN_LINES])[-1])
    return cut if len(heads) - cut <= _MOST_WAITING else len(heads)


def _entries(lines: pa.Table, heads: Longs, name: str, scrub_secrets: bool) -> pa.Table:
    lines = with_manifests_scrubbed(lines, manifests_in(lines))
    is_head = heads == np.arange(len(heads))
    # A crash or a trace that is printed without a header takes that of the line before.
    is_timed = flags(lines["time"].is_valid())
    has_header = is_timed | flags(pc.not_equal(lines["source"], ""))
    has_header |= lines["role"].to_numpy() == Role.WHOLE
    times = lines["time"].take(latest(is_timed)[is_head])
    spelled = lines["source"].take(latest(has_header)[is_head]).combine_chunks()
    sources = mapped(spelled, partial(_source, name, scrub_secrets), pa.string())
    messages = _messages(lines, heads, scrub_secrets)
    levels = pc.if_else(pc.equal(lines["level"], ""), lines["wrapper_level"], lines["level"])
    return pa.table([times, sources, levels.filter(is_head), messages], schema=SCHEMA)


def _messages(lines: pa.Table, heads: Longs, scrub_secrets: bool) -> pa.Array:
    """Only the entries that are joined or scrubbed are made anew. The rest are copied once."""
    texts = lines["message"].chunk(0)
    rows = np.arange(len(heads))
    is_head = heads == rows
    in_long = np.bincount(heads)[heads] > 1
    members = rows[in_long][np.argsort(heads[in_long], kind="stable")]
    long = joined(texts.take(members), is_head[members], "\n")
    is_doubtful = flags(lines["doubtful"]) & ~in_long
    short = texts.filter(is_doubtful)
    if scrub_secrets:
        long, short = scrubbed(long), mapped(short, scrub, pa.string())
    rows[is_head & in_long] = len(texts) + np.arange(len(long))
    rows[is_doubtful] = len(texts) + len(long) + np.arange(len(short))
    return pa.concat_arrays([texts, long, short]).take(rows[is_head])


def _source(name: str, scrub_secrets: bool, spelled: str) -> str:
    source = spelled or name
    printable = "".join(filter(str.isprintable, scrub(source) if scrub_secrets else source))
    return printable.strip()[:MAX_NAME]
