"""Scrubs a column as `scrub` would each of its texts, searching few of them."""

import pyarrow as pa

from casegraph.core.postings import Longs
from casegraph.core.secrets import scrub
from casegraph.core.secrets.text import ANY_HINT, HINT_IN_DIGITS, is_harmless_with_any_numbers
from casegraph.telemetry.logs.columns import Flags, flags, holding, mapped, replaced
from casegraph.telemetry.logs.shapes import Shaped


def may_hold_secrets(texts: Shaped) -> Flags:
    """Flags each shape, unless it is harmless whatever numbers fill it."""
    doubtful = holding(texts.samples, f"{ANY_HINT}|{HINT_IN_DIGITS}")
    hinted = texts.samples.filter(doubtful)
    is_harmless = flags(mapped(hinted, is_harmless_with_any_numbers, pa.bool_()))
    doubtful[doubtful] = ~is_harmless | holding(hinted, f"(?i){HINT_IN_DIGITS}")
    return doubtful


def needs_its_header(lines: Shaped, header_ends: Longs, doubtful: Flags) -> Flags:
    """Flags the shapes in which a secret would go unseen once the header is cut off."""
    needs = doubtful & (header_ends > 0)
    wholes = lines.samples.filter(needs).to_pylist()
    messages = lines.after(header_ends).samples.filter(needs).to_pylist()
    needs[needs] = [
        not scrub(whole).endswith(scrub(message))
        or (is_harmless_with_any_numbers(message) and not is_harmless_with_any_numbers(whole))
        for whole, message in zip(wholes, messages, strict=True)
    ]
    return needs


def scrubbed(texts: pa.Array) -> pa.Array:
    shaped = Shaped.of(texts)
    doubtful = may_hold_secrets(shaped)[shaped.shapes]
    return replaced(texts, doubtful, mapped(texts.filter(doubtful), scrub, pa.string()))
