"""Fits a scene's model. It is imported only when a model is missing, as scikit-learn is slow to load."""
