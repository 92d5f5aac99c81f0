"""A write that fails gives a clear error, and holds nothing up afterwards."""

import errno
import io
import tempfile
from pathlib import Path

import pytest
from faults import At, case, hooked
from support import word_vectors

from casegraph.embedding.embedders import DEFAULT_MODEL
from casegraph.errors import OutcomeUnknownError, StoreError
from casegraph.learning import fitter
from casegraph.learning.shared_models import SharedModels, models_folder

FULL_DEVICE = Path("/dev/full")
TAUGHT = [case(f"c{n}", f"leak {n}", scene="plant", cause=f"seal {n % 2}") for n in range(4)]


@pytest.mark.skipif(not FULL_DEVICE.exists(), reason="Only Linux has a device that is always full.")
def test_an_import_names_a_full_temporary_folder_and_writes_nothing(embedded, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "TemporaryFile", lambda **_: FULL_DEVICE.open("r+b"))
        with pytest.raises(StoreError, match=r"No space left.*TMPDIR"):
            embedded.import_cases(TAUGHT)
    assert embedded.import_cases(TAUGHT).added == len(TAUGHT)


@pytest.mark.parametrize("embedder", [word_vectors, DEFAULT_MODEL], ids=["function", "built-in"])
def test_a_process_does_not_wait_for_the_lease_that_its_own_failed_fit_left(
    new_place, embedder, monkeypatch
):
    """Beside the built-in model, a question fits on another thread than `refit` does."""

    def lose_the_reply(step):
        raise OutcomeUnknownError(step)

    memory = new_place().open(embedder=embedder)
    memory.import_cases(TAUGHT)
    with (
        hooked(memory, At(0, lose_the_reply, "after transact")),
        pytest.raises(OutcomeUnknownError),
    ):
        memory.refit("plant")
    monkeypatch.setattr(fitter, "_POLL_SECONDS", None)  # Any wait for the lease is an error.
    assert memory.diagnose("leak 1", scene="plant").causes


def test_a_model_whose_cache_file_cannot_be_read_still_answers(new_place, tmp_path, monkeypatch):
    memory = new_place(cold_url=str(tmp_path / "cold")).open()
    memory.import_cases(TAUGHT)
    real_open = io.open

    def open_unless_a_model(path, mode="r", *arguments, **options):
        if mode == "rb" and str(path).startswith(str(memory.settings.cache / "models")):
            raise OSError(errno.EIO, "Input/output error")
        return real_open(path, mode, *arguments, **options)

    monkeypatch.setattr(io, "open", open_unless_a_model)
    assert memory.diagnose("leak 1", scene="plant").causes


@pytest.mark.parametrize("unfinished", ["model-episodes.partial", "model.partial"])
def test_a_model_that_was_half_published_is_no_residue(new_place, tmp_path, unfinished):
    memory = new_place(cold_url=str(tmp_path / "cold")).open()
    memory.import_cases(TAUGHT)
    memory.erase(episode="c0")
    parts = memory.parts
    folder = tmp_path / "cold" / models_folder(memory.tenant)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / unfinished).write_bytes(b"cut sho")
    SharedModels(parts.connections.folder, memory.tenant, parts.cold).delete("model")
    assert memory.verify().problems == ()
