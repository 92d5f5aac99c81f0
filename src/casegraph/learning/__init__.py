"""What a scene learns from its confirmed episodes."""
