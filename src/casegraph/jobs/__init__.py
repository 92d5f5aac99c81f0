"""Scheduled upkeep of a memory."""
