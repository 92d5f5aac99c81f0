"""Open incidents, each with its likely cause and next step."""

from casegraph.api.console.routing import Screen

screen = Screen("Inbox", "/")
