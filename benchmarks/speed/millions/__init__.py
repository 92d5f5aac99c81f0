"""The run of millions: `benchmarks/millions.py`."""
