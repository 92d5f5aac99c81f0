"""Finds obvious secrets in text. A safety net: a secret that reads like an ordinary word gets through.

Every open-ended repeat below is possessive and either ends in a match or stops where the next attempt would start,
which keeps the time linear in the length of the text.
"""

import re
from functools import lru_cache

MASK = "[secret]"
_MAX_PASSES = 4
_LONGEST_REMEMBERED = 200

# A word as people write it: lower case, Capitalised or UPPER, in any alphabet, perhaps joined as in "re-set" or "n/a".
_PART = r"(?-i:[A-Z]{2,20}+|(?u:[^\W\d_][^\W\d_A-Z]{0,19}+))"
_WORD = rf"{_PART}(?:[-'/.,]{_PART}){{0,3}}+"
_END = r"""[.,;:!?)\]}]*+(?:[\s"'\\，。]|$)"""
_NOT_PROSE = rf"(?!{_WORD}{_END})"
_NOT_PLACEHOLDER = (
    r"(?!\[secret\]|\$\{|\{\{|(?:null|none|nil|true|false|yes|no|undefined|missing|required|invalid|expired|unset|empty"
    rf"|\*++|\?++|<[\w -]{{1,40}}>|\[redacted\]|(?-i:\$[A-Z_]++))(?:&|{_END}))"
)

_PEM_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_BREAK = r"(?:\s|\\++[nr])"
_BASE64 = r"[A-Za-z0-9+/=]"
_PEM = (
    rf"-----BEGIN {_PEM_LABEL}(?:(?:(?!-----)[\s\S])*+-----END {_PEM_LABEL}"
    # Cut short: take what still looks like a key, and leave the prose after it.
    rf"|(?:{_BREAK}*+(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*+|{_BASE64}{{16,}}+))++"
    rf"""(?:{_BREAK}++{_BASE64}++(?=["'…]|\.\.\.|$))?"""
    rf"|{_BREAK}*+(?:MI|b3Bl){_BASE64}*+)"
)

_URL_PASSWORD = (
    r"""(?P<keep>://[^\s:/@"\[]*+:)(?!\d++[/?#,;])"""  # digits and then a path are a port
    r"""(?:(?!://)[^\s@"])++(?:@[^\s@/",]*+(?=@))*+(?=@(?!sha256:))"""
)

_TOKEN = r"[\w.~+/=-]"
_ASSIGN = r"""\\*+["']?[ \t]*+(?:=>|:=|=(?!=)|:)[ \t]*+"""
_AUTHORIZATION = (
    rf"""(?P<keep>authorization{_ASSIGN}\\*+["']?(?:bearer|basic|token|negotiate|ntlm|api-?key)[ \t]++)"""
    rf"{_NOT_PROSE}{_TOKEN}++"
    rf"""|(?P<keep_>authorization{_ASSIGN}\\*+["']?){_NOT_PROSE}{_TOKEN}{{16,}}+"""
)
_BEARER = rf"(?P<keep>\bbearer[ \t]++){_NOT_PROSE}{_TOKEN}{{8,}}+"
# With no header before it, "basic" is a common word, so what follows must be padded or plainly random base64.
_BASIC = (
    rf"(?P<keep>\bbasic[ \t]++){_NOT_PROSE}(?-i:(?=[a-z0-9+/]*+[A-Z])"
    r"(?:[A-Za-z0-9+/]{6,}+==?(?!\w)|(?=(?:[a-z0-9+/]*+[A-Z]){4})(?:[A-Za-z0-9+/]{4}){3,}+(?![\w-])))"
)

_PASSWORD = r"pass(?:word|wd|phrase)"
_KEY = r"(?:api|access|account|secret|private|signing|encryption)[_-]?key"
_SECRET_TOKEN = r"(?:access|api|auth|bearer|refresh|session)[_-]?token"
_NAME = rf"(?:{_PASSWORD}|{_KEY}|{_SECRET_TOKEN}|secret|pwd(?!=/))"
# Punctuation belongs to a bare value unless a gap, a quote or the next `name=` follows it.
_BARE = r"""(?:[^\s"'\\&;,)}]|\\(?![nr"'\\])|[&;,)}]++(?![\s"']|$|[\w.-]{1,40}=))"""
_QUOTED = r"""(?:(?<=\\")(?:[^\\\n]|\\++(?!"))++|(?<=")(?:[^"\\\n]|\\.)++|(?<=')(?:[^'\\\n]|\\.)++)"""
_ASSIGNMENTS = (
    rf"""(?P<keep>{_NAME}{_ASSIGN}\\*+["']){_NOT_PLACEHOLDER}{_QUOTED}""",
    # After `=`, or after a name that only code would use, even a plain word is the secret.
    rf"(?P<keep>{_NAME}(?:=(?![=>])|[ \t]++=[ \t]++)|(?:_{_NAME}|{_KEY}):[ \t]*+){_NOT_PLACEHOLDER}(?![{{\[]){_BARE}++",
    rf"(?P<keep>{_NAME}{_ASSIGN}){_NOT_PLACEHOLDER}{_NOT_PROSE}(?![{{\[(]){_BARE}{{4,}}+",
    rf"(?P<keep>--{_PASSWORD}[ \t]++){_NOT_PLACEHOLDER}{_NOT_PROSE}(?!-){_BARE}++",
    # Parsers and language models have tokens too, so this name needs a value that looks like a credential.
    rf"""(?P<keep>token{_ASSIGN}\\*+["']?){_NOT_PROSE}(?!(?-i:[A-Z_]++){_END}){_TOKEN}{{8,}}+""",
)

_SHAPES = (
    r"(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{2,}+(?:\.[\w-]*+)++"  # JWT
    r"|(?<![A-Za-z0-9])(?:(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])"  # AWS
    r"|gh[pousr]_[A-Za-z0-9]{30,}+|github_pat_\w{30,}+|glpat-[\w-]{20,}+"
    r"|(?:xox[abeprs]|xapp)-\d[A-Za-z0-9-]{10,}+"  # Slack
    r"|sk-(?=[\w-]{0,60}?[A-Za-z0-9]{16})[\w-]{20,}+"  # OpenAI, Anthropic and others
    r"|[sr]k_(?:live|test)_[A-Za-z0-9]{16,}+"  # Stripe
    r"|AIza[\w-]{35,}+"  # Google
    r"|(?:hf|npm)_[A-Za-z0-9]{34,}+|pypi-AgE[\w-]{30,}+)"
    r"|(?<=hooks\.slack\.com/services/)[A-Za-z0-9/]{20,}+"
)


def _rule(hint: str, pattern: str, flags: int = re.IGNORECASE) -> tuple[re.Pattern[str], re.Pattern[str], str]:
    """A cheap test for lower-cased text, the pattern that it guards, and what replaces a match."""
    compiled = re.compile(pattern, flags | re.ASCII)
    return re.compile(hint), compiled, "".join(rf"\g<{group}>" for group in compiled.groupindex) + MASK


_NAME_HINT = "passw|passphrase|pwd|secret|token|key"
# Each hint starts with a literal, which lets a search skip every other character and halves its time.
_SHAPE_HINT = "eyj|akia|asia|gh[pousr]_|github_pat_|glpat-|xox|xapp-|sk-|sk_|rk_|aiza|hf_|npm_|pypi-|hooks.slack"
_RULES = (
    _rule("private key", _PEM, re.NOFLAG),
    _rule("://", _URL_PASSWORD),
    _rule("authorization", _AUTHORIZATION),
    _rule("bearer", _BEARER),
    _rule("basic", _BASIC),
    *(_rule(_NAME_HINT, assignment) for assignment in _ASSIGNMENTS),
    _rule(_SHAPE_HINT, _SHAPES, re.NOFLAG),
)
_ANY_HINT = re.compile("|".join(dict.fromkeys(hint.pattern for hint, _, _ in _RULES)))
_SECRET_NAME = re.compile(
    rf"(?:{_PASSWORD}|{_KEY}|{_SECRET_TOKEN}|secret|(?:^|[_. -])(?:token|authorization|cookie)"
    r"|[_.-]pwd|(?:db|sql|user|admin|root|smtp|ftp)[_.-]pass)$"
)
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])| ")


def scrub(text: str) -> str:
    """The text with each obvious secret replaced by `[secret]`. Scrubbing twice changes nothing more."""
    # A mask can complete another pattern, so repeat until nothing changes. Only text built for the purpose outlasts
    # the limit, and masking all of it keeps both the time bound and idempotence.
    for _ in range(_MAX_PASSES):
        lowered = text.lower()
        if not _ANY_HINT.search(lowered):
            return text
        before = text
        for hint, pattern, replacement in _RULES:
            if hint.search(lowered):
                text = pattern.sub(replacement, text)
        if text == before:
            return text
    return MASK


def is_secret_name(key: str) -> bool:
    """Whether a string stored under this map key is a secret as a whole: `db_password`, but not `password_policy`."""
    return _names_a_secret(key) if len(key) > _LONGEST_REMEMBERED else _remembered(key)


def _names_a_secret(key: str) -> bool:
    return _SECRET_NAME.search(_CAMEL_HUMP.sub("_", key.strip()).lower()) is not None


_remembered = lru_cache(maxsize=1024)(_names_a_secret)
