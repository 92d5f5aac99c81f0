"""Ranks the components in which a fault may lie."""

from casegraph.telemetry.suspects.ranking import rank as rank
