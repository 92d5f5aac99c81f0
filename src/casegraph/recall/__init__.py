"""Finding precedents: embedders, the search index, filters and similarity."""
