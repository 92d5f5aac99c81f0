"""From precedents to likely causes."""
