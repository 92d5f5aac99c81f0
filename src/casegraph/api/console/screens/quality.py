"""How the first diagnoses turned out."""

from casegraph.api.console.routing import Screen

screen = Screen("Quality", "/quality")
