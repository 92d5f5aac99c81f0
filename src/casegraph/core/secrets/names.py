"""What a name says about its value: `DB_PASS` holds a secret, and `password_policy` does not."""

import re
from enum import Enum, auto
from functools import lru_cache

from casegraph.core.secrets.words import word_set, words_of


class Holds(Enum):
    PASSWORD = auto()
    """`db_password`: people choose it, so it may be any word or number."""
    CREDENTIAL = auto()
    """`api_key`, `GITHUB_TOKEN`."""
    SECRET_OR_WORD = auto()
    """`token`, `pass`: parsers have tokens too, and tests pass."""
    SECRET_OR_NAME = auto()
    """`secret` may also be the name of an object in Kubernetes or in a vault."""
    SECRET_IF_RANDOM = auto()
    """`STRIPE_KEY` and `auth` hold a secret only if the value looks generated."""

    @property
    def is_certain(self) -> bool:
        return self in (Holds.PASSWORD, Holds.CREDENTIAL)


NAME_HINT = "pass|pw|secret|token|key|auth|cred|cookie|sess|psk|salt|_pat|kennwort"
"""Every name that holds a secret has one of these in it."""

_TAIL = 60
"""The last words of a name decide, and they fit in this many characters."""
_LONGEST_ABBREVIATION = 3
_NAMES_REMEMBERED = 8192
"""By judgement, more than the names in one import."""

_QUALIFIERS = word_set(
    "value data string text plain raw base base64 b64 hex hash confirmation confirm again "
    "old new current prod production dev staging test"
)
"""They may follow the word that matters, as in `SECRET_KEY_BASE`."""

_PASSWORD = re.compile(
    r".*(?:password|passwd|passphrase|passcode|passwort|kennwort)s?"
    r"|(?:db|pg|sql|ssh|ftp|smtp|user|admin|root|bind|store|key|require)(?:pass|pwd|pw)"
    r"|pwd|masterauth"
)
_CREDENTIAL = re.compile(
    r".*(?:api|access|account|secret|private|preshared|licen[sc]e)key"
    r"|.*(?:access|api|auth|bearer|refresh|session)token"
    r"|.*(?:client|app|api|jwt)secret"
    r"|psk"
)
_SECRET_OR_WORD = re.compile(r".*token|authorization|cookie|pass|pw")
_SECRET_OR_NAME = re.compile(r".*secret|credentials?|creds")
_SECRET_IF_RANDOM = re.compile(r".*sess(?:ion)?id|.*key|auth|salt|pat")

# What the last word but one does to the last.
_SECRET_KEYS = word_set(
    "api access account secret private signing encryption master license licence shared "
    "subscription auth hmac"
)
_PLAIN_KEYS = word_set(
    "cache primary foreign partition sort range hash row shard index unique idempotency public "
    "pub host object s3 group dedup issue project message record lock kms correlation redis"
)
_PLAIN_TOKENS = word_set(
    "next page continuation pagination sync resume cancellation idempotency request fencing lock "
    "eos bos pad unk max per first last start stop end"
)
_PLAIN_PASSES = word_set(
    "by first second third last final low high band single multi one two test tests qa check "
    "inspection render compiler forward backward weld fastcgi uwsgi grpc boarding"
)
_TROUBLES = word_set("missing wrong bad invalid incorrect failed expired stale revoked unexpected")
"""`failed_password` counts failures, and `missing_secret` names one."""
_OBJECT_NAMES = word_set("existing pull tls k8s kubernetes")


def is_secret_name(name: str) -> bool:
    """Whether a value under this name may be a secret as a whole."""
    return what_it_holds(name) is not None


def what_it_holds(name: str) -> Holds | None:
    return _judged(name[-_TAIL:])


def _unnumbered(word: str) -> str:
    """`password2` is a password, but the digits of `s3` and `b64` are part of the word."""
    return word.rstrip("0123456789") if len(word) > _LONGEST_ABBREVIATION else word


@lru_cache(maxsize=_NAMES_REMEMBERED)
def _judged(name: str) -> Holds | None:
    words = [_unnumbered(word) for word in words_of(name)]
    while words and (words[-1] in _QUALIFIERS or words[-1].isdigit()):
        words.pop()
    if not words:
        return None
    # A rule's values have names such as `conditions.token`.
    if len(words) > 1 and words[-2] != "conditions":
        return _judged_pair(words[-2], words[-1])
    # Alone, these are too common to mean anything.
    return None if words[-1] in ("key", "pat") else _judged_word(words[-1])


def _judged_pair(before: str, last: str) -> Holds | None:
    if before in _TROUBLES:
        return Holds.SECRET_OR_NAME if last != "key" and _judged_word(last) else None
    if last == "key" and before in _SECRET_KEYS:
        return Holds.CREDENTIAL
    if last == "key" and before in _PLAIN_KEYS:
        return None
    if last == "token":
        return None if before in _PLAIN_TOKENS else Holds.CREDENTIAL
    if last == "secret":
        return Holds.SECRET_IF_RANDOM if before in _OBJECT_NAMES else Holds.CREDENTIAL
    if last in ("pass", "pw"):
        return None if before in _PLAIN_PASSES else Holds.PASSWORD
    if (before, last) == ("rediscli", "auth"):
        return Holds.PASSWORD
    return _judged_word(last)


def _judged_word(word: str) -> Holds | None:
    for pattern, holds in (
        (_PASSWORD, Holds.PASSWORD),
        (_CREDENTIAL, Holds.CREDENTIAL),
        (_SECRET_OR_WORD, Holds.SECRET_OR_WORD),
        (_SECRET_OR_NAME, Holds.SECRET_OR_NAME),
        (_SECRET_IF_RANDOM, Holds.SECRET_IF_RANDOM),
    ):
        if pattern.fullmatch(word):
            return holds
    return None
