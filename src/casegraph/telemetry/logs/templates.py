"""What is left of a message without the parts that vary."""

import pyarrow as pa
import pyarrow.compute as pc


def templates_of(messages: pa.Array) -> pa.Array:
    starts = pc.utf8_slice_codeunits(messages, 0, 120)
    return pc.replace_substring_regex(starts, r"[\w.:-]*\d[\w.:-]*", "*")
