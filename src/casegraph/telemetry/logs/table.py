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

LINES = SCHEMA.append(pa.field("role", pa.int8())).append(pa.field("doubtful", pa.bool_()))
"""Lines that are not yet joined into entries: each one's `Role`, and whether to scrub it."""
