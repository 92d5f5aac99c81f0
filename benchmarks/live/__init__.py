"""The parts of `waiting.py`. Each is a generator of the rows of its table."""
