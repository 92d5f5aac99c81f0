"""Working memory: one task's state, with expiry. It lives in a store, so any process can carry a task on."""
