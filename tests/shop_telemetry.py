"""Synthetic telemetry of a small shop, in which one service turns slow and logs an error."""

import zipfile
from datetime import UTC, datetime, timedelta
from io import BytesIO

import numpy as np
import pyarrow.parquet
from servers import s3_client

ALERT = datetime(2020, 3, 1, 12, tzinfo=UTC)
SERVICES = ("web", "cart", "db")
CALLS = [("web", "cart"), ("cart", "db")]
MINUTES = range(-40, 10)


def at(minute):
    return (ALERT + timedelta(minutes=minute)).strftime("%Y-%m-%dT%H:%M:%SZ")


def series(faulty="cart", seed=0, minutes=MINUTES):
    """As CSV."""
    noise = np.random.default_rng(seed).normal(size=(len(MINUTES), len(SERVICES)))
    rows = ["time," + ",".join(f"{name}.latency" for name in SERVICES)]
    for minute in minutes:
        slowness = [15 if name == faulty and minute >= 0 else 1 for name in SERVICES]
        values = (20 + noise[MINUTES.index(minute)]) * slowness
        rows.append(",".join([at(minute), *(f"{value:.2f}" for value in values)]))
    return ("\n".join(rows) + "\n").encode()


def logs(faulty="cart", error="connection pool exhausted", minutes=MINUTES):
    rows = []
    for minute in minutes:
        rows += [f"{at(minute)} {name} INFO request served" for name in SERVICES]
        if minute >= 0:
            rows += [f"{at(minute)} {faulty} ERROR {error}"] * 3
    return ("\n".join(rows) + "\n").encode()


def traces(faulty="cart"):
    """As CSV."""
    rows = ["time,trace,span,parent,service,operation,duration_us"]
    for minute in MINUTES:
        own = [90_000 if name == faulty and minute >= 0 else 1000 + minute for name in SERVICES]
        for depth, name in enumerate(SERVICES):
            parent = f"s{minute}x{depth - 1}" if depth else ""
            span = f"{at(minute)},t{minute},s{minute}x{depth},{parent}"
            rows.append(f"{span},{name},get,{sum(own[depth:])}")
    return ("\n".join(rows) + "\n").encode()


def everything(faulty="cart"):
    return dict(series=series(faulty), logs=logs(faulty), traces=traces(faulty), topology=CALLS)


def stored_windows(place):
    """The contents of each file under the tenant's telemetry, by its full name."""
    from pyarrow import fs

    if "cold_url" in place.settings:
        files, root = s3_client(place.settings), place.settings["cold_url"].removeprefix("s3://")
    else:
        files, root = fs.LocalFileSystem(), (place.settings["home"] / "cold").as_posix()
    folder = f"{root}/telemetry/tenant={place.settings['tenant']}"
    listed = files.get_file_info(fs.FileSelector(folder, allow_not_found=True, recursive=True))
    return {each.path: files.open_input_file(each.path).read() for each in listed if each.is_file}


def unpacked(window_file):
    """All the text in a stored window."""
    with zipfile.ZipFile(BytesIO(window_file)) as archive:
        names = [name for name in archive.namelist() if name.endswith(".parquet")]
        tables = [pyarrow.parquet.ParquetFile(BytesIO(archive.read(name))) for name in names]
        header = archive.read("window.json").decode()
    return header + repr([table.read().to_pylist() for table in tables])
