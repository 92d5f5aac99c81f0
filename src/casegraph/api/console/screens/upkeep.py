"""Tiers, jobs, stores, tokens and erasure."""

from casegraph.api.console.routing import Screen

screen = Screen("Upkeep", "/upkeep")
