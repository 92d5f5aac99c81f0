"""The soak: seeded faults in real stores, judged by a simple model."""
