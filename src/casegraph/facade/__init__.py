"""The parts of `Memory` that users call."""
