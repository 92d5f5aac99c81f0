"""When two texts say the same thing in slightly different words.

An embedder finds "open the valve" and "close the valve" nearly equal, so none is asked. Two texts
are near-duplicates only if all their telling words are the same, and in the same order.
"""

import re
import unicodedata
from functools import lru_cache
from typing import Any

MAX_WORDING = 2000
"""Characters. A longer text is a document, in which any edit is meant. By judgement."""
_FEWEST_WORDS = 2
"""One word is a name or a setting, whose case and ending may matter."""
_TEXTS_REMEMBERED = 4096

_FILLERS = frozenset(["the", "an", "please", "kindly", "really", "that"])
_CHINESE_FILLERS = re.compile("^请(?![求假])|(?<!目)的(?!确)|[吧呢啊]$")
_SAME = {
    "are": "is",
    "has": "have",
    "does": "do",
    "each": "every",
    "max": "maximum",
    "&": "and",
}
_SAME_PHRASES = {
    "can't": "can not",
    "cannot": "can not",
    "won't": "will not",
    "n't": " not",
    "prior to": "before",
    "in order to": "to",
    "once a day": "daily",
    "every day": "daily",
    "once a week": "weekly",
    "every week": "weekly",
    "once a month": "monthly",
    "every month": "monthly",
    "每个月": "每月",
    "之前": "前",
    "之后": "后",
}
_PHRASE = re.compile(f"(?:{'|'.join(_SAME_PHRASES)})(?![a-z])")
_FINAL_MARK = re.compile(r"(?<=[\w%)])[.!。]+$")
_LOOKS_LIKE_CODE = re.compile(r"""[`"=|$\\{}\[\];*]|(?:^|\s)(?:--?[A-Za-z]|[.~]*/)""")
_PIECE = re.compile(r"[\u3400-\u9fff]|[^\s\u3400-\u9fff]+")
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]+")
_NAME = re.compile(r"[^\W\d][\w-]*(?: [^\W\d][\w-]*){0,3}")
"""Up to four words. No path, address or quantity is one, as their case matters."""


def folded_name(value: Any) -> str | None:
    """Equal for two of several values that are one name, such as `redis` and `Redis`."""
    return value.lower() if isinstance(value, str) and _NAME.fullmatch(value) else None


def gist(value: Any) -> tuple[str, ...] | None:
    """Equal for near-duplicates. None for what must match exactly: all but short prose."""
    if not isinstance(value, str) or len(value) > MAX_WORDING:
        return None
    return _gist(value)


def are_near_duplicates(one: Any, other: Any) -> bool:
    own = gist(one)
    return own is not None and own == gist(other)


@lru_cache(maxsize=_TEXTS_REMEMBERED)
def _gist(text: str) -> tuple[str, ...] | None:
    text = unicodedata.normalize("NFKC", text).strip().replace("’", "'")
    if _LOOKS_LIKE_CODE.search(text):
        return None
    text = _CHINESE_FILLERS.sub("", _FINAL_MARK.sub("", text))
    text = _PHRASE.sub(lambda phrase: _SAME_PHRASES[phrase[0]], text)
    pieces = _PIECE.findall(text)
    words: list[str] = []
    for at, piece in enumerate(pieces):
        if not _is_filler(piece, is_first=at == 0, is_last=at == len(pieces) - 1):
            words.append(_plain(piece, is_first=not words))
    return tuple(words) if len(words) >= _FEWEST_WORDS else None


def _is_filler(piece: str, *, is_first: bool, is_last: bool) -> bool:
    """In "pump A" and "use feed a", the letter is a name."""
    if is_last:
        return piece == "please"
    is_article = piece == "a" or (piece == "A" and is_first)
    return is_article or (piece.lower() in _FILLERS and not piece.isupper())


def _plain(piece: str, *, is_first: bool) -> str:
    """Any word may be a name, so its ending is kept, and its capital unless it opens the text."""
    word = piece.lower() if is_first and _PLAIN_WORD.fullmatch(piece) else piece
    return _SAME.get(word, word)
