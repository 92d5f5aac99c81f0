"""Finding what people should decide about: leaks, and causes that are one."""
