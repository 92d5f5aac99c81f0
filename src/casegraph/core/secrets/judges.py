"""The tests by which a form decides that what it found is a secret."""

from casegraph.core.secrets.matching import PossibleSecret, compiled
from casegraph.core.secrets.names import Holds
from casegraph.core.secrets.values import (
    is_literal,
    is_no_word_or_name,
    is_plain_words,
    is_secret,
    looks_random,
)
from casegraph.core.secrets.words import STATES, word_set, words_of

SCHEME = r"(?:bearer|basic|token|negotiate|ntlm|\w{0,9}-?key|oauth|splunk|ssws|bot)[ \t]++"
_HEADER_WITH_ITS_OWN_FORM = (
    r"""[\w-]{0,20}?(?:authorization[\\"':= ]{1,9}+"""
    rf"""(?:{SCHEME}|AWS4|Digest )|cookie[\\"':= ]{{1,9}}+[\w.%-]{{1,80}}+=[^=\s])"""
)

_AFTER_A_MENTION = word_set(
    "flag option argument parameter switch and or is was to for with in on as if when but instead "
    "must should can cannot does did has needs requires value"
)

_STARTS_OTHER_OUTPUT = r"\w++:$|\[?\d{4}-\d\d-\d\d|\[?\d\d:\d\d|\[\w++\]"
"""As `Usage:`, a date, a time and `[INFO]` do."""
_END_OF_ARGUMENT = r"[ \t]*+(?:\r?$|\\)|[ \t]++-"

_USERS_BESIDE_A_TOKEN = word_set("git user username token x-access-token x-token-auth")
_HOST_THAT_TAKES_A_TOKEN = r"(?:[\w-]++\.)?(?:github|gitlab|gitea)"
_LOGIN = r"(?-i:[A-Za-z][a-z]{0,14}+(?:[._-][A-Za-z][a-z]{0,14}+){0,3}+\d{0,4}+)(?:%40[\w.-]++)?"
"""Such as `alice`, `ci-bot2` or an email address."""


def always(candidate: PossibleSecret) -> bool:
    return True


def assigned(candidate: PossibleSecret) -> bool:
    return is_secret(candidate.value, candidate.holds, assigned=True)


def random(candidate: PossibleSecret) -> bool:
    return looks_random(candidate.value)


def no_word(candidate: PossibleSecret) -> bool:
    return is_literal(candidate.value) and not is_plain_words(candidate.value)


def no_word_or_name(candidate: PossibleSecret) -> bool:
    return is_no_word_or_name(candidate.value)


def no_sentence(candidate: PossibleSecret) -> bool:
    return STATES.isdisjoint(words_of(candidate.value)) and assigned(candidate)


def after_a_sign(candidate: PossibleSecret) -> bool:
    """A colon is also punctuation, as in "BIOS password: unknown"."""
    lead, text = candidate.lead, candidate.lead.string
    if candidate.value.startswith(("{", "[")) and not candidate.match["quote"]:
        return False
    if "_" in candidate.value and candidate.value == lead["name"]:
        return False  # Code that passes a variable on.
    if compiled(_HEADER_WITH_ITS_OWN_FORM).match(text, lead.start()):
        return False
    if candidate.match["quote"] or not lead["sign"].startswith(":"):
        return assigned(candidate)
    name, end = lead["name"], candidate.match.end()
    starts_line = compiled(r"^|(?<=  |\t\t|\n[ \t])").match(text, lead.start())
    is_compound = len(words_of(name)) > len(name.split())
    is_a_key = is_compound or (name.islower() and starts_line is not None)
    words_follow = compiled(r" [a-z]++(?![:=])").match(text, end)
    is_configuration = is_a_key and not words_follow and candidate.holds.is_certain
    return is_secret(candidate.value, candidate.holds, assigned=is_configuration)


def after_an_option(candidate: PossibleSecret) -> bool:
    """Prose mentions options too, as in "the --password flag is ignored"."""
    if compiled("(?:id|src|source|type)=").match(candidate.value):
        return False  # Docker's `--secret` says where the secret is.
    return candidate.value.lower().rstrip(".,") not in _AFTER_A_MENTION and assigned(candidate)


def on_the_next_line(candidate: PossibleSecret) -> bool:
    """The line after an option may also be the command's output, or the log's next entry."""
    if compiled(_STARTS_OTHER_OUTPUT).match(candidate.value) or not after_an_option(candidate):
        return False
    ends_the_argument = compiled(_END_OF_ARGUMENT).match(
        candidate.match.string, candidate.match.end()
    )
    return bool(candidate.match["quote"] or ends_the_argument) or no_word_or_name(candidate)


def url_user(candidate: PossibleSecret) -> bool:
    """A user without a password is a person's login, or else a token."""
    if not is_literal(candidate.value) or candidate.value.lower() in _USERS_BESIDE_A_TOKEN:
        return False
    if "[secret]" in candidate.match[0]:
        return looks_random(candidate.value)
    if compiled(_HOST_THAT_TAKES_A_TOKEN).match(candidate.match["host"]):
        return True
    return looks_random(candidate.value) or not compiled(_LOGIN).fullmatch(candidate.value)


def after_a_space(candidate: PossibleSecret) -> bool:
    if compiled(r"\w++[:=][^=]").match(candidate.value):
        return False  # It is the next field.
    if not candidate.holds.is_certain:
        return is_literal(candidate.value) and looks_random(candidate.value)
    is_told = candidate.holds is Holds.PASSWORD and candidate.lead[0].endswith((" is ", " was "))
    if is_told and compiled(r"\d{6,}|(?-i:[A-Z][a-z]++){3,}").match(candidate.value):
        return True
    return is_no_word_or_name(candidate.value)


def header_credential(candidate: PossibleSecret) -> bool:
    is_prose = candidate.value.lower().rstrip(".,") in ("token", "header", "scheme", "auth")
    return is_literal(candidate.value) and not is_prose


def cookie(candidate: PossibleSecret) -> bool:
    name = candidate.lead["cookie"].lower()
    if name in ("path", "domain", "expires", "max-age", "samesite"):
        return False
    if compiled("sess|sid|auth|token|jwt|remember").search(name):
        return is_literal(candidate.value)
    return is_no_word_or_name(candidate.value)
