"""From a file to a header and typed cells. Nothing here knows what a case is."""
