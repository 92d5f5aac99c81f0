"""Moves a whole tenant to other stores, by making them hold exactly what the source holds."""
