"""The `EpisodeStore` protocol, and its stores."""
