"""Runs the measurement described on stdin, and writes each figure to stdout as a line of JSON."""

import importlib
import json
import os
import sys
from pathlib import Path

from speed.job import Job

if __name__ == "__main__":
    # Whatever a library prints goes to the log, where it cannot be taken for a figure.
    figures = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    given = json.load(sys.stdin)
    module, function = given.pop("target").split(":")
    job = Job(Path(given.pop("folder")), **given)
    for figure in getattr(importlib.import_module(f"speed.{module}"), function)(job):
        print(json.dumps(figure), file=figures, flush=True)
