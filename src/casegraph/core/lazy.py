"""A property that is worked out at its first use, and then kept."""

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, overload

T = TypeVar("T")


class lazy_property(Generic[T]):
    """Python 3.11's `cached_property` has one lock for all instances, so one tenant would wait for
    another. This has none: two threads may both work the value out, so that must do no harm."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...

    @overload
    def __get__(self, instance: object, owner: type) -> T: ...

    def __get__(self, instance: object, owner: type) -> Self | T:
        if instance is None:
            return self
        kept: T = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return kept
