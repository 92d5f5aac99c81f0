"""Runs measurements in child processes, and saves each figure as it arrives."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from speed.job import Figures

HARNESS = Path(__file__).resolve().parents[1]
Results = dict[str, dict[str, Any]]

_NO_TELEMETRY = {
    "ANONYMIZED_TELEMETRY": "False",
    "MEM0_TELEMETRY": "False",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "OTEL_SDK_DISABLED": "true",
    "DO_NOT_TRACK": "1",
}


def environment(*paths: Path, settings: bool = False) -> dict[str, str]:
    """Without the user's settings unless asked, so that no benchmark writes to their stores."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if settings or not name.startswith("CASEGRAPH_")
    }
    return kept | _NO_TELEMETRY | {"PYTHONPATH": os.pathsep.join(map(str, [*paths, HARNESS]))}


def in_child(
    target: str,
    folder: Path,
    python: str = sys.executable,
    log: IO | None = None,
    settings: bool = False,
    **job: Any,
) -> Figures:
    """`target` is `module:function` within this package."""
    given = json.dumps({"target": target, "folder": str(folder), "spawned": time.time(), **job})
    with subprocess.Popen(
        [python, "-m", "speed.child"],
        cwd=None if settings else folder,
        env=environment(settings=settings),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        text=True,
    ) as child:
        child.stdin.write(given)
        child.stdin.close()
        try:
            yield from map(json.loads, child.stdout)
        except KeyboardInterrupt:
            # Otherwise it would carry on beside the run that resumes this one.
            child.kill()
            raise
    if child.returncode:
        raise ChildProcessError(f"exit status {child.returncode}")


class Runner:
    def __init__(
        self, folder: Path, file: Path, only: Sequence[str] = (), *, keep: bool = False
    ) -> None:
        self.folder = folder
        self._file = file
        self._only = only
        self.results: Results = json.loads(file.read_text()) if keep and file.exists() else {}
        self._begun: set[str] = set()

    def wants(self, name: str) -> bool:
        return not self._only or any(text.lower() in name.lower() for text in self._only)

    def run(self, name: str, target: str, **job: Any) -> bool:
        """Adds a measurement's figures to the system `name`'s, and says whether it finished."""
        if not self.wants(name):
            return False
        stem = re.sub(r"[^A-Za-z0-9]+", "-", f"{name} {target}")
        log = self.folder / "logs" / f"{stem}.log"
        log.parent.mkdir(exist_ok=True)
        try:
            with log.open("w") as file:
                for figure, value in in_child(target, self.folder, log=file, **job):
                    self.record(name, figure, value)
        except ChildProcessError as error:
            last = "".join(log.read_text(errors="replace").strip().splitlines()[-1:])
            self.record(name, "failed", f"{error}, see logs/{log.name}: {last[:300]}")
            return False
        return True

    def record(self, name: str, figure: str, value: Any) -> None:
        if name not in self._begun:
            self._begun.add(name)
            self.results[name] = {}
        self.results[name][figure] = value
        print(f"{time.strftime('%X')} {name}, {figure}: {value}", file=sys.stderr, flush=True)
        draft = self._file.with_name(f"{self._file.name}.draft")
        draft.write_text(json.dumps(self.results, indent=1))
        draft.replace(self._file)
