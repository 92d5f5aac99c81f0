"""Ranks with BARO's scorer. It runs in an environment of its own, with `fse-baro` and `pyarrow`.

Each line of the input gives a Parquet file and an onset, and each line of the output a component.
"""

import json
import sys

import pandas as pd
from baro.root_cause_analysis import robust_scorer

for line in sys.stdin:
    file, onset = json.loads(line)
    # The scorer takes no gaps. They are filled as in its authors' experiments.
    frame = pd.read_parquet(file).ffill().fillna(0)
    frame["time"] = frame["time"].map(pd.Timestamp.timestamp)
    has_both_sides = frame["time"].min() < onset <= frame["time"].max()
    ranks = robust_scorer(frame, inject_time=onset)["ranks"] if has_both_sides else []
    print(json.dumps(ranks[0].rsplit(".", 1)[0] if ranks else None))
