"""Erasure, retention and verification, over every holder of a tenant's data."""
