"""The one form that logs take, whatever file they came from."""

import pyarrow as pa

SCHEMA = pa.schema(
    [
        ("time", pa.int64()),
        ("source", pa.string()),
        ("level", pa.string()),
        ("message", pa.string()),
    ]
)
"""A row is an entry. Its time is null, and its source or level empty, where the log gives none."""
