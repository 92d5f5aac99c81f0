"""The five levels, and how logs spell them."""

import pyarrow as pa

from casegraph.telemetry.logs.columns import mapped

_SPELLINGS = {
    "debug": "trace trc debug dbg fine finer finest verbose",
    "info": "info inf information informational notice note log audit",
    "warning": "warning warn wrn",
    "error": "error err eror severe",
    "fatal": "fatal ftl critical crit panic alert emerg emergency",
}
_BY_WORD = {word: level for level, words in _SPELLINGS.items() for word in words.split()}
_BY_LETTER = {level[0]: level for level in _SPELLINGS}
"""As klog and MongoDB write them."""
_SYSLOG = ("fatal", "fatal", "fatal", "error", "warning", "info", "info", "debug")
_PINO = ("debug", "debug", "debug", "info", "warning", "error", "fatal")
"""Pino and Bunyan count in tens."""
_BY_NUMBER = {str(10 * tens): level for tens, level in enumerate(_PINO)} | {
    str(severity): level for severity, level in enumerate(_SYSLOG)
}
_LEVELS = _BY_WORD | _BY_LETTER | _BY_NUMBER

_ALSO_PROSE = frozenset({"log", "note", "audit", "alert", "trace", "fine", "information", "panic"})
"""These are also services' names and first words of messages, so only capitals make them levels."""
_WORDS = "|".join(sorted(_BY_WORD, key=len, reverse=True))
_PLAIN_WORDS = "|".join(word for word in _WORDS.split("|") if word not in _ALSO_PROSE)

LEVEL = (
    rf"(?:[\[(<] ?(?:\w+:)?(?i:{_WORDS}) *[\])>]:?|(?:{_WORDS.upper()})(?::|\b)"
    rf"|(?i:{_PLAIN_WORDS})(?::|\t| +[|-] )|(?:debug|info|warn|warning|error|fatal) )"
)
"""An RE2 pattern for a level in a line's header."""
TROUBLE = ("warning", "error", "fatal")


def levels_of(spellings: pa.Array) -> pa.Array:
    """Empty where a spelling is null or unknown."""
    return mapped(spellings.fill_null(""), _level_of, pa.string())


def _level_of(spelling: str) -> str:
    """Apache writes the module first, as in `[core:error]`."""
    word = spelling.strip("[]()<>:|- \t").rpartition(":")[-1]
    return _LEVELS.get(word.lower(), "")
