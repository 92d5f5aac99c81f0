"""Makes a screen's plain functions into routes."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeVar

from casegraph.api.console.visit import Answer
from casegraph.api.tokens import Role

View = TypeVar("View", bound=Callable[..., Answer])


class Route(NamedTuple):
    method: str
    path: str
    role: Role
    view: Callable[..., Answer]


class Screen:
    """A decorator. A view takes the visit, then its path's parameters by name."""

    def __init__(self, name: str, home: str | None = None) -> None:
        """`name` is its tab's. With no `home`, the tab belongs to another screen."""
        self.name = name
        self.home = home
        self.routes: list[Route] = []

    def __call__(
        self, method: Literal["GET", "POST"], path: str, role: Role
    ) -> Callable[[View], View]:
        def decorate(view: View) -> View:
            self.routes.append(Route(method, path, role, view))
            return view

        return decorate
