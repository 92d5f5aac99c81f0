"""What is wrong with a rule, and where."""

from typing import NamedTuple

from casegraph.errors import InvalidInputError


class Position(NamedTuple):
    """Both count from 1."""

    line: int
    column: int = 1


class Fault(NamedTuple):
    """One of a `BadRulesError`'s `faults`."""

    message: str
    file: str = ""
    position: Position | None = None

    @property
    def where(self) -> str:
        return f"{self.file}:{self.position.line}" if self.position else self.file

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


class TextError(InvalidInputError):
    """A fault in an expression or a suggestion, `offset` characters into it."""

    def __init__(self, message: str, offset: int = 0) -> None:
        super().__init__(message)
        self.offset = offset
