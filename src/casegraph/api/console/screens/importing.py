"""Importing a file or postmortems."""

from casegraph.api.console.routing import Screen

screen = Screen("Import", "/import")
