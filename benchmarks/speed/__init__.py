"""The speed benchmarks. A measurement is a generator of named figures, which runs in a process of its own."""
