"""Runs the rules for a write, so that its reflections and counts are committed with it."""

from collections.abc import Callable
from datetime import datetime

from casegraph.graph_model.curation import CURATION_KEY
from casegraph.graph_model.models import Episode, Reflection
from casegraph.recording.draft import Draft
from casegraph.reflection_rules.backtest import FailedPrecedents
from casegraph.reflection_rules.engine import (
    NotUnderLockError,
    Runnable,
    Verdict,
    report_faults,
    run_all,
)
from casegraph.reflection_rules.rule_set import (
    COUNTS_KEY,
    RULES_KEY,
    counted,
    parse_rules,
    rules_body,
    runnable_rules,
)
from casegraph.reflection_rules.variables import (
    Event,
    Variables,
    outcome_variables,
    resolve_variables,
)

ENTRIES = (RULES_KEY, COUNTS_KEY, CURATION_KEY)


class Reflecting:
    """One write's reflection.

    Rule files run under the tenant's lock, as they are quick and see the episode exactly as it is committed. Python
    rules and the search for precedents could block, so they raise `NotUnderLockError`; the writer then calls
    `catch_up` with the lock released, and tries again.
    """

    def __init__(
        self, functions: list[Runnable], failed_precedents: FailedPrecedents, scrub_secrets: bool
    ) -> None:
        self._functions = functions
        self._search = failed_precedents
        self._scrub = scrub_secrets
        self._locked = True
        self._precedents: int | Exception | None = None
        self._by_functions: list[Verdict] | None = None
        self._verdicts: list[Verdict] = []
        self._latest: tuple[str, Event, Callable[[], Variables]] | None = None
        runnable_rules("{}")

    def on_outcome(self, draft: Draft, episode: Episode, position: int) -> tuple[Reflection, ...]:
        """For the latest outcome of the decision at `position`."""
        outcome = episode.decisions[position].outcomes[-1]

        def facts() -> Variables:
            return outcome_variables(
                episode,
                position,
                outcome,
                lambda: self._failed_precedents(episode, position, outcome.time),
            )

        return self._reflect(draft, "outcome", facts)

    def on_resolve(self, draft: Draft, episode: Episode) -> tuple[Reflection, ...]:
        return self._reflect(draft, "resolve", lambda: resolve_variables(episode, draft.curation))

    def catch_up(self) -> None:
        if self._latest:
            body, event, facts = self._latest
            self._locked = False
            run_all(runnable_rules(body), event, facts())
            self._by_functions = run_all(self._unclaimed(body), event, facts(), self._scrub)
            self._locked = True

    def finish(self) -> None:
        report_faults(self._verdicts)

    def _reflect(
        self, draft: Draft, event: Event, facts: Callable[[], Variables]
    ) -> tuple[Reflection, ...]:
        body, seen = rules_body(draft.snapshot.entries), facts()
        self._latest = body, event, facts
        if self._by_functions is None and any(
            each.applies(event, seen["scene"]) for each in self._unclaimed(body)
        ):
            raise NotUnderLockError
        self._verdicts = run_all(runnable_rules(body), event, seen, self._scrub) + (
            self._by_functions or []
        )
        if self._verdicts:
            draft.set(COUNTS_KEY, counted(draft.snapshot.entries, self._verdicts))
        return tuple(
            each.reflection
            for each in self._verdicts
            if each.reflection and each.rule.state == "active"
        )

    def _unclaimed(self, body: str) -> list[Runnable]:
        """An applied rule takes the place of a function with its id, which is how one is retired everywhere."""
        return [
            each for each in self._functions if each.rule.id not in parse_rules(body).in_force()
        ]

    def _failed_precedents(self, episode: Episode, position: int, until: datetime) -> int:
        if self._precedents is None:
            if self._locked:
                raise NotUnderLockError
            try:
                self._precedents = self._search(episode, position, until)
            except Exception as error:
                self._precedents = error
        if isinstance(self._precedents, Exception):
            raise self._precedents
        return self._precedents
