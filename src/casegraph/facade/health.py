"""Tries each part of a memory."""

from collections.abc import Callable, Mapping

from casegraph.core.validation import Model
from casegraph.errors import CasegraphError


class Check(Model):
    part: str
    ok: bool
    detail: str


def run_checks(probes: Mapping[str, Callable[[], str]]) -> list[Check]:
    """A probe describes its part, or raises the error that a user of that part would get."""
    checks = []
    for part, probe in probes.items():
        try:
            checks.append(Check(part=part, ok=True, detail=probe()))
        except CasegraphError as error:
            checks.append(Check(part=part, ok=False, detail=str(error)))
    return checks
