"""A large segment's records, compressed so that any one can be read in microseconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import zstandard
from numpy.typing import NDArray

from casegraph.core.lazy import lazy_property
from casegraph.core.postings import Rows
from casegraph.index.blobs import Blobs, Offsets, offsets_of

_LEVEL = 4
"""Of Zstandard. The next levels save a few percent, and take up to twice as long."""
_BLOCK_BYTES = 8192
"""Neighbours are compressed together up to this size. Larger blocks save little, and are slow."""
_DICTIONARY_SHARE = 1 / 128
"""Of the records' bytes. By judgement: it holds the common words, and adds little itself."""
_LARGEST_DICTIONARY = 128 << 10
_SMALLEST_DICTIONARY = 1 << 10
_SAMPLES = 2048
_SAMPLE_BYTES = 2048
"""Of each sampled record, so that long ones do not slow the training."""
_TRAINING = {"k": 200, "d": 8, "f": 18, "accel": 2}
"""Zstandard's sizes of a snippet and of a match, and its effort. Unset, it tries many of each."""


@dataclass(frozen=True)
class CompressedRecords:
    dictionary: NDArray[np.uint8]
    blocks: Blobs
    firsts: Rows
    """The position of each block's first record."""
    starts: Offsets
    """Where each record would start if none were compressed, and where the last would end."""

    @classmethod
    def of(cls, records: Sequence[bytes]) -> Self:
        """There must be hundreds, to learn a dictionary from."""
        starts = offsets_of(records)
        samples = [record[:_SAMPLE_BYTES] for record in records[:: len(records) // _SAMPLES + 1]]
        size = np.clip(starts[-1] * _DICTIONARY_SHARE, _SMALLEST_DICTIONARY, _LARGEST_DICTIONARY)
        dictionary = zstandard.train_dictionary(int(size), list(samples), level=_LEVEL, **_TRAINING)
        compressor = zstandard.ZstdCompressor(_LEVEL, dict_data=dictionary, write_dict_id=False)
        firsts = _block_firsts(records)
        blocks = (b"".join(records[start:end]) for start, end in pairwise([*firsts, len(records)]))
        return cls(
            dictionary=np.frombuffer(dictionary.as_bytes(), np.uint8),
            blocks=Blobs.of(map(compressor.compress, blocks)),
            firsts=np.array(firsts, np.int32),
            starts=starts,
        )

    def at(self, position: int) -> bytes:
        block = int(self.firsts.searchsorted(np.int32(position), "right")) - 1
        decompressor = self._take_decompressor()
        content = decompressor.decompress(self.blocks.at(block))
        self._idle.append(decompressor)
        base = self.starts.item(self.firsts.item(block))
        return content[self.starts.item(position) - base : self.starts.item(position + 1) - base]

    def _take_decompressor(self) -> zstandard.ZstdDecompressor:
        """One serves a thread at a time, and takes longer to make than to use."""
        try:
            return self._idle.pop()
        except IndexError:
            dictionary = zstandard.ZstdCompressionDict(self.dictionary.tobytes())
            return zstandard.ZstdDecompressor(dictionary)

    @lazy_property
    def _idle(self) -> list[zstandard.ZstdDecompressor]:
        return []


def _block_firsts(records: Sequence[bytes]) -> list[int]:
    firsts, size = [0], len(records[0])
    for position in range(1, len(records)):
        size += len(records[position])
        if size > _BLOCK_BYTES:
            firsts.append(position)
            size = len(records[position])
    return firsts
