"""What the facts need of the access log, which lies above them."""

from collections.abc import Iterable
from typing import Literal, Protocol

Used = tuple[Literal["episode", "fact"], str, float]
"""A memory that an answer used: its kind, id and score."""


class UsageLog(Protocol):
    def record(self, operation: str, question: object, used: Iterable[Used], began: float) -> str:
        """Log an answer, and return its query id. `began` is from `time.perf_counter`."""

    def flush(self) -> None:
        """Write all that has been recorded."""
