"""A list of results that also names its entry in the access log."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


class Answer(list[T]):
    def __init__(self, items: Iterable[T] = (), query_id: str = "") -> None:
        super().__init__(items)
        self.query_id = query_id
