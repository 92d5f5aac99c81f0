"""The models of an investigation, and the stores that keep them."""
