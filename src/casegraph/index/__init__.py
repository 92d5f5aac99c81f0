"""A process's searchable copy of a tenant."""
