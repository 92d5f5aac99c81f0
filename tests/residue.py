"""A byte scan of everything that a memory stores, which knows nothing of how it is stored."""

from pathlib import Path

import pyarrow.parquet

MARKER = "zyzzyva"


def traces(place, marker=MARKER):
    """The files, folders and Neo4j nodes in whose name or content the marker can be read."""
    found = [
        path.name
        for path in place.settings["home"].rglob("*")
        if marker in path.name or (path.is_file() and marker.encode() in _decoded(path))
    ]
    if "graph_url" in place.settings:
        nodes = place.cypher("MATCH (n {tenant: $t}) RETURN labels(n), properties(n)")
        edges = place.cypher("MATCH ({tenant: $t})-[r]->() RETURN type(r), properties(r)")
        found += [kind for kind, properties in nodes + edges if marker in repr(properties)]
    return found


def _decoded(file: Path) -> bytes:
    content = file.read_bytes()
    if file.suffix == ".parquet":
        table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content)).read()
        return repr(table.to_pylist()).encode()
    return content
