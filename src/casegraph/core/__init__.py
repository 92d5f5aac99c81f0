"""Values, validation, secrets, stored keys, cache files, deadlines and breakers."""
