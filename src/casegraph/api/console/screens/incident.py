"""One incident: its diagnosis and trajectory, and recording what is tried."""

from casegraph.api.console.routing import Screen

screen = Screen("Inbox")
