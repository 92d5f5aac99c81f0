"""Scrubs YAML and JSON that is logged line by line, with a header before each line.

There a secret may show only in a line's indent, or in the lines around it. The lines of one
manifest repeat the same header, whatever its layout, so what follows that is the manifest.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import re2

from casegraph.core.postings import Longs
from casegraph.core.secrets.forms import HINT_IN_A_MANIFEST
from casegraph.core.secrets.text import spans_by_line, with_masks
from casegraph.telemetry.logs.columns import Flags, flags, holding, with_column

_MOST_LINES_BETWEEN = 50
"""By judgement: other threads and sources print at most so many between two lines of a manifest."""
_TELLING_KEY = re2.compile(rf"""(?i)(?:^|[^\w./-])(["']?(?:{HINT_IN_A_MANIFEST}))""")
_STRUCTURE = re.compile(r"""\s*(?:- |---|[{}]|["']?[\w./-]+["']?:(?:\s|$))""")
_SEPARATOR = "---"
_WITHOUT_NUMBERS = str.maketrans(dict.fromkeys("123456789abcdef", "0"))


class ManifestLine(NamedTuple):
    row: int
    text: str
    """With its indent, and without the header."""


Manifest = list[ManifestLine]


def hints_at_a_manifest(texts: pa.Array) -> Flags:
    return holding(texts, f"(?i){HINT_IN_A_MANIFEST}")


def manifests_in(lines: pa.Table) -> list[Manifest]:
    """Those that may hold a secret, in a table of the schema `LINES`."""
    hinted = np.flatnonzero(flags(lines["in_manifest"])).tolist()
    if not hinted:
        return []
    texts = pc.binary_join_element_wise(lines["header"], lines["message"], "").to_pylist()
    # A number in the header may count the lines, or may tell two replicas or threads apart.
    without_numbers = [text.translate(_WITHOUT_NUMBERS) for text in texts]
    return [*_manifests(hinted, texts, texts), *_manifests(hinted, texts, without_numbers)]


def _manifests(hinted: list[int], texts: list[str], compared: list[str]) -> Iterator[Manifest]:
    """`compared` spells the texts as their headers are compared."""
    seen: set[tuple[str, int]] = set()
    for row in hinted:
        for end in _possible_header_ends(texts[row]):
            header = compared[row][:end]
            if (header, row) in seen:
                continue
            above = list(_lines_under(header, texts, compared, range(row - 1, -1, -1)))
            below = _lines_under(header, texts, compared, range(row, len(texts)))
            lines = [*reversed(above), *below]
            seen.update((header, line.row) for line in lines)
            manifest = _without_other_messages(lines)
            if manifest:
                yield manifest


def with_manifests_whole(heads: Longs, manifests: Sequence[Manifest]) -> Longs:
    """For each line, the first row of its entry or of its manifest."""
    firsts = heads.copy()
    for manifest in manifests:
        rows = [line.row for line in manifest]
        firsts[rows] = np.minimum(firsts[rows], rows[0])
    return firsts


def with_manifests_scrubbed(lines: pa.Table, manifests: Sequence[Manifest]) -> pa.Table:
    """Each line stays a line. Places are counted from its end, which the header does not move."""
    from_the_end: dict[int, list[tuple[int, int]]] = {}
    for manifest in manifests:
        found = spans_by_line([line.text for line in manifest])
        for line, spans in zip(manifest, found, strict=True):
            for start, end in spans:
                places = from_the_end.setdefault(line.row, [])
                places.append((len(line.text) - start, len(line.text) - end))
    if not from_the_end:
        return lines
    messages, sources = lines["message"].to_pylist(), lines["source"].to_pylist()
    for row, places in from_the_end.items():
        size = len(messages[row])
        spans = [(max(size - start, 0), max(size - end, 0)) for start, end in places]
        messages[row] = with_masks(messages[row], spans)
        if any(start > size for start, _ in places):
            sources[row] = ""  # The secret's first word passed for a source.
    lines = with_column(lines, "message", pa.array(messages, pa.string()))
    return with_column(lines, "source", pa.array(sources, pa.string()))


def _possible_header_ends(text: str) -> list[int]:
    """What stands before the key. A dash there may end the header, or begin an item of a list."""
    key = _TELLING_KEY.search(text)
    if key is None:
        return []
    header = text[: key.start(1)].rstrip()
    return [len(header), len(header.removesuffix("-").rstrip())]


def _lines_under(
    header: str, texts: list[str], compared: list[str], rows: range
) -> Iterator[ManifestLine]:
    latest = rows.start
    for row in rows:
        if abs(row - latest) > _MOST_LINES_BETWEEN:
            return
        if not compared[row].startswith(header):
            continue
        text = texts[row][len(header) :]
        if text.startswith("  ") or _STRUCTURE.match(text):
            latest = row
            is_separator = text.strip() == _SEPARATOR
            yield ManifestLine(row, _SEPARATOR if is_separator else text.removeprefix(" "))


def _without_other_messages(manifest: Manifest) -> Manifest:
    """Where a level is padded, every message looks indented. A value lies deeper than a key."""
    keys = [line for line in manifest if line.text != _SEPARATOR and _STRUCTURE.match(line.text)]
    margin = min(map(_indent, keys), default=0)
    return [line for line in manifest if _indent(line) > margin or _STRUCTURE.match(line.text)]


def _indent(line: ManifestLine) -> int:
    return len(line.text) - len(line.text.lstrip())
