"""Times a million log lines from a gzip to signals, beside drain3's mining of their templates.

    python benchmarks/logs_speed.py FOLDER --drain3-python /path/to/venv/bin/python

FOLDER holds sets of incidents, each with `logs/*.log.gz`. A set's lines are repeated, a day later
and with other hexadecimal ids each time, until there are enough. Each side runs in its own process.
"""

import argparse
import gzip
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import count, islice
from pathlib import Path

_FIRST_DAY = date(2024, 1, 1)
_DATE_LENGTH = len("2024-01-01")
_HEX_DIGITS = "0123456789abcdef"
_ID = re.compile(r"\b[0-9a-f]{8}(?:(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})?\b")
_ONSET_US = 1_706_745_600_000_000
"""The first of February 2024, so that there are lines on both sides."""
_RUNS = 3


def lines_of(folder: Path) -> Iterator[str]:
    files = sorted(folder.glob("logs/*.log.gz"))
    for number in count():
        day = str(_FIRST_DAY + timedelta(days=number))
        shuffled = "".join(random.Random(number).sample(_HEX_DIGITS, len(_HEX_DIGITS)))
        table = str.maketrans(_HEX_DIGITS, shuffled)
        text = gzip.decompress(files[number % len(files)].read_bytes()).decode()
        text = _ID.sub(lambda found, table=table: found[0].translate(table), text)
        yield from (f"{day}{line[_DATE_LENGTH:]}\n" for line in text.split("\n") if line)


def run_casegraph(file: Path) -> float:
    from casegraph.telemetry.logs import found_in_logs, read_logs

    start = time.perf_counter()
    found_in_logs(read_logs(file, near_us=_ONSET_US, scrub_secrets=True), _ONSET_US)
    return time.perf_counter() - start


def run_drain3(file: Path) -> float:
    """With its defaults, which mask nothing. It is spared each line's time and source."""
    from drain3 import TemplateMiner
    from drain3.template_miner_config import TemplateMinerConfig

    miner = TemplateMiner(config=TemplateMinerConfig())
    start = time.perf_counter()
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        for line in lines:
            miner.add_log_message(line.split(" ", 2)[-1])
    return time.perf_counter() - start


def peak_megabytes() -> float:
    """Linux's high-water mark, which unlike `ru_maxrss` leaves out the parent's memory."""
    status = Path("/proc/self/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


def measured(python: str, side: str, file: Path) -> dict[str, float]:
    """The fastest of a few runs."""
    command = [python, __file__, str(file), "--side", side]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(_RUNS)]
    return min(runs, key=lambda run: run["seconds"])


def compare(folder: Path, drain3_python: str, lines: int) -> None:
    print("| Set | casegraph, lines/s | Peak MB | drain3, lines/s | Ratio |")
    print("|---|---:|---:|---:|---:|")
    for logs in sorted(folder.glob("*/logs")):
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch) / "all.log.gz"
            with gzip.open(file, "wt", compresslevel=6, encoding="utf-8") as out:
                out.writelines(islice(lines_of(logs.parent), lines))
            ours = measured(sys.executable, "casegraph", file)
            theirs = measured(drain3_python, "drain3", file)
        print(
            f"| {logs.parent.name} | {lines / ours['seconds']:,.0f} | {ours['megabytes']:.0f} "
            f"| {lines / theirs['seconds']:,.0f} | {theirs['seconds'] / ours['seconds']:.1f} |"
        )


def main() -> None:
    sides = {"casegraph": run_casegraph, "drain3": run_drain3}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--drain3-python", default=sys.executable)
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--side", choices=sides, help="time one side on the file at PATH")
    arguments = parser.parse_args()
    if arguments.side:
        seconds = sides[arguments.side](arguments.path)
        print(json.dumps({"seconds": seconds, "megabytes": peak_megabytes()}))
    else:
        compare(arguments.path, arguments.drain3_python, arguments.lines)


if __name__ == "__main__":
    main()
