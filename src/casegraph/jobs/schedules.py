"""Cron schedules, as APScheduler triggers."""

from datetime import UTC

from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.cron import CronTrigger

from casegraph.errors import InvalidInputError
from casegraph.jobs.cron import WEEKDAY_NAMES, Cron, read_cron
from casegraph.settings import Settings


def schedule_of(settings: Settings, job: str) -> str:
    return str(getattr(settings, f"{job}_cron"))


def trigger_of(settings: Settings, job: str) -> BaseTrigger | None:
    """None for a job that is `off`. Times are UTC."""
    schedule = schedule_of(settings, job)
    if schedule.strip().lower() == "off":
        return None
    try:
        return _trigger(read_cron(schedule))
    except ValueError as error:
        raise InvalidInputError(
            f"Setting {job}_cron is five cron fields, such as '0 2 * * *', or 'off': {error}."
        ) from None


def _trigger(cron: Cron) -> BaseTrigger:
    """APScheduler reads steps, ranges and weekdays in its own way, so it gets only plain lists."""

    def on(days: str, weekdays: str) -> BaseTrigger:
        return CronTrigger(
            minute=_listed(cron.minutes),
            hour=_listed(cron.hours),
            day=days,
            month=_listed(cron.months),
            day_of_week=weekdays,
            timezone=UTC,
        )

    days = _listed(cron.days)
    weekdays = ",".join(WEEKDAY_NAMES[number] for number in sorted(cron.weekdays))
    if not cron.either_day:
        return on(days, weekdays)
    if not cron.has_a_date:
        return on("*", weekdays)
    return OrTrigger([on(days, "*"), on("*", weekdays)])


def _listed(numbers: set[int]) -> str:
    return ",".join(str(number) for number in sorted(numbers))
