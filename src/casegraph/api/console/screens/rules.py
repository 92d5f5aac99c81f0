"""Editing, testing and rolling out reflection rules."""

from casegraph.api.console.routing import Screen

screen = Screen("Rules", "/rules")
