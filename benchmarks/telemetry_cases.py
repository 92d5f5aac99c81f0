"""The public sets with raw telemetry, and each case with a late onset or a false one."""

import gzip
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

import case_sets
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from case_sets import Case

_FILES = ("series", "logs", "traces")
_SAMPLES_LATE = 2
_STEP_OF_LOGS = timedelta(seconds=15)
"""Logs have no samples, so a usual interval between scrapes stands in."""


def read(folder: Path, past_only: bool = False) -> tuple[list[Case], list[Case]]:
    past, new = case_sets.read(folder, past_only=past_only)
    for case in past + new:
        case.update({key: folder / case[key] for key in _FILES if key in case})
    return past, new


def arguments_of(case: Case) -> dict[str, Any]:
    return {key: case[key] for key in ("scene", "time", "topology", *_FILES) if key in case}


def onset_of(case: Case) -> datetime:
    return datetime.fromisoformat(case["time"])


def table_of(source: Path | pa.Table) -> pa.Table:
    return pq.read_table(source) if isinstance(source, Path) else source


def given_late(case: Case) -> Case:
    step = _STEP_OF_LOGS
    if "series" in case:
        times = table_of(case["series"])["time"].to_pylist()
        step = median(later - earlier for earlier, later in pairwise(times))
    return {**case, "time": (onset_of(case) + _SAMPLES_LATE * step).isoformat()}


def before_the_onset(case: Case) -> Case:
    """Only the stretch before the onset, with a false onset in it. The alert's words go too."""
    onset = onset_of(case)
    control = {**case, "text": "An alert"}
    times = {}
    for key in ("traces", "series"):
        if key in case:
            table = table_of(case[key])
            control[key] = table.filter(pc.less(table["time"], onset))
            times[key] = control[key]["time"].to_pylist()
    if "logs" in case:
        with gzip.open(case["logs"], "rt", encoding="utf-8") as file:
            lines = [line for line in file if _time_of(line) < onset]
        control["logs"] = "".join(lines).encode()
        times["logs"] = [_time_of(line) for line in lines]
    for key, kept in times.items():
        if not kept:
            del control[key]
    # Two thirds of the way through the shortest stretch, so that each kind has both sides.
    start = max((min(kept) for kept in times.values() if kept), default=onset)
    control["time"] = (onset - (onset - start) / 3).isoformat()
    return control


def _time_of(line: str) -> datetime:
    return datetime.fromisoformat(line.partition(" ")[0])
