"""Connections to SQL databases, and their migrations. Facts, episodes and tasks share them."""
