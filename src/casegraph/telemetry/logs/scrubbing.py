"""Scrubs a column as `scrub` would each of its texts, searching few of them."""

import pyarrow as pa

from casegraph.core.postings import Longs
from casegraph.core.secrets import scrub
from casegraph.core.secrets.text import ANY_HINT, HINT_IN_DIGITS, count_possible_secrets
from casegraph.telemetry.logs.columns import Flags, holding, mapped, replaced
from casegraph.telemetry.logs.shapes import Shaped, Span


def may_hold_secrets(texts: Shaped) -> Flags:
    """Flags each shape, unless it is harmless whatever numbers fill it."""
    doubtful = holding(texts.samples, f"{ANY_HINT}|{HINT_IN_DIGITS}")
    hinted = texts.samples.filter(doubtful)
    counts = mapped(hinted, count_possible_secrets, pa.int64()).to_numpy()
    doubtful[doubtful] = (counts > 0) | holding(hinted, f"(?i){HINT_IN_DIGITS}")
    return doubtful


def needs_its_header(lines: Shaped, sources: Span, header_ends: Longs) -> Flags:
    """Flags the shapes in which a secret would go unseen once the header is cut off."""
    # No form reaches across a level, which is the only other part of a header.
    needs = (sources.end > 0) & (header_ends > 0) & (header_ends <= sources.end + len("]: "))
    needs[needs] = holding(lines.samples.filter(needs), f"{ANY_HINT}|{HINT_IN_DIGITS}")
    wholes = lines.samples.filter(needs).to_pylist()
    messages = lines.after(header_ends).samples.filter(needs).to_pylist()
    needs[needs] = [
        count_possible_secrets(whole) > count_possible_secrets(message)
        for whole, message in zip(wholes, messages, strict=True)
    ]
    return needs


def scrubbed(texts: pa.Array) -> pa.Array:
    shaped = Shaped.of(texts)
    doubtful = may_hold_secrets(shaped)[shaped.shapes]
    return replaced(texts, doubtful, mapped(texts.filter(doubtful), scrub, pa.string()))
