"""The speed benchmarks. A measurement generates named figures, in a process of its own."""
