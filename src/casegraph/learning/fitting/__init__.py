"""Fits a scene's model, starting at `scene.py`. Only a fit imports it, as SciPy is slow to load."""
