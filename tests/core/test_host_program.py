"""casegraph is a guest in another program, and on systems other than Linux."""

import os
import subprocess
import sys
from pathlib import Path

from casegraph.cold_storage.folder import LocalFolder
from casegraph.core.environment import temporary_environment

EMBED = """
import os
before = dict(os.environ)
from casegraph import Memory
with Memory() as memory:
    memory.import_cases([{"text": "Pump pressure low", "cause": "seal"}], cold=True)
    memory.diagnose("Pump pressure low")
from huggingface_hub import constants
changed = dict(before.items() ^ os.environ.items())
# Importing scikit-learn sets defaults for OpenMP, as it does in any program.
print(constants.HF_HUB_DISABLE_TELEMETRY, [name for name in changed if not name.startswith("KMP_")])
"""


def test_telemetry_is_off_and_the_environment_is_as_it_was():
    own = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    output = subprocess.check_output([sys.executable, "-c", EMBED], env=own, text=True)
    assert output.strip() == "True []"


def test_a_value_of_the_host_program_is_put_back(monkeypatch):
    monkeypatch.setenv("SOME_SWITCH", "theirs")
    with temporary_environment(SOME_SWITCH="ours"):
        assert os.environ["SOME_SWITCH"] == "ours"
    assert os.environ["SOME_SWITCH"] == "theirs"


def test_a_cold_file_is_deleted_once_its_reader_lets_go_as_windows_demands(tmp_path, monkeypatch):
    folder = LocalFolder(tmp_path / "cold")
    folder.put("a/file.parquet", b"rows")
    reader, unlink = folder.open("a/file.parquet"), Path.unlink

    def unlink_unless_open(path, **options):
        if not reader.closed:
            reader.close()
            raise PermissionError("The file is being used by another process")
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", unlink_unless_open)
    folder.delete("a/file.parquet")
    assert folder.list("a") == []
