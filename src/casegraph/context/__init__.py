"""One call that gives an agent its context, from all three memories."""
