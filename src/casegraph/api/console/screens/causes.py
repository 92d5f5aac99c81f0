"""Each cause's trend and fixes; merging and splitting."""

from casegraph.api.console.routing import Screen

screen = Screen("Causes", "/causes")
