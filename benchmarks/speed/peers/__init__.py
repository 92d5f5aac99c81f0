"""The systems that casegraph is timed against. Each is given the same vectors, texts, conditions and filters."""
