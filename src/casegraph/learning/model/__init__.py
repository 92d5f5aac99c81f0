"""A learned scene, as plain arrays. Using one needs NumPy alone."""
