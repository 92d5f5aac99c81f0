"""Pure functions from series, logs and traces to signals and suspects; and their readers."""
