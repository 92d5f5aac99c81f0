"""Describing an incident, and searching history and facts."""

from casegraph.api.console.routing import Screen

screen = Screen("Ask", "/ask")
