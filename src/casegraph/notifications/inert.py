"""Stored text, made harmless in any chat or mail program.

Escaping would need to know the reader, and a webhook may pass a message on to any. So each sign
that means something to one is replaced by a sign that looks like it, and means nothing to any.
"""

import re
import unicodedata

_TO_FULL_WIDTH = 0xFEE0
"""Unicode has a full-width twin of each ASCII sign, this far above it."""
_SIGNS = re.compile(
    r"""
      [<>@*`~\\\[\]|]               # tags, mentions, emphasis, code, escapes, links and tables
    | (?<![^\W_])_ | _(?![^\W_])    # emphasis, which an underscore inside a word is not
    | &(?=\#?\w)                    # entities
    | \#(?=[^\W\d])                 # channels
    | \{(?=\{)                      # the functions of Teams' cards
    | (?<=/)/                       # an address without its scheme
    """,
    re.VERBOSE,
)
_COLON_OF_A_SCHEME = re.compile(r"(?<=[^\W\d]):(?=\S)|:(?=/)")
_DOT_OF_A_HOST = re.compile(
    r"""
      (?<=\S)[.\u3002\uff0e\uff61](?=[A-Za-z])  # browsers take all four for a dot
    | (?<=\S)\.(?=[^\W\d])
    | (?<=[^\W\d])\.(?=\d)
    | (?<=\d)\.(?=\d+\.\d)                      # an IP address, and not a decimal number
    """,
    re.VERBOSE,
)
_UNSEEN = ("Cc", "Cf", "Cs")
"""Controls, marks such as the one that reverses a line, and halves of characters."""
_MOST_CHARACTERS = 160
"""By judgement: about three lines on a phone."""


def inert(text: str, most: int = _MOST_CHARACTERS) -> str:
    """One line of at most `most` characters, with no mention, markup or link."""
    line = " ".join(text.split())
    if len(line) > most:
        line = line[: most - 1] + "…"
    line = "".join(each for each in line if unicodedata.category(each) not in _UNSEEN)
    line = _COLON_OF_A_SCHEME.sub("\N{RATIO}", line)
    line = _DOT_OF_A_HOST.sub("\N{ONE DOT LEADER}", line)
    return _SIGNS.sub(lambda sign: chr(ord(sign.group()) + _TO_FULL_WIDTH), line)
