"""A byte scan of everything that a memory stores. Of the formats, it knows only what compresses."""

import json
import re
from pathlib import Path

import numpy as np
import pyarrow.parquet

from casegraph.core.cache_files.array_layout import classes_within, value_of
from casegraph.index.records import CompressedRecords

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
    return content + b"".join(compressed_records(content))


def compressed_records(content):
    """Those of each large segment in a cache file, found by their place in its layout."""
    classes, data = classes_within(CompressedRecords), np.frombuffer(content, np.uint8)
    for found in re.finditer(rb'{"class": "CompressedRecords"', content):
        layout, _end = json.JSONDecoder().raw_decode(content[found.start() :].decode("latin-1"))
        records = value_of(layout, classes, data)
        yield from map(records.at, range(len(records.starts) - 1))
