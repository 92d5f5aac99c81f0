"""The names of operations, without the ids and values that differ between two requests."""

import pyarrow as pa
import pyarrow.compute as pc

LONGEST_READ = 2_000
"""In characters. A secret that starts in the part that is kept ends well within this."""
_REPLACEMENTS = (
    # A URL's user and password.
    (r"://[^/\s]*@", "://"),
    # A URL's query and fragment.
    (r"(/[^\s?#]*)[?#]\S*", r"\1"),
    (r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "{id}"),
    # A step of a path that starts with a digit, has three in a row, or is an email address.
    (r"([^/]|^)/(\d[^/\s]*|[^/\s]*(\d{3}|@|%40)[^/\s]*)", r"\1/{id}"),
    # A step that mixes letters and digits, more than `v2` or `oauth2client` do.
    (r"([^/]|^)/[\w-]*\d[A-Za-z_-]+\d[\w-]*", r"\1/{id}"),
    # A code in capitals and digits, such as `OLJCESPC7Z` or `G12`.
    (r"/[A-Z]+\d[A-Z\d]+(/|\s|$)", r"/{id}\1"),
    # A prefix and a number, such as `order-7`.
    (r"/[A-Za-z]+[-_]\d+(/|\s|$)", r"/{id}\1"),
    # The values in a statement or a key.
    (r"'[^']*'", "?"),
    (r"([\s=<>(,:#])(\d+(\.\d+)*|[0-9a-f]{16,})\b", r"\1{id}"),
)


def without_ids(written: pa.Array) -> pa.Array:
    """`GET /orders/17?page=2` becomes `GET /orders/{id}`."""
    names = pc.utf8_slice_codeunits(written, 0, LONGEST_READ)
    for pattern, replacement in _REPLACEMENTS:
        # A match takes the character before it, so ids side by side need a second pass.
        for _ in range(2):
            names = pc.replace_substring_regex(names, pattern, replacement)
    return names
