"""An id as one step of an address in the console."""

from urllib.parse import quote

_DOT_STEPS = (".", "..")
"""A browser takes these for "here" and "up", however they are escaped."""
_MARK = "\x1f"
"""No id can hold a control character, so this changes the meaning of no other address."""


def path_step(id: str) -> str:
    return quote(id + _MARK if id in _DOT_STEPS else id, safe="")


def id_in_step(step: str) -> str:
    """The reverse of `path_step`, for a step that the server has unescaped."""
    return step.removesuffix(_MARK)
