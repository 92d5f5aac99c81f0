"""What the graph model needs of the named entries that a store keeps beside its episodes."""

from typing import Protocol


class HasBody(Protocol):
    @property
    def body(self) -> str: ...
