"""Scrubs a text, in time that is linear in its length."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate
from typing import Any

import re2

from casegraph.core.secrets.forms import FORMS
from casegraph.core.secrets.matching import Judge, PossibleSecret, SecretForm, Span, compiled
from casegraph.core.secrets.names import Holds
from casegraph.core.secrets.readings import DISGUISES, DecodedText, Disguise
from casegraph.core.secrets.values import MASK, could_be_a_name, is_name, is_plain_words

_MAX_PASSES = 4
"""A mask can complete another form. Only text that is built for the purpose needs more."""
_MAX_LAYERS = 3
"""A URL in a URL in a URL is encoded three times. By judgement, none goes deeper."""

_HINTED: tuple[SecretForm | Disguise, ...] = (*FORMS, *DISGUISES)

ANY_HINT = "(?i)" + "|".join(f"(?:{each.hint})" for each in _HINTED)
"""An RE2 pattern that every text with a secret holds, to sift many texts at once."""
HINT_IN_DIGITS = (
    r":[\da-f]{4}:[a-z_*][\w*-]*:[\w*-]+:|://\S*@|\$(?:\d[a-z]?|apr\d|argon\did?)\$"
    r"|ya\d\d\.|sha\d{3}~|do[opr]_v\d_|neo\dj/|\b\dza?\b|_b(?:ase)?\d\d\b|\bs\d[_.-]key"
)
"""An RE2 pattern for the forms that turn on which digits they hold, as `.pgpass` does on a port."""
_NUMBER = r"\d|[a-f]{4}"


def scrub(text: str) -> str:
    """The text with each secret replaced by `[secret]`. Scrubbing twice changes nothing more."""
    return _scrubbed(text, spare=None)


def scrub_cause(cause: str) -> str:
    """Masking a name would make two causes one, so here whatever may be a name stays."""
    return _scrubbed(cause, spare=_may_be_a_name)


def scrub_arguments(arguments: list[str]) -> list[str]:
    """A command's arguments, of which one may show that another is a secret."""
    spans = sorted(candidate.span for candidate in _secrets_in(" ".join(arguments)))
    scrubbed, start, next_span = [], 0, 0
    for argument in arguments:
        end = start + len(argument)
        first_span, next_span = next_span, bisect_left(spans, (end + 1, 0))
        own = [(left - start, right - start) for left, right in spans[first_span:next_span]]
        scrubbed.append(with_masks(argument, own))
        start = end + len(" ")
    return scrubbed


def spans_by_line(lines: Sequence[str]) -> list[list[Span]]:
    """Where the secrets lie in each line of one text. A secret may run over several."""
    starts = list(accumulate((len(line) + len("\n") for line in lines), initial=0))
    spans: list[list[Span]] = [[] for _ in lines]
    for reading in _readings("\n".join(lines)):
        for candidate in _secrets_in(reading.text):
            start, end = reading.as_written(candidate.span)
            for number in range(bisect_right(starts, start) - 1, bisect_left(starts, end)):
                offset, size = starts[number], len(lines[number])
                spans[number].append((max(start - offset, 0), min(end - offset, size)))
    return spans


def count_possible_secrets(text: str) -> int:
    """Its secrets, and the values that might be secrets with other digits or hexadecimal ids.

    None is missed in a text without `HINT_IN_DIGITS`, whose percent escapes stay as they are.
    """
    return sum(1 for each in _readings(text) for _ in _secrets_in(each.text, _holds_a_number))


def _holds_a_number(candidate: PossibleSecret) -> bool:
    return compiled(_NUMBER).search(candidate.value) is not None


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


def _scrubbed(text: str, spare: Judge | None) -> str:
    for _ in range(_MAX_PASSES):
        if not _hints().Match(text):
            return text
        spans = [
            reading.as_written(candidate.span)
            for reading in _readings(text)
            for candidate in _secrets_in(reading.text)
            if spare is None or not spare(candidate)
        ]
        masked = with_masks(text, spans)
        if masked == text:
            return text
        text = masked
    return MASK


def _readings(text: str) -> Iterator[DecodedText]:
    """The text as it is written, and then with one more layer of disguise undone each time."""
    reading = DecodedText.literal(text)
    yield reading
    for _ in range(_MAX_LAYERS):
        disguises = [each for each in _hinted(reading.text) if isinstance(each, Disguise)]
        disguised = reading.text
        for disguise in disguises:
            reading = reading.edited(disguise.undo(reading.text))
        if reading.text == disguised:
            return
        yield reading


def _secrets_in(text: str, also: Judge | None = None) -> Iterator[PossibleSecret]:
    for form in _hinted(text):
        if isinstance(form, SecretForm):
            yield from form.find(text, also)


def _hinted(text: str) -> list[SecretForm | Disguise]:
    return [_HINTED[number] for number in sorted(_hints().Match(text) or ())]


def with_masks(text: str, spans: list[Span]) -> str:
    """Spans that overlap become one mask."""
    pieces, copied_to = [], 0
    for start, end in sorted(spans):
        if start >= copied_to:
            pieces += [text[copied_to:start], MASK]
        copied_to = max(copied_to, end)
    return "".join(pieces) + text[copied_to:]


@cache
def _hints() -> Any:
    """Finds all hints in one pass, which for most texts is all the work."""
    hints = re2.Set.SearchSet()
    for each in _HINTED:
        hints.Add(f"(?i){each.hint}")
    hints.Compile()
    return hints
