"""The interfaces over `Memory`."""
