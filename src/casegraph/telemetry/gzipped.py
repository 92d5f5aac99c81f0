"""Gzip, in which any file of telemetry may come."""

import gzip
import io
import zlib

GZIP_START = b"\x1f\x8b"
GZIP_ERRORS = (OSError, EOFError, zlib.error)
"""What a damaged or cut gzip raises."""


def unpacked(contents: bytes, most_bytes: int) -> bytes:
    """It stops one byte past the limit, so the caller can refuse a bomb that was never unpacked."""
    if not contents.startswith(GZIP_START):
        return contents
    return gzip.GzipFile(fileobj=io.BytesIO(contents)).read(most_bytes + 1)
