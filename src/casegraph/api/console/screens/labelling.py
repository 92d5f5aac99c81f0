"""Confirming the open episodes that would teach most."""

from casegraph.api.console.routing import Screen

screen = Screen("Import")
