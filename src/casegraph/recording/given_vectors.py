"""The vectors that a file gives, which must be those of the memory's own embedder."""

import numpy as np

from casegraph.case_files import Row
from casegraph.core.passages import passages_of
from casegraph.embedding.embedders import Embedder
from casegraph.errors import EmbedderMismatchError
from casegraph.recording.import_rows import Packed

_FURTHEST = 0.08
"""From the embedder's own vector. Rounding to eight bits moves one by about 0.03, and the default
model's two precisions are about 0.14 apart."""
_SPACING = 8
_WIDEST_GAP = 500
"""After n rows, the next check is n / 8 rows on, and at most this many. By judgement: a short file
is checked closely, and a long one for a small share of the time that its import takes."""


class GivenVectors:
    """Those of one file. A sample of its texts is embedded again, the first and the last too."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._taken = 0
        self._checked = 0
        self._passed_over = 0
        self._next_check = 0
        self._unchecked: Packed | None = None

    def attached(self, packed: Packed, row: Row) -> Packed:
        """A text that was scrubbed is embedded instead, as its vector would tell of the secret.

        So is a long one, whose passages need vectors too.
        """
        texts = packed.new.texts
        if not row.vector or texts != (row.fields.get("text"),) or passages_of(texts[0]):
            self._passed_over += len(texts) > 0
            return packed
        packed = packed._replace(vector=row.vector, vector_maker=self._embedder.name)
        self._unchecked = packed
        if self._taken >= self._next_check:
            self.check_latest()
            self._next_check = self._taken + min(self._taken // _SPACING, _WIDEST_GAP)
        self._taken += 1
        return packed

    def check_latest(self) -> None:
        row = self._unchecked
        if row is None:
            return
        given = np.frombuffer(row.vector, "<f4")
        (ours,) = self._embedder.embed(row.new.texts)
        if len(given) != len(ours):
            raise self._mismatch(row, f"has {len(given)} numbers, where it gives {len(ours)}")
        if np.linalg.norm(given - ours) > _FURTHEST:
            raise self._mismatch(row, f"has a cosine of {given @ ours:.2f} to the one it gives")
        self._checked += 1
        self._unchecked = None

    def note(self) -> str:
        return (
            f"Vectors taken from the file: {self._taken:,}, of which {self._checked:,} were "
            f"checked against the embedder. Texts left to the embedder: {self._passed_over:,}."
        )

    def _mismatch(self, row: Packed, how: str) -> EmbedderMismatchError:
        return EmbedderMismatchError(
            f"The file's vectors are not what this memory's embedder, {self._embedder.name!r}, "
            f"makes of its texts: that of {row.place} {how}. Nothing was imported. Leave out "
            "--vectors, or open the memory with the embedder that made them (CASEGRAPH_EMBEDDER)."
        )
