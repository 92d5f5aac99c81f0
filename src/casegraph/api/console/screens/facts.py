"""Facts, their history and conflicts, and the review queue."""

from casegraph.api.console.routing import Screen

screen = Screen("Facts", "/facts")
