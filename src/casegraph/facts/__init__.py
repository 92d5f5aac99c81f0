"""Semantic memory: what is known, as opposed to what happened."""
