"""Streams a file as blocks of whole lines, within the limits."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from casegraph.errors import InvalidInputError
from casegraph.telemetry.gzipped import GZIP_START

# Limits on all the files of one call together, by judgement: the table must fit in memory.
MAX_LINES = 10_000_000
MAX_BYTES = 1_000_000_000
"""After decompression."""
MAX_LINE_BYTES = 4_000_000
BLOCK_BYTES = 1 << 22
"""Measured: smaller blocks repeat more shapes, and larger ones only take more memory."""

_NOT_TEXT = "it is binary data, not text. Export the log as text or JSON lines."
_UNREADABLE = {
    (b"PK\x03\x04", b"BZh91", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", GZIP_START): (
        "it is packed with something other than one gzip. Unpack it first."
    ),
    (b"\xff\xfe", b"\xfe\xff"): "it is UTF-16. Save it as UTF-8.",
    (b"\x7fELF", b"\x89PNG", b"%PDF", b"LPKSHHRH", b"ElfFile", b"SQLite format 3\0"): _NOT_TEXT,
}
_COLOUR = re.compile(rb"(?:\x1b|\\u001[bB])\[[\d;]*[A-Za-z]")
_PART_OF_A_LINE = re.compile(rb'\S+ std(?:out|err) P |\{"log":".{16000,}(?<!\\n)","stream"')
_CONTROL_BYTES = bytes([*range(0x01, 0x08), *range(0x0E, 0x1B), *range(0x1C, 0x20)])
"""Not white space, a colour's escape, or the zeros that truncating leaves."""
_MOST_CONTROL_SHARE = 0.02
_MOST_KINDS_OF_CONTROL = 4
"""By judgement. A tenth of random bytes are these. Text may have a few kinds, as separators."""
_SAMPLE_BYTES = 1 << 16
_GZIP_WINDOW = zlib.MAX_WBITS | 16
_ESTIMATE_MARGIN = 2
"""By judgement: how far a file may be larger than its start suggests."""


@dataclass
class Budget:
    """Counts what one call has read, and refuses past the limits."""

    lines: int = 0
    size: int = 0

    def spend(self, *, lines: int = 0, size: int = 0) -> None:
        self.lines += lines
        self.size += size
        if self.lines > MAX_LINES or self.size > MAX_BYTES:
            raise InvalidInputError(
                f"the logs have more than {MAX_LINES:,} lines, or {MAX_BYTES:,} bytes once "
                "decompressed. Give only the stretch around the incident."
            )


def may_pass_the_limits(sources: Sequence[Path | bytes]) -> bool:
    """Judged by how each file starts."""
    lines = size = 0.0
    for source in sources:
        # What is wrong with a file is said when it is read.
        with suppress(OSError, zlib.error), opened(source) as stream:
            text = stream.read(_SAMPLE_BYTES)
            used = len(text)
            if text.startswith(GZIP_START):
                unpacker = zlib.decompressobj(_GZIP_WINDOW)
                text = unpacker.decompress(text, BLOCK_BYTES)
                used -= len(unpacker.unused_data or unpacker.unconsumed_tail)
            scale = _ESTIMATE_MARGIN * stream.seek(0, io.SEEK_END) / max(used, 1)
            lines += scale * text.count(b"\n")
            size += scale * len(text)
    return lines > MAX_LINES or size > MAX_BYTES


def count_against(budget: Budget, source: Path | bytes) -> None:
    """Many times faster than reading the entries."""
    with opened(source) as stream:
        for piece in _pieces(stream):
            budget.spend(lines=piece.count(b"\n"), size=len(piece))


def opened(source: Path | bytes) -> BinaryIO:
    return source.open("rb") if isinstance(source, Path) else io.BytesIO(source)


def blocks_of(stream: BinaryIO, budget: Budget) -> Iterator[bytes]:
    """Each is valid UTF-8 without colours, and ends with a line feed."""
    rest = b""
    for number, piece in enumerate(_pieces(stream)):
        if number == 0:
            _check_is_text(piece)
        budget.spend(size=len(piece))
        is_last = len(piece) < BLOCK_BYTES
        if b"\r" in piece:
            piece = piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if is_last and not piece.endswith(b"\n"):
            piece += b"\n"
        end = len(piece) if is_last else _end_of_whole_lines(piece)
        if end:
            yield _clean(b"".join([rest, memoryview(piece)[:end]]))
        rest = piece[end:] if end else rest + piece
        check_line_length(len(rest))
    if rest:
        yield _clean(rest + b"\n")


def _end_of_whole_lines(piece: bytes) -> int:
    """The parts into which a container's runtime split a long line stay together."""
    end = piece.rfind(b"\n") + 1
    while end:
        start = piece.rfind(b"\n", 0, end - 1) + 1
        if not _PART_OF_A_LINE.match(piece, start, end):
            break
        end = start
    return end


def check_line_length(size: int) -> None:
    if size > MAX_LINE_BYTES:
        raise InvalidInputError(
            f"a line is longer than {MAX_LINE_BYTES:,} bytes. Put each entry on a line of its own."
        )


def _pieces(stream: BinaryIO) -> Iterator[bytes]:
    is_packed = stream.read(len(GZIP_START)) == GZIP_START
    stream.seek(0)
    if not is_packed:
        yield from iter(lambda: stream.read(BLOCK_BYTES), b"")
        return
    unpacked = gzip.GzipFile(fileobj=stream)
    parts: list[bytes] = []
    size = 0
    try:
        while part := unpacked.read1(BLOCK_BYTES - size):
            parts.append(part)
            size += len(part)
            if size == BLOCK_BYTES:
                yield b"".join(parts)
                parts, size = [], 0
    except EOFError:
        # A log that is still being written has no end yet. All that came before is sound.
        if not unpacked.tell():
            raise InvalidInputError("the gzip ends before its first line. Copy it again.") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InvalidInputError(f"the gzip is damaged ({error}). Copy it again.") from None
    yield b"".join(parts)


def _check_is_text(start: bytes) -> None:
    for signatures, advice in _UNREADABLE.items():
        if start.startswith(signatures):
            raise InvalidInputError(advice)
    sample = start.replace(b"\0", b"")[:_SAMPLE_BYTES]
    counts = [sample.count(byte) for byte in _CONTROL_BYTES if byte in sample]
    if len(counts) > _MOST_KINDS_OF_CONTROL and sum(counts) > _MOST_CONTROL_SHARE * len(sample):
        raise InvalidInputError(_NOT_TEXT)


def _clean(block: bytes) -> bytes:
    if b"\x1b" in block or b"u001" in block:
        block = _COLOUR.sub(b"", block)
    if b"\0" in block:
        block = block.replace(b"\0", b"")  # Truncating an open log leaves a run of them.
    return block if block.isascii() else block.decode("utf-8-sig", "replace").encode()
