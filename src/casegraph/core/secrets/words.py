"""The words of a name or a value, and those that tell of a secret without giving it away."""

import re

_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def words_of(text: str) -> list[str]:
    """`dbPassword` and `DB_PASSWORD` both give `db` and `password`."""
    return [word.lower() for word in _WORD_BREAK.split(text) if word]


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


STATES = word_set(
    """
    null none nil nan undefined unknown true false yes no on off ok set unset empty blank
    missing present absent found provided given required optional needed configured defined
    valid invalid correct incorrect wrong bad good mismatch mismatched match matches malformed
    expired expiring expires stale fresh old new current outdated revoked rotated renewed
    refreshed reset changed unchanged updated deleted removed created issued pending
    enabled disabled active inactive locked unlocked blocked suspended available unavailable
    accepted rejected denied refused granted allowed forbidden unauthorized verified unverified
    failed failure failing error exception success succeeded passed timeout forgotten forgot lost
    leaked compromised exposed weak strong short long default encrypted hashed sealed mounted
    redacted masked hidden filtered omitted sensitive open closed always never used unused
    """
)
"""A diagnosis needs `token: expired`, and nobody's token is "expired"."""
