"""Checksummed files of arrays, which may be deleted at any time."""
