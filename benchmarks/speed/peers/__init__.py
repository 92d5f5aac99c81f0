"""The systems that casegraph is timed against, all on the same cases, vectors and filters."""
