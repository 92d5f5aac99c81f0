"""Tells a secret from what else stands in its place: a state, a placeholder, or a name."""

import re

from casegraph.core.secrets.names import Holds
from casegraph.core.secrets.words import STATES, word_set, words_of

MASK = "[secret]"

# These lengths, in characters, were chosen by judgement and tried on the labelled lines.
_SHORTEST_TOKEN = 6
_SHORTEST_WORD_AS_TOKEN = 8
_SHORTEST_RANDOM = 16
_LONGEST_STATE = 60
_WORDS_OF_A_STATE = 3
"""As in "rotated last week". A passphrase has four or more."""

_PUNCTUATION = ".,;:!?)]}，。"
_FILLERS = word_set("not too is was n a token password secret key auth access credentials")

_STAND_INS = {
    "a mask": r"\W*+|(?i:x{3,}+|\[(?:redacted|filtered|hidden|masked))|(?:\w+ )?\[secret.*",
    "a status or a count": r"\d{1,3}|\d{1,4}(?:\.\d+)?(?:ms|[smhd%])",
    "a variable": r"\$[A-Z_][A-Z0-9_]*+|\$[a-z_:]++|\$\d|%[A-Z_]++%|\$[{(].*",
    "a template's gap": r"\{\{.*|\{\w*+|%s|%\(.*|<[\w -]{1,40}>?",
    "a YAML tag or block": r"![A-Z][a-z]{2,15}(?:Att|Value)?|!vault|[|>][+-]?",
    "code": r"(?:self|this|os|process|env|var|local|settings|config|context|args|secrets)"
    r"\.[a-zA-Z_].*"
    r"|[a-z_.]{3,}+[(\[](?:[a-zA-Z_.]*+|['\"].*)|str|string|bool|Optional\[\w*+",
    "a path": r"(?:~|\.{1,2})?(?:/[A-Za-z._-][a-z0-9._-]*+)++/?|[A-Z]:(?:\\.*)?",
    "a key's file": r"[\w.-]+\.(?:pem|key)",
    "an address": r"(?:[a-z]++://|arn:|vault:)\S*+",
    "an algorithm": r"(?i:(?:scram-)?(?:sha|aes|rsa|[hre]s)-?\d{1,4}|base64|argon2\w*|pbkdf2"
    r"|bcrypt|md5|oauth2?|ed25519)",
}
_STAND_IN = re.compile("|".join(_STAND_INS.values()), re.DOTALL)

# Lower case, Capitalised or UPPER, in any alphabet, perhaps joined as in "re-set" or "n/a".
_WORD = r"(?:[A-Z]{2,20}+|[^\W\d_][^\W\d_A-Z]{0,19}+)"
_PLAIN_WORDS = re.compile(rf"{_WORD}(?:(?:[-'/.,]|,? ){_WORD})*+")
_CAMEL_CASE = re.compile(r"[a-z]*+(?:[A-Z][a-z]{1,15}+)++")
_CONSTANT = re.compile(r"[A-Z]{1,15}+(?:_[A-Z]{1,15}+\d?)*+")

# A part of a name is a word, perhaps numbered, or is short like `k8s`, `2024` and a pod's suffix.
_NAME_PART = r"(?:[A-Za-z][a-z]{1,19}\d{0,4}|[A-Z]{2,12}\d?|[a-z0-9]{1,5}|\d{6,8})(?![^\W_])"
_NAME = re.compile(rf"(?=.*?(?<![^\W_])[A-Za-z]{{2}}){_NAME_PART}(?:[-_./]{_NAME_PART})++")
_LOOSE_NAME = re.compile(
    r"[a-z0-9]{1,12}(?:[-_./][a-z0-9]{1,10})*+"  # s3creds, ci-runner-7f9c4d8b6
    r"|[A-Za-z][a-z]{1,19}+(?:[A-Z][a-z]{1,19}+)*+V?\d{0,4}"  # dbCredsV2
)
_TOKEN = re.compile(r"[\w.~+/=:%|!$-]++")
_CHANGE_OF_KIND = re.compile(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z])")
_FEWEST_CHANGES = 3
"""Generated text keeps changing between digits, capitals and small letters."""


def is_secret(value: str, holds: Holds, *, assigned: bool) -> bool:
    """`assigned` says that the syntax is that of code or configuration, and cannot be prose."""
    if not is_literal(value):
        return False
    if holds is Holds.SECRET_IF_RANDOM:
        return looks_random(value)
    if holds.is_certain:
        return assigned or not is_plain_words(value)
    value = value.rstrip(_PUNCTUATION)
    if len(value) < _SHORTEST_TOKEN or _CONSTANT.fullmatch(value):
        return False
    if is_name(value):
        return assigned and holds is Holds.SECRET_OR_WORD
    if is_plain_words(value):
        return assigned and value.isalpha() and len(value) >= _SHORTEST_WORD_AS_TOKEN
    return assigned or not _CAMEL_CASE.fullmatch(value)


def is_literal(value: str) -> bool:
    """Whether it could be the secret itself, rather than its state or what stands in for it."""
    value = value.strip().rstrip(_PUNCTUATION)
    return not _STAND_IN.fullmatch(value) and not _is_state(value)


def is_plain_words(value: str) -> bool:
    return _PLAIN_WORDS.fullmatch(value.rstrip(_PUNCTUATION)) is not None


def is_name(value: str) -> bool:
    """Such as `db-creds-v2` or `prod/payments/stripe`."""
    return _NAME.fullmatch(value.rstrip(_PUNCTUATION)) is not None


def could_be_a_name(value: str) -> bool:
    """It could as well be a password that someone chose, but it is no generated key."""
    return _LOOSE_NAME.fullmatch(value.rstrip(_PUNCTUATION)) is not None


def is_no_word_or_name(value: str) -> bool:
    """For places where prose is likelier than a secret."""
    if len(value) < _SHORTEST_TOKEN or not any(map(str.isalpha, value)):
        return False
    return is_secret(value.lstrip("([*_"), Holds.SECRET_OR_NAME, assigned=False)


def looks_random(value: str) -> bool:
    if len(value) < _SHORTEST_RANDOM or not _TOKEN.fullmatch(value):
        return False
    if is_name(value) or _CAMEL_CASE.fullmatch(value):
        return False
    return len(_CHANGE_OF_KIND.findall(value)) >= _FEWEST_CHANGES


def _is_state(value: str) -> bool:
    if len(value) > _LONGEST_STATE:
        return False
    words = words_of(value)
    if value.lower() == "n/a" or value.endswith(("Error", "Exception")):
        return True
    if STATES.isdisjoint(words):
        return False
    if all(word in STATES or word in _FILLERS for word in words):
        return not value.endswith(("Password", "Secret", "password", "secret")) or " " in value
    return " " in value and len(words) <= _WORDS_OF_A_STATE
