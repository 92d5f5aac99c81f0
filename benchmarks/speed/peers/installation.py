"""The peers' own environment, so that their dependencies never meet casegraph's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

_REQUIREMENTS = Path(__file__).with_name("requirements.txt")


def install(folder: Path) -> str:
    """Returns its Python. Nothing is fetched if the same versions are already there."""
    python = str(folder / ("Scripts" if os.name == "nt" else "bin") / "python")
    done = folder / "installed.txt"
    if done.exists() and done.read_text() == _REQUIREMENTS.read_text():
        return python
    shutil.rmtree(folder, ignore_errors=True)
    uv = shutil.which("uv")
    if uv:
        make = [uv, "venv", "-q", "--python", sys.executable]
        pip = [uv, "pip", "install", "--python", python]
    else:
        make = [sys.executable, "-m", "venv"]
        pip = [python, "-m", "pip", "install"]
    # Like pip, uv then trusts the certificates that the system does.
    env = {"UV_SYSTEM_CERTS": "1", **os.environ}
    for command in ([*make, folder], [*pip, "-q", "-r", _REQUIREMENTS]):
        subprocess.run(command, env=env, stdout=sys.stderr, check=True)
    shutil.copy(_REQUIREMENTS, done)
    return python
