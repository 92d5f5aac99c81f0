"""Cache files: damage changes no answer, they hold no handles, and Windows' rules are kept."""

import os
import random
from dataclasses import dataclass, make_dataclass
from pathlib import Path

import numpy as np
import psutil
import pytest
from residue import MARKER, traces

from casegraph.core.cache_files import array_files, file_bytes
from casegraph.core.cache_files.array_files import Format, Origin
from casegraph.learning import model_files as learned


@pytest.fixture(params=["small", "large"])
def _any_size(request, monkeypatch):
    """With every file counted as large, each is mapped, and checked only once."""
    if request.param == "large":
        monkeypatch.setattr(file_bytes, "LARGE_FILE", 0)


@pytest.fixture
def _windows(monkeypatch):
    """No file that this process has open or mapped can be renamed, replaced or deleted."""

    def refusing(call):
        def guarded(*paths, **options):
            process = psutil.Process()
            in_use = {each.path for each in [*process.open_files(), *process.memory_maps()]}
            if in_use & {str(Path(path).absolute()) for path in paths}:
                raise PermissionError(13, "The file is being used by another process", paths[0])
            return call(*paths, **options)

        return guarded

    for name in ("rename", "replace", "remove", "unlink"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))


def cases(count, **fields):
    return [
        {"id": str(n), "text": f"leak {n % 5}", "conditions": {"load": n}, "cause": f"c{n % 3}"}
        | fields
        for n in range(count)
    ]


def answers(memory):
    recalled = memory.recall("leak 2", conditions={"load": 7})
    return list(recalled), memory.diagnose("leak 1", conditions={"load": 3}), memory.get("4")


def cache_files(memory):
    return sorted(
        path for path in memory.settings.cache.rglob("*") if path.is_file() and not path.suffix
    )


def zero_a_third(path):
    """In place, and with the time of modification put back."""
    before = path.stat()
    with path.open("r+b") as file:
        file.write(bytes(before.st_size // 3))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.usefixtures("_any_size")
@pytest.mark.parametrize("damage", [zero_a_third, cut_short])
def test_no_damage_to_a_cache_changes_an_answer_and_verify_finds_it(new_place, damage):
    place = new_place()
    running = place.open()
    running.import_cases(cases(12), cold=True)
    before = answers(running)

    for memory in (running, place.open()):
        for path in cache_files(running):
            damage(path)
        assert answers(memory) == before

    files = cache_files(running)
    assert {path.parts[len(running.settings.cache.parts)] for path in files} == {
        "bundles",
        "keys",
        "models",
    }
    for path in files:
        damage(path)
    assert len(running.verify().problems) == len(files)
    assert (answers(running), running.verify().problems) == (before, ())


@dataclass(frozen=True)
class Sample:
    numbers: np.ndarray
    words: dict[str, int]


def saved_sample(path):
    sample = Sample(np.arange(20), {"leak": 1})
    array_files.save(path, sample, Format(1, Sample), Origin([7, 8], ["file"]))
    return path


def test_a_change_to_any_byte_of_a_cache_file_is_found(tmp_path):
    path, draw = saved_sample(tmp_path / "sample"), random.Random(0)
    sound = path.read_bytes()
    for position in range(len(sound)):
        changed = bytearray(sound)
        changed[position] ^= draw.randrange(1, 256)
        path.write_bytes(changed)
        with pytest.raises(ValueError, match="sample"):
            array_files.check(path)


def test_a_cache_file_outlives_a_move_of_its_class_but_not_a_change_of_format(tmp_path):
    path = saved_sample(tmp_path / "sample")
    moved = make_dataclass("Sample", [("numbers", np.ndarray), ("words", dict)])
    assert array_files.load(path, Format(1, moved)).value.words == {"leak": 1}
    for format in (Format(2, Sample), Format(1, make_dataclass("Sample", [("numbers", int)]))):
        with pytest.raises(ValueError, match=r"format 1|has changed"):
            array_files.load(path, format)
    with pytest.raises(ValueError, match="damaged"):
        array_files.load(path.rename(tmp_path / "another"), Format(1, Sample))


@pytest.mark.usefixtures("_any_size")
def test_caches_hold_no_file_handles_and_only_so_many_models(new_place, monkeypatch):
    monkeypatch.setattr(learned, "MOST_MODEL_BYTES", 300_000)
    memory = new_place().open(embedder="none")
    scenes = [{"scene": f"s{n}", "text": "leak", "cause": "seal"} for n in range(12)]
    memory.import_cases(scenes, cold=True)
    first = list(memory.recall("leak", k=12))
    held = [each.path for each in psutil.Process().open_files()]
    assert [path for path in held if str(memory.settings.cache) in path] == []
    assert len(learned._recent._held) < len(first) == 12
    assert list(memory.recall("leak", k=12)) == first


@pytest.mark.usefixtures("_any_size", "_windows")
def test_caches_are_saved_and_erased_where_a_file_in_use_cannot_be_deleted(new_place):
    place = new_place()
    memory, reader = place.open(), place.open()
    memory.import_cases([*cases(6), {"id": "x", "text": MARKER, "cause": MARKER}], cold=True)
    assert answers(reader) == answers(memory)
    kinds = {path.relative_to(memory.settings.cache).parts[0] for path in cache_files(memory)}
    assert kinds == {"bundles", "keys", "models"}

    memory.erase(episode="x")
    assert (traces(place), answers(reader), memory.verify().problems) == ([], answers(memory), ())
