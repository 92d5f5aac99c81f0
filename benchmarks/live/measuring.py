"""What every part shares: a row of the table, and a process of its own."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class Finding(NamedTuple):
    work: str
    figure: float
    most: float
    """The target."""
    details: str

    @property
    def is_met(self) -> bool:
        return self.figure <= self.most


def in_new_process(function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()
