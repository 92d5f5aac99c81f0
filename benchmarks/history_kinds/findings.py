"""Findings in words: a note's first clause opens the incident, and its rest is found later.

An interview's findings are written out in Chinese, in the past cases as in the new.
"""

import re
import time
from collections.abc import Iterator, Sequence
from statistics import fmean, median

from accuracy import taught
from case_sets import Case

from casegraph import Memory
from casegraph.embedding.embedders import load_embedder
from history_kinds.measuring import Figure, Run, percent

NOTES = ("laptops", "vacuums", "pipelines")
INTERVIEWS = ("dxy", "mz4")
_FIRST_CLAUSE = re.compile(r"(.{6,}?)(?:[.,;!]\s+| - )(.{6,})", re.DOTALL)
_ANSWERS = {"yes": "有", "no": "没有"}


def measure(run: Run) -> Iterator[Figure]:
    for name in NOTES:
        cases = run.load(name)
        parted = [(case, _FIRST_CLAUSE.fullmatch(case["text"])) for case in cases.new]
        whole = [case for case, parts in parted if parts]
        opened = [case | {"text": parts[1]} for case, parts in parted if parts]
        found = [case | {"text": parts[1], "notes": [parts[2]]} for case, parts in parted if parts]
        with taught(cases.past, cases.embedder) as memory:
            yield from _figures(f"{name}, opening alone", memory, opened)
            yield from _figures(f"{name}, rest as a finding", memory, found)
            yield from _figures(f"{name}, all as the opening", memory, whole)
    for name in INTERVIEWS:
        past, new = run.read(name)
        with taught([], load_embedder("none")) as memory:
            for case in past:
                episode = memory.start(case["text"], scene=name, conditions=case["conditions"])
                episode.decide("。".join(["问诊", *_in_words(case)]), decision_type="observation")
                episode.resolve(case["cause"])
            found = [case | {"notes": _in_words(case)} for case in new]
            yield from _figures(f"{name}, opening alone", memory, new)
            yield from _figures(f"{name}, with findings", memory, found)


def _in_words(case: Case) -> list[str]:
    answers = case["findings"].items()
    return [_ANSWERS[answer] + symptom for symptom, answer in answers if answer in _ANSWERS]


def _figures(title: str, memory: Memory, cases: Sequence[Case]) -> Iterator[Figure]:
    hits, stated, seconds = [], [], []
    for case in cases:
        known = {"conditions": case.get("conditions"), "findings": case.get("notes", ())}
        began = time.perf_counter()
        first, *_ = memory.diagnose(case["text"], scene=case["scene"], **known).causes
        seconds.append(time.perf_counter() - began)
        hits.append(first.cause == case["cause"])
        stated.append(first.probability)
    yield Figure(f"{title}: top-1, %", percent(hits))
    yield Figure(f"{title}: first probability less top-1", 100 * fmean(stated) - percent(hits))
    yield Figure(f"{title}: median ms", 1000 * median(seconds), decimals=2)
