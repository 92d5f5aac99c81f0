"""One module for each kind of history that `histories.py` measures."""
