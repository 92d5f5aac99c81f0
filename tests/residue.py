"""A byte scan of everything that a memory stores, which knows nothing of how it is stored."""

from pathlib import Path

import pyarrow.parquet

MARKER = "zyzzyva"


def traces(place, marker=MARKER):
    """The files, folders, tables and nodes in whose name or content the marker can be read."""
    found = [
        path.name
        for path in place.settings["home"].rglob("*")
        if marker in path.name or (path.is_file() and marker.encode() in _decoded(path))
    ]
    if place.store in ("postgresql", "oracle"):
        found += _in_sql(place, marker)
    elif "graph_url" in place.settings:
        nodes = place.cypher("MATCH (n {tenant: $t}) RETURN labels(n), properties(n)")
        edges = place.cypher("MATCH ({tenant: $t})-[r]->() RETURN type(r), properties(r)")
        found += [kind for kind, properties in nodes + edges if marker in repr(properties)]
    return found


def _in_sql(place, marker):
    """Tests share a database, so only this tenant's rows are read, and any that have no episode."""
    from sqlalchemy import select

    from casegraph.stores.sql_tables import episodes, key_of, metadata

    tenant_key = key_of(place.settings["tenant"], "head")
    of_others = select(episodes.c.episode_key).where(episodes.c.tenant_key != tenant_key)
    found = []
    for table in metadata.tables.values():
        if "tenant_key" in table.c:
            query = select(table).where(table.c.tenant_key == tenant_key)
        else:
            query = select(table).where(table.c.episode_key.not_in(of_others))
        found += [table.name for row in place.sql(query) if marker in repr(tuple(row))]
    return found


def _decoded(file: Path) -> bytes:
    content = file.read_bytes()
    if file.suffix == ".parquet":
        table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content)).read()
        return repr(table.to_pylist()).encode()
    return content
