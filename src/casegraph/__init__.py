"""The memory of a root-cause diagnosis agent."""
