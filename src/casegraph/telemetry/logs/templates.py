"""A message's template: its first line, with a star for each part that varies.

It depends on the message alone, so it is the same in every incident.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from casegraph.core.postings import Longs
from casegraph.telemetry.logs.columns import Flags, first_rows, holding, replaced
from casegraph.telemetry.logs.shapes import Shaped
from casegraph.telemetry.logs.timestamps import MONTH, WEEKDAY

WILDCARD = "*"
_CHARACTERS_READ = 240
_LONGEST_TEMPLATE = 140
"""By judgement: what a line is about comes early, and its data late."""

_WITH_A_DIGIT = r"\w*\d\w*"
_VARIABLE = "|".join(
    (
        r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
        r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
        rf"(?:{WEEKDAY},? )?(?:\d\d?[-/ ])?{MONTH}[-/ ]+\d[\d:, ]*\d",
        # The last part is that of a pod's name, which may have no digit.
        rf"{_WITH_A_DIGIT}(?:[.:,/+-]{_WITH_A_DIGIT})*(?:-[bcdfghj-np-tv-xz]{{5}}\b)?",
        r"\b[a-f]{8,}\b",
    )
)
_CONTEXT = r"\[(?:[\w-]*[:=]? ?\*[\w*, -]*|-)\] ?|[\x00-\x08\x0b-\x1f\x7f]"
"""A request's id or a thread's name in brackets, and characters that cannot be shown."""
_BEFORE_A_CODE = (
    r"""(?i:\b(?:status|code|errno|sqlstate|signal)|_code|statuscode|errorcode)["']?[ :=]{1,3}"""
    r"""|HTTP(?:/[\d.]+"?)? |\b(?:ORA|TNS|RMAN|PLS)-"""
    r"|\b(?:[Ee]rror|ERROR|[Aa]larm|ALARM|returned) "
)
_AFTER_A_CODE = r"(?:$|[^\w.]|\.(?:\s|$))"
_CODE = rf"^(?P<before>.*?(?:{_BEFORE_A_CODE}))(?P<code>\d{{1,5}}){_AFTER_A_CODE}"
"""Such a number says what happened, so it stays: a status of 500 is not one of 200."""
_CODE_AND_REST = _CODE.replace(_AFTER_A_CODE, f"(?P<rest>{_AFTER_A_CODE}.*)")


class Templates(NamedTuple):
    numbers: Longs
    """For each message, its place in the two arrays below."""
    texts: pa.Array
    samples: pa.Array
    """A whole message that has each template. Several may have the same one."""


def templates_of(messages: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One for each message."""
    chunks = messages.chunks if isinstance(messages, pa.ChunkedArray) else [messages]
    parts = [templates_in(chunk) for chunk in chunks]
    texts = [part.texts.take(part.numbers) for part in parts]
    return pa.concat_arrays([pa.array([], pa.string()), *texts])


def templates_in(messages: pa.Array) -> Templates:
    shaped = Shaped.of(messages.cast(pa.string()).fill_null(""))
    has_code = holding(shaped.samples, _CODE)
    numbers = shaped.shapes
    samples = shaped.samples
    if has_code.any():
        # Messages of one shape are told apart by their codes.
        coded = shaped.only(has_code)
        codes = coded.pieces(coded.match(_CODE).spans["code"]).dictionary_encode()
        pairs = coded.shapes * len(codes.dictionary) + codes.indices.to_numpy()
        encoded = pa.array(pairs).dictionary_encode()
        variants = encoded.indices.to_numpy()
        rows = np.flatnonzero(has_code[shaped.shapes])
        numbers = (np.cumsum(~has_code) - 1)[numbers]
        numbers[rows] = np.count_nonzero(~has_code) + variants
        firsts = rows[first_rows(variants, len(encoded.dictionary))]
        samples = pa.concat_arrays([samples.filter(~has_code), messages.take(firsts)])
    is_coded = np.arange(len(samples)) >= np.count_nonzero(~has_code)
    return Templates(numbers, _templates(samples, is_coded), samples)


def _templates(messages: pa.Array, has_code: Flags) -> pa.Array:
    first_lines = pc.list_element(pc.split_pattern(messages, "\n", max_splits=1), 0)
    starts = pc.utf8_slice_codeunits(first_lines, 0, _CHARACTERS_READ)
    has_code = has_code & holding(starts, _CODE)
    parts = pc.extract_regex(starts.filter(has_code), _CODE_AND_REST)
    before, code, rest = parts.flatten()
    with_codes = pc.binary_join_element_wise(_starred(before), code, _starred(rest), "")
    starred = replaced(_starred(starts), has_code, with_codes).dictionary_encode()
    plain = pc.replace_substring_regex(starred.dictionary, _CONTEXT, "")
    spaced = pc.binary_join(pc.ascii_split_whitespace(pc.ascii_trim_whitespace(plain)), " ")
    return pc.utf8_slice_codeunits(spaced, 0, _LONGEST_TEMPLATE).take(starred.indices)


def _starred(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, _VARIABLE, WILDCARD)
