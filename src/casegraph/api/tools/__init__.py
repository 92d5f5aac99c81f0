"""The tools that language models call, defined once for MCP and every framework."""
