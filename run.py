#!/usr/bin/env python3
"""Sets casegraph up in .venv, then runs it. Needs only Python 3.11 to 3.14.

python3 run.py demo [--console]      run the demo, in the terminal or in a browser
python3 run.py test [pytest args]    run the tests
python3 run.py setup                 only install, with the development tools
"""

import hashlib
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

OLDEST_PYTHON = (3, 11)
# onnxruntime, which runs the embedding model, has no build for a later one.
NEWEST_PYTHON = (3, 14)
ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
SUFFIX = ".exe" if os.name == "nt" else ""
PYTHON = SCRIPTS / f"python{SUFFIX}"
STAMP = VENV / "casegraph-installed"


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def create_venv() -> None:
    # pip arrives last, so a folder without it was left by an attempt that did not finish.
    if PYTHON.exists() and (SCRIPTS / f"pip{SUFFIX}").exists():
        return
    if not (find_spec("venv") and find_spec("ensurepip")):
        package = f"python3.{sys.version_info.minor}-venv"
        sys.exit(
            "This Python lacks the venv or ensurepip module. "
            f"On Debian or Ubuntu run: sudo apt install {package}"
        )
    say(f"Creating {VENV}")
    STAMP.unlink(missing_ok=True)
    if subprocess.call([sys.executable, "-m", "venv", str(VENV)]):
        sys.exit(f"{VENV} could not be created: see the error above.")


def install(target: str) -> None:
    """In editable mode, so only a change to pyproject.toml, or a move, needs another install."""
    create_venv()
    digest = hashlib.sha256(os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if STAMP.exists() and STAMP.read_text() in {f"{digest} {target}", f"{digest} .[dev]"}:
        return
    say("Installing casegraph and its dependencies. The first time takes a minute or two.")
    STAMP.unlink(missing_ok=True)
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*pip, "--editable", target], cwd=ROOT, stdout=sys.stderr):
        sys.exit("The install failed: see pip's error above, then run this command again.")
    STAMP.write_text(f"{digest} {target}")


def main(command: str = "", *arguments: str) -> int:
    if not OLDEST_PYTHON <= sys.version_info[:2] <= NEWEST_PYTHON:
        sys.exit(
            f"casegraph needs Python 3.11 to 3.14, and this is {sys.version.split()[0]}. "
            "Run this with one of those, such as: python3.14 run.py demo"
        )
    if command not in {"demo", "test", "setup"}:
        say(__doc__)
        return 0 if command in {"-h", "--help"} else 2
    if command == "demo":
        install(".[serve]" if "--console" in arguments else ".")
        return subprocess.call([str(SCRIPTS / f"casegraph{SUFFIX}"), "demo", *arguments])
    install(".[dev]")
    if command == "test":
        return subprocess.call([str(PYTHON), "-m", "pytest", *arguments], cwd=ROOT)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
