"""Everything that writes: single steps, imports and re-embedding."""
