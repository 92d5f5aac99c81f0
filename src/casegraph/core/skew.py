"""When a stored time shows that a clock was wrong."""

from datetime import datetime, timedelta

MAX_SKEW = timedelta(minutes=5)
"""How far two working clocks may differ. Kerberos allows the same."""


def is_from_the_future(stamp: datetime, now: datetime) -> bool:
    """Whether something that has already happened bears a time that has not come yet."""
    return stamp - now > MAX_SKEW
