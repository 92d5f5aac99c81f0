"""How much is read at once. The limits bound memory: a million spans take about 1 GB."""

from casegraph.errors import InvalidInputError

MAX_SPANS = 5_000_000
MAX_BYTES = 1_000_000_000
"""Of one table, decompressed."""
MAX_JSON_BYTES = 250_000_000
"""Of one JSON document or line, which takes several times its size once it is parsed."""
MAX_SERVICES = 5_000
MAX_NAMES = 200_000
"""Of operations, once their ids are taken out. Each is searched for secrets."""

_ADVICE = "Give the minutes around the onset, or a sample of whole traces."


def check_limit(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise InvalidInputError(f"The traces hold more than {limit:,} {unit}. {_ADVICE}")
