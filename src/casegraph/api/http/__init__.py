"""`casegraph serve`: the whole of `Memory` over HTTP, with MCP beside it."""
