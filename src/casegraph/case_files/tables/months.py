"""The names of months, as programs in western European languages write and shorten them."""

import re
import unicodedata
from collections import defaultdict

_NAMES = {
    "English": "january february march april may june july august september october november "
    "december",
    "German": "januar februar marz april mai juni juli august september oktober november dezember",
    "French": "janvier fevrier mars avril mai juin juillet aout septembre octobre novembre "
    "decembre",
    "Spanish": "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre "
    "diciembre",
    "Portuguese": "janeiro fevereiro marco abril maio junho julho agosto setembro outubro "
    "novembro dezembro",
    "Italian": "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre "
    "novembre dicembre",
    "Dutch": "januari februari maart april mei juni juli augustus september oktober november "
    "december",
}
LANGUAGES = tuple(_NAMES)
_CONTRACTIONS = {"mrz": 3, "mrt": 3}
"""März and maart, whose short forms are not the start of their names."""
_SHORTEST = 3
"""Letters in a shortened name, as in Jan."""
_WORD = re.compile(r"(?P<letters>[^\W\d_]+)\.?")


def _months_by_spelling() -> dict[str, int]:
    months: dict[str, set[int]] = defaultdict(set)
    for names in _NAMES.values():
        for month, name in enumerate(names.split(), 1):
            for length in range(_SHORTEST, len(name) + 1):
                months[name[:length]].add(month)
    # "jui" starts both juin and juillet.
    return {spelling: min(found) for spelling, found in months.items() if len(found) == 1}


MONTHS = _months_by_spelling() | _CONTRACTIONS


def without_accents(text: str) -> str:
    letters = unicodedata.normalize("NFD", text)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def with_english_months(text: str, *, short: bool) -> str:
    """The text with its month's name as strptime knows it."""

    def translated(word: re.Match[str]) -> str:
        month = MONTHS.get(without_accents(word["letters"]).lower())
        if month is None:
            return word.group()
        name = _NAMES["English"].split()[month - 1]
        return name[:_SHORTEST] if short else name

    return _WORD.sub(translated, text)
