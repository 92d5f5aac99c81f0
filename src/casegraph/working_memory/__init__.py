"""Working memory: one task's state. It lives in a store, so any process can carry a task on."""
