"""One run of the model over what is new. It ends when time is up or the model keeps failing."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

from casegraph.core.validation import Model
from casegraph.errors import ConflictError, InvalidInputError, NotFoundError
from casegraph.llm.guard import LlmDownError, LlmError, LlmGuard
from casegraph.llm.ledger import MOST_TRIES, Asked, Ledger, Source
from casegraph.llm.questions import Item, Question
from casegraph.recording.importer import Progress

_FAILURES_IN_A_ROW = 4
"""They open the breaker, which ends the run. The next run is its probe. Chosen by judgement."""


class LlmReport(Model):
    asked: int
    """Calls of the model."""
    kept: int
    dropped: int
    """Items that did not pass the guard."""
    failed: int
    """Sources without a usable reply."""
    given_up: int
    """Sources that failed too often or gave only dropped items, in this run or earlier."""
    finished: bool
    problem: str | None
    """The last failure. It quotes nothing from the memory."""

    def __str__(self) -> str:
        counts = (
            f"{self.asked:,} asked, {self.kept:,} kept for review, {self.dropped:,} dropped, "
            f"{self.failed:,} failed, {self.given_up:,} given up"
        )
        rest = "" if self.finished else "; the rest waits for the next run"
        return f"{counts}{rest}. {self.problem or ''}".rstrip()


class RunEndedError(Exception):
    """Nothing more is asked in this run."""


class Reading:
    def __init__(self, guard: LlmGuard, ledger: Ledger, seconds: float, progress: Progress) -> None:
        self.room = guard.room
        self._guard = guard
        self._ledger = ledger
        self._asked = ledger.read()
        self._deadline = time.monotonic() + seconds
        self._progress = progress
        self._counts: Counter[str] = Counter()
        self._failures_in_a_row = 0
        self._problem: str | None = None

    def is_due(self, source: Source) -> bool:
        asked = self._state(source)
        return not asked.answered and not asked.given_up

    def attend(self, source: Source, work: Callable[[], object]) -> bool:
        """Do the work, which asks and stores, if it is due. False if a later run must try again."""
        if self.is_due(source):
            self._progress("Asking the model", self._counts["asked"], None)
            if time.monotonic() > self._deadline:
                raise RunEndedError
            with self._noting(source):
                work()
        return not self.is_due(source)

    def ask(self, question: Question[Item], passages: Sequence[str]) -> list[Item]:
        self._counts["asked"] += 1
        verdict = self._guard.ask(question, passages)
        self._counts.update(kept=len(verdict.kept), dropped=verdict.dropped)
        return verdict.kept

    def forget_all_but(self, uses: Collection[str], keys: Collection[int]) -> None:
        """Drop the ledger's notes on the sources of these uses that have gone."""
        sources = (asked.source for asked in self._asked.values())
        gone = [each.note_key for each in sources if each.use in uses and each.key not in keys]
        self._ledger.drop(gone)
        for key in gone:
            del self._asked[key]

    def report(self, *, finished: bool) -> LlmReport:
        return LlmReport(
            asked=self._counts["asked"],
            kept=self._counts["kept"],
            dropped=self._counts["dropped"],
            failed=self._counts["failed"],
            given_up=sum(asked.given_up for asked in self._asked.values()),
            finished=finished,
            problem=self._problem,
        )

    @contextmanager
    def _noting(self, source: Source) -> Iterator[None]:
        before = self._counts.copy()
        try:
            yield
        except NotFoundError:
            # It was erased while the model read it.
            self._asked[source.note_key] = Asked(source=source, answered=True)
        except LlmDownError as error:
            # That is no fault of the source, which keeps its tries.
            self._count_failure(str(error))
            raise RunEndedError from error
        except LlmError as error:
            self._fail(source, str(error))
        except (InvalidInputError, ConflictError) as error:
            self._fail(source, f"An answer could not be stored: {type(error).__name__}.")
        else:
            self._failures_in_a_row = 0
            gained = self._counts - before
            if gained["dropped"] and not gained["kept"]:
                # This model would say the same again. `retry` lets a better one have the source.
                self._note(Asked(source=source, failures=MOST_TRIES))
            else:
                self._note(Asked(source=source, answered=True))

    def _fail(self, source: Source, problem: str) -> None:
        self._note(Asked(source=source, failures=self._state(source).failures + 1))
        self._count_failure(problem)
        if self._failures_in_a_row >= _FAILURES_IN_A_ROW:
            raise RunEndedError

    def _count_failure(self, problem: str) -> None:
        self._counts["failed"] += 1
        self._failures_in_a_row += 1
        self._problem = problem

    def _state(self, source: Source) -> Asked:
        asked = self._asked.get(source.note_key)
        return asked if asked and asked.source.version == source.version else Asked(source=source)

    def _note(self, asked: Asked) -> None:
        self._ledger.write(asked)
        self._asked[asked.source.note_key] = asked
