"""Embedders, and the one vector space of a tenant."""
