"""Numbers in an address, such as where a page of a long list starts."""

from casegraph.api.console.visit import Visit
from casegraph.errors import InvalidInputError

_MOST_DIGITS = 9


def whole_number(visit: Visit, name: str) -> int | None:
    text = visit.optional(name)
    if text is None:
        return None
    if not text.isdecimal() or len(text) > _MOST_DIGITS:
        raise InvalidInputError(f"{name}: give a whole number, of at most {_MOST_DIGITS} digits.")
    return int(text)
