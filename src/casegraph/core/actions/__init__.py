"""When two wordings are one action, by their words alone."""
