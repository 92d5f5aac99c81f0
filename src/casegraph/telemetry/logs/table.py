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

LINES = pa.schema(
    [
        *SCHEMA,
        ("role", pa.int8()),
        ("doubtful", pa.bool_()),
        ("header", pa.string()),
        ("in_manifest", pa.bool_()),
        ("wrapper_level", pa.string()),
    ]
)
"""Lines that are not yet joined into entries.

Each has its `Role`, whether to scrub it, all that stood between its time and its message, and
whether it hints at a manifest with a secret. A wrapper may give a level to each line of a stack
trace, so that is kept apart until they are joined.
"""
