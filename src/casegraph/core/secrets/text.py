"""Scrubs a text, in time that is linear in its length."""

from collections.abc import Callable
from functools import cache
from typing import Any

import re2

from casegraph.core.secrets.forms import FORMS
from casegraph.core.secrets.matching import PossibleSecret
from casegraph.core.secrets.names import Holds
from casegraph.core.secrets.values import MASK, could_be_a_name, is_name, is_plain_words

_MAX_PASSES = 4
"""A mask can complete another form. Only text that is built for the purpose needs more."""


def scrub(text: str) -> str:
    """The text with each secret replaced by `[secret]`. Scrubbing twice changes nothing more."""
    return _scrubbed(text, spare=None)


def scrub_cause(cause: str) -> str:
    """Masking a name would make two causes one, so here whatever may be a name stays."""
    return _scrubbed(cause, spare=_may_be_a_name)


def _may_be_a_name(candidate: PossibleSecret) -> bool:
    if not candidate.is_named:
        return False
    if is_name(candidate.value):
        return True
    if candidate.holds.is_certain and "=" in candidate.lead[0]:
        return False
    if candidate.holds is Holds.PASSWORD:
        return is_plain_words(candidate.value)
    return could_be_a_name(candidate.value)


def _scrubbed(text: str, spare: Callable[[PossibleSecret], bool] | None) -> str:
    for _ in range(_MAX_PASSES):
        hinted = _hints().Match(text)
        if not hinted:
            return text
        found = (candidate for number in hinted for candidate in FORMS[number].find(text))
        masked = _masked(text, [each.span for each in found if not (spare and spare(each))])
        if masked == text:
            return text
        text = masked
    return MASK


def _masked(text: str, spans: list[tuple[int, int]]) -> str:
    """Spans that overlap become one mask."""
    pieces, copied_to = [], 0
    for start, end in sorted(spans):
        if start >= copied_to:
            pieces += [text[copied_to:start], MASK]
        copied_to = max(copied_to, end)
    return "".join(pieces) + text[copied_to:]


@cache
def _hints() -> Any:
    """Finds all forms' hints in one pass, which for most texts is all the work."""
    hints = re2.Set.SearchSet()
    for form in FORMS:
        hints.Add(f"(?i){form.hint}")
    hints.Compile()
    return hints
