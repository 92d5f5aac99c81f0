"""The procedure of docs/backup.md."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from shop_telemetry import ALERT, logs, series, stored_windows
from support import investigate

READER = """
import json, sys
from casegraph import Memory
memory = Memory()
for _ in sys.stdin:
    scores = [(each.id, each.score) for each in memory.recall("leak", k=50)]
    print(json.dumps([list(memory.export()), scores]), flush=True)
"""


def cases(*ids):
    return [{"id": id, "text": f"leak {id}", "time": "2020-01-05", "cause": "seal"} for id in ids]


def copy_database(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


def back_up_hot(place, folder):
    """Returns the function that restores it."""
    if "graph_url" not in place.settings:
        copy_database(place.settings["home"] / "episodes.db", folder / "episodes.db")
        return lambda: copy_database(folder / "episodes.db", place.settings["home"] / "episodes.db")
    nodes = place.cypher("MATCH (n {tenant: $t}) RETURN elementId(n), labels(n), properties(n)")
    edges = place.cypher(
        "MATCH (a {tenant: $t})-[r]->(b) RETURN elementId(a), type(r), properties(r), elementId(b)"
    )

    def restore():
        at = {node[0]: n for n, node in enumerate(nodes)}
        parts = [f"(n{n}:{':'.join(labels)} $n{n})" for n, (_, labels, _) in enumerate(nodes)]
        parts += [
            f"(n{at[a]})-[:{kind} $r{n}]->(n{at[b]})" for n, (a, kind, _, b) in enumerate(edges)
        ]
        values = {
            f"{name}{n}": row[2]
            for name, rows in (("n", nodes), ("r", edges))
            for n, row in enumerate(rows)
        }
        place.cypher("MATCH (n {tenant: $t}) DETACH DELETE n")
        place.cypher("CREATE " + ", ".join(parts), **values)

    return restore


@pytest.mark.parametrize(
    "later_imports", [0, 12], ids=["at once", "once the store has passed the reader"]
)
def test_a_restore_is_seen_through_stale_caches_and_by_a_running_reader(
    place, tmp_path, later_imports
):
    memory = place.open(embedder="none", sweep_hours=1)
    cold = memory.settings.home / "cold"
    with place.spawn(READER) as reader:

        def read():
            print(file=reader.stdin, flush=True)
            return json.loads(reader.stdout.readline())

        investigate(memory)
        memory.import_cases(cases("a", "b", "c"), cold=True)
        memory.import_cases(cases("d"), cold=True)
        before = read()

        restore_hot = back_up_hot(place, tmp_path)
        assert (memory.tiers.compact(), memory.tiers.sweep().deleted) == (2, 0)
        shutil.copytree(cold, tmp_path / "backup")
        copied = {path.name for path in (tmp_path / "backup").rglob("*.parquet")}

        memory.episode("b").propose("lost with the restore")
        memory.import_cases(cases("lost"), cold=True)
        memory.erase(episode="a")
        assert [line["id"] for line in read()[0]] == ["b", "c", "d", "inc-1", "lost"]

        shutil.rmtree(cold)
        shutil.copytree(tmp_path / "backup", cold)
        restore_hot()
        writer, later = place.open(embedder="none"), [f"later-{n:02}" for n in range(later_imports)]
        for id in later:
            writer.import_cases(cases(id), cold=True)
        exported, recalled = read()
        assert exported[:5] == before[0] == list(memory.export())[:5]
        assert [line["id"] for line in exported[5:]] == later
        assert recalled == [[each.id, each.score] for each in writer.recall("leak", k=50)]
        assert later or recalled == before[1]

        (unknown,) = memory.tiers.sweep().unknown
        assert Path(unknown).name in copied
        assert Path(unknown).name in " ".join(memory.verify().notes)
        Path(unknown).unlink()
        receipt = memory.erase(episode="a")
        assert (receipt.episodes, receipt.unknown_files) == (1, 0)
        assert [line["id"] for line in read()[0]] == ["b", "c", "d", "inc-1", *later]
        assert memory.verify().problems == ()


def test_a_restore_brings_back_raw_telemetry_and_the_sweep_takes_what_is_newer(place, tmp_path):
    memory = place.open(embedder="none", sweep_hours=0)
    cold = memory.settings.home / "cold"
    episode = memory.start(id="inc", time=ALERT, series=series())
    before = list(memory.export())
    restore_hot = back_up_hot(place, tmp_path)
    episode.attach(logs=logs())
    shutil.copytree(cold, tmp_path / "backup")

    memory.erase(all=True)
    shutil.rmtree(cold)
    shutil.copytree(tmp_path / "backup", cold)
    restore_hot()
    assert list(memory.export()) == before
    assert (memory.verify().problems, len(memory.verify().notes)) == ((), 1)
    assert memory.tiers.sweep().deleted == len(stored_windows(place)) == 1
    assert memory.window("inc").series is not None
