"""Reads postmortems in Markdown, plain text and HTML, with no language model."""
