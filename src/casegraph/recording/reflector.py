"""Runs the rules for a write, so that its reflections and counts are committed with it."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import NamedTuple

from casegraph.graph_model.curation import CURATION_KEY
from casegraph.graph_model.models import Episode, Reflection
from casegraph.graph_model.renames import RENAMES_KEY, read_renames
from casegraph.recall.past_failures import PastFailures
from casegraph.recording.draft import Draft
from casegraph.reflection_rules.backtest import FailedPrecedents
from casegraph.reflection_rules.counts import COUNTS_KEY, counted
from casegraph.reflection_rules.engine import (
    NotUnderLockError,
    Runnable,
    Verdict,
    report_faults,
    run_all,
)
from casegraph.reflection_rules.rule_set import (
    NO_RULES,
    RULES_KEY,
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

ENTRIES = (RULES_KEY, COUNTS_KEY, CURATION_KEY, RENAMES_KEY)
"""What a write must read in order to reflect."""


class _Reflection(NamedTuple):
    rules_body: str
    event: Event
    make_variables: Callable[[], Variables]


class Reflecting:
    """One write's reflection.

    Rule files run under the tenant's lock, as they are quick and see the episode exactly as it is
    committed. Python rules and the search for precedents could block, so they raise
    `NotUnderLockError`. The writer then calls `catch_up` with the lock released, and tries again.
    """

    def __init__(
        self, functions: list[Runnable], failed_precedents: FailedPrecedents, scrub_secrets: bool
    ) -> None:
        self._functions = functions
        self._search = failed_precedents
        self._scrub = scrub_secrets
        self._locked = True
        self._precedents: PastFailures | Exception | None = None
        self._function_verdicts: list[Verdict] | None = None
        self._verdicts: list[Verdict] = []
        self._attempt: _Reflection | None = None
        # Loads the expression engine and compiles the built-in rules before the lock is taken.
        runnable_rules(NO_RULES)

    def on_outcome(self, draft: Draft, episode: Episode, position: int) -> tuple[Reflection, ...]:
        """For the latest outcome of the decision at `position`."""
        outcome = episode.decisions[position].outcomes[-1]
        precedents = partial(self._failed_precedents, episode, position, outcome.time)
        make_variables = partial(
            outcome_variables, episode, position, outcome, draft.curation, precedents
        )
        return self._reflect(draft, "outcome", make_variables)

    def on_resolve(self, draft: Draft, episode: Episode) -> tuple[Reflection, ...]:
        return self._reflect(draft, "resolve", partial(resolve_variables, episode, draft.curation))

    def catch_up(self) -> None:
        """Do what the last attempt could not do under the lock."""
        if self._attempt is None:
            return
        body, event, make_variables = self._attempt
        self._locked = False
        # Only so that the precedents are searched, if a rule file asks for them.
        run_all(runnable_rules(body), event, make_variables())
        functions = self._functions_in_force(body)
        self._function_verdicts = run_all(functions, event, make_variables(), self._scrub)
        self._locked = True

    def finish(self) -> None:
        report_faults(self._verdicts)

    def _reflect(
        self, draft: Draft, event: Event, make_plain: Callable[[], Variables]
    ) -> tuple[Reflection, ...]:
        def make_variables() -> Variables:
            return make_plain().following(read_renames(draft.snapshot.entries))

        body = rules_body(draft.snapshot.entries)
        variables = make_variables()
        self._attempt = _Reflection(body, event, make_variables)
        if self._function_verdicts is None:
            functions = self._functions_in_force(body)
            if any(each.applies(event, variables) for each in functions):
                raise NotUnderLockError
        self._verdicts = run_all(runnable_rules(body), event, variables, self._scrub)
        self._verdicts += self._function_verdicts or []
        if self._verdicts:
            draft.set(COUNTS_KEY, counted(draft.snapshot.entries, self._verdicts))
        active = [verdict for verdict in self._verdicts if verdict.rule.state == "active"]
        return tuple(verdict.reflection for verdict in active if verdict.reflection)

    def _functions_in_force(self, body: str) -> list[Runnable]:
        """An applied rule displaces the function with its id, and so can retire it everywhere."""
        rule_set = parse_rules(body)
        return [each for each in self._functions if each.rule.id not in rule_set.in_force()]

    def _failed_precedents(self, episode: Episode, position: int, until: datetime) -> PastFailures:
        """Searches once. A failure is kept too, or the write would be retried for ever."""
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
