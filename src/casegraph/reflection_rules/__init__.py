"""Deterministic rules that turn outcomes and resolutions into reflections."""
