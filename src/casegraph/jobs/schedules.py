"""Cron schedules, as APScheduler triggers."""

import re
from datetime import UTC

from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.cron import CronTrigger

from casegraph.errors import InvalidInputError
from casegraph.settings import Settings

_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat", "sun")


def schedule_of(settings: Settings, job: str) -> str:
    return str(getattr(settings, f"{job}_cron"))


def trigger_of(settings: Settings, job: str) -> BaseTrigger | None:
    """None for a job that is `off`. Times are UTC, and days are as cron has them, where APScheduler's differ."""
    schedule = schedule_of(settings, job)
    if schedule.strip().lower() == "off":
        return None
    try:
        minute, hour, day, month, weekday = schedule.lower().split()
        # With both kinds of day given, cron runs on either.
        days = [(day, "*"), ("*", _named(weekday))] if "*" not in (day[0], weekday[0]) else [(day, _named(weekday))]
        triggers = [
            CronTrigger(minute=minute, hour=hour, day=d, month=month, day_of_week=w, timezone=UTC) for d, w in days
        ]
    except (ValueError, IndexError) as error:
        raise InvalidInputError(
            f"Setting {job}_cron is five cron fields, such as '0 2 * * *', or 'off': {error}."
        ) from None
    return OrTrigger(triggers)


def _named(weekdays: str) -> str:
    """cron counts from Sunday, and APScheduler from Monday."""
    days: list[str] = []
    for item in re.sub("|".join(_DAYS), lambda name: str(_DAYS.index(name[0])), weekdays).split(","):
        span, _, step = item.replace("*", "0-6").partition("/")
        first, _, last = span.partition("-")
        days += [_DAYS[day] for day in range(int(first), (int(last or first) or 7 * bool(last)) + 1, int(step or 1))]
    return ",".join(days)
