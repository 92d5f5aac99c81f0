"""How long it takes to find the signals in 2,000 synthetic series of 240 points.

python benchmarks/series_speed.py [--baro PYTHON]

PYTHON is of an environment of its own, with `fse-baro` and `pyarrow`. Each figure is the least
of several runs, on data that is already in memory.
"""

import argparse
import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from casegraph.telemetry.onset import onset_in
from casegraph.telemetry.series import found_in_series, read_series
from casegraph.telemetry.window import Window

_COMPONENTS = 200
_METRICS = ("latency", "p99", "errors", "requests", "cpu", "memory", "disk", "queue", "rx", "tx")
_POINTS = 240
_ONSET_POINT = 160
_FAULTY_SERIES = 30
_SECONDS = 1_700_000_000 + 15 * np.arange(_POINTS)
_RUNS = 5
_BARO = """
import sys, timeit
import pandas
from baro.root_cause_analysis import robust_scorer

file, onset, runs = sys.argv[1:]
frame = pandas.read_parquet(file)
print(min(timeit.repeat(lambda: robust_scorer(frame, int(onset)), number=1, repeat=int(runs))))
"""


def synthetic_table() -> pa.Table:
    names = [f"service-{number}.{metric}" for number in range(_COMPONENTS) for metric in _METRICS]
    values = np.random.default_rng(0).lognormal(3, 0.1, (len(names), _POINTS))
    values[:_FAULTY_SERIES, _ONSET_POINT:] *= 5
    return pa.table({"time": _SECONDS, **dict(zip(names, values, strict=True))})


def seconds_of_baro(python: Path, table: pa.Table) -> float:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "series.parquet")
        pq.write_table(table, file)
        command = [python, "-c", _BARO, file, str(_SECONDS[_ONSET_POINT]), str(_RUNS)]
        return float(subprocess.check_output(command, text=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baro", type=Path, help="a Python that has fse-baro and pyarrow")
    options = parser.parse_args()
    table = synthetic_table()
    series = read_series(table)
    late_alert = int(series.times[_ONSET_POINT + 2])
    onset = onset_in(Window(series), late_alert)
    steps = {
        "Reading the table": lambda: read_series(table),
        "Finding the onset, from a late alert": lambda: onset_in(Window(series), late_alert),
        "Signals, traits and conditions": lambda: found_in_series(series, onset),
    }
    print("| Step | Milliseconds |\n|---|---|")
    for name, step in steps.items():
        print(f"| {name} | {1000 * min(timeit.repeat(step, number=1, repeat=_RUNS)):.0f} |")
    if options.baro:
        print(f"| BARO's scorer | {1000 * seconds_of_baro(options.baro, table):.0f} |")


if __name__ == "__main__":
    main()
