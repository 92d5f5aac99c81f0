"""The scan of a large scene, compiled by Numba. A small scene never imports this, so it never waits for that."""
