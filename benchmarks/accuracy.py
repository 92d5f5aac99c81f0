"""Measures diagnosis on sets of incidents with known causes, and prints the figures as Markdown.

CASES_FOLDER holds a folder per set, each with `past.jsonl` and `new.jsonl`.
"""

import argparse
import hashlib
import json
import random
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path
from scipy.stats import mannwhitneyu

from casegraph import Memory
from casegraph.embedding.embedders import Embedder, load_embedder
from casegraph.evaluation import metrics
from casegraph.evaluation.scratch import remembering, scratch_memory
from casegraph.settings import load_settings

Case = dict[str, Any]
Figures = dict[str, float]

CHECKS = 5
CHECKED_SET = "chemical-plant"
TIMED_QUESTIONS = 100


@dataclass(frozen=True)
class CaseSet:
    past: list[Case]
    new: list[Case]
    embedder: Embedder


def load(folder: Path, limit: int | None) -> CaseSet:
    """The set, with an embedder that already knows its texts. Their vectors are kept in the user's cache folder."""
    past, new = (
        list(map(json.loads, (folder / f"{n}.jsonl").read_bytes().splitlines()))
        for n in ("past", "new")
    )
    if limit:
        past, new = (
            random.Random(0).sample(cases, min(limit, len(cases))) for cases in (past, new)
        )
    embedder = load_embedder(load_settings().embedder)
    texts = sorted({case["text"] for case in past + new if case.get("text")})
    key = hashlib.sha256(json.dumps([embedder.name, texts]).encode()).hexdigest()[:24]
    file = user_cache_path("casegraph-benchmarks", ensure_exists=True) / f"{key}.npy"
    if not file.exists():
        np.save(draft := file.with_suffix(".part.npy"), embedder.embed(texts))
        draft.replace(file)
    return CaseSet(past, new, remembering(embedder, dict(zip(texts, np.load(file), strict=True))))


@contextmanager
def taught(cases: Iterable[Case], embedder: Embedder) -> Iterator[Memory]:
    with scratch_memory(load_settings(), embedder) as memory:
        memory.import_cases(cases)
        yield memory


def ask(method: Callable[..., Any], case: Case, **more: Any) -> Any:
    return method(
        case.get("text", ""), scene=case.get("scene"), conditions=case.get("conditions"), **more
    )


def answer(memory: Memory, case: Case) -> metrics.Answer:
    found = ask(memory.diagnose, case)
    ranked = [each.cause for each in found.causes]
    return metrics.Answer(
        case["cause"], ranked, found.causes[0].probability if ranked else 0, found.abstained
    )


def seconds(call: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def accuracy(cases: CaseSet) -> Figures:
    """Every new case is diagnosed from the whole past. The vote is that of `recall`'s five best precedents."""
    with taught(cases.past, cases.embedder) as memory:
        scores = metrics.scores([answer(memory, case) for case in cases.new], len(cases.past))
        votes = [
            (c["cause"], metrics.vote(p.cause for p in ask(memory.recall, c, k=5)))
            for c in cases.new
        ]
    return {
        "Top-1, %": 100 * scores.top1,
        "Top-3, %": 100 * scores.top3,
        "Calibration error": scores.calibration_error,
        "Five-neighbour vote, %": 100 * metrics.accuracy(votes).top1,
        "Abstained, %": 100 * scores.abstained / scores.asked,
    }


def novelty(cases: CaseSet) -> Figures:
    """Every fourth cause, sorted by name and starting with the first, is left out of the past."""
    left_out = sorted({case["cause"] for case in cases.past})[::4]
    past = [case for case in cases.past if case["cause"] not in left_out]
    with taught(past, cases.embedder) as memory:
        found = np.array(
            [
                (each.novelty, each.abstained)
                for each in (ask(memory.diagnose, c) for c in cases.new)
            ]
        )
    known = np.isin([case["cause"] for case in cases.new], [case["cause"] for case in past])
    seen, unseen = found[known], found[~known]
    return {
        "AUROC": mannwhitneyu(unseen[:, 0], seen[:, 0]).statistic / (len(seen) * len(unseen)),
        "Abstained on seen causes, %": 100 * seen[:, 1].mean(),
        "Abstained on left-out causes, %": 100 * unseen[:, 1].mean(),
    }


def few(cases: CaseSet) -> Figures:
    """The past is three cases of each cause, drawn with a fixed seed."""
    shuffled = random.Random(0).sample(cases.past, len(cases.past))
    causes = sorted({case["cause"] for case in shuffled})
    past = [
        case
        for cause in causes
        for case in [each for each in shuffled if each["cause"] == cause][:3]
    ]
    with taught(past, cases.embedder) as memory:
        scores = metrics.scores([answer(memory, case) for case in cases.new], len(past))
    return {"Top-1, %": 100 * scores.top1, "Calibration error": scores.calibration_error}


def checks(cases: CaseSet) -> Figures:
    """Each new case starts with no conditions, and is given the first of `next_checks` five times."""
    right = np.zeros(CHECKS + 1)
    with taught(cases.past, cases.embedder) as memory:
        for case in cases.new:
            known: Case = {}
            for step in range(CHECKS + 1):
                found = ask(memory.diagnose, case | {"conditions": known})
                right[step] += found.causes[0].cause == case["cause"]
                for name in [
                    each.condition
                    for each in found.next_checks
                    if each.condition in case["conditions"]
                ][:1]:
                    known[name] = case["conditions"][name]
    return {
        f"Top-1 after {step}, %": 100 * count / len(cases.new) for step, count in enumerate(right)
    }


def speed(cases: CaseSet) -> Figures:
    """Median times on a learned scene, with each question embedded afresh and with embedding left out."""
    figures, questions = (
        {},
        random.Random(0).sample(cases.new, min(TIMED_QUESTIONS, len(cases.new))),
    )
    with taught(cases.past, cases.embedder) as cached, Memory(settings=cached.settings) as plain:
        for label, memory in (("", plain), (" without embedding", cached)):
            methods = memory.recall, memory.diagnose
            ask(memory.diagnose, questions[0])
            recall, diagnose = np.median(
                [[seconds(ask, method, c) for method in methods] for c in questions], axis=0
            )
            figures |= {
                f"Recall{label}, ms": 1000 * recall,
                f"Diagnose{label}, ms": 1000 * diagnose,
            }
            figures[f"Ratio{label}"] = diagnose / recall
    return figures


def synthetic(count: int) -> Iterator[Case]:
    """Twelve causes, each of which shifts two of ten sensors and favours some words."""
    dice = random.Random(0)
    for number in range(count):
        cause = dice.randrange(12)
        sensors = {
            f"s{at}": round(dice.gauss(2 * (at in (cause % 10, cause // 2)), 1), 3)
            for at in range(10)
        }
        words = [
            f"w{dice.randrange(500) if dice.random() < 0.8 else cause * 5 + dice.randrange(5)}"
            for _ in range(8)
        ]
        conditions = sensors | {"site": dice.choice("abcdef")}
        yield dict(
            id=f"e{number}",
            scene="plant",
            text=" ".join(words),
            conditions=conditions,
            cause=f"cause {cause}",
        )


def hashed_words(texts: list[str]) -> list[Any]:
    return [
        np.bincount([zlib.crc32(word.encode()) % 32 for word in text.split()], minlength=32)
        for text in texts
    ]


def fitting(sizes: Sequence[int]) -> Iterator[tuple[str, Figures]]:
    """The first diagnosis in one synthetic scene, which fits its model, timed once the index is loaded."""
    with taught(synthetic(100), load_embedder(hashed_words)) as memory:
        # The first fit in a process also imports the learner's libraries.
        ask(memory.diagnose, next(synthetic(1)))
    times = []
    for size in sizes:
        with taught(synthetic(size), load_embedder(hashed_words)) as memory:
            memory.scenes()
            times.append(seconds(ask, memory.diagnose, next(synthetic(1))))
        yield (
            f"{size:,}",
            {"First diagnosis, s": times[-1], "Ratio to the smallest": times[-1] / times[0]},
        )


def report(
    section: Callable[..., Any], heading: str, rows: Iterable[tuple[str, Figures]], mean: bool
) -> None:
    def show(name: str, figures: Figures) -> None:
        digits = {
            label: 1 if label.endswith(("%", "ms")) else 2 if "Ratio" in label else 3
            for label in figures
        }
        print(
            f"| {name} | {' | '.join(f'{figures[label]:.{digits[label]}f}' for label in figures)} |",
            flush=True,
        )

    print(f"\n## {section.__name__.capitalize()}\n\n{section.__doc__}\n", flush=True)
    done: list[Figures] = []
    for name, figures in rows:
        if not done:
            print(f"| {heading} | {' | '.join(figures)} |\n|---|{'---:|' * len(figures)}")
        show(name, figures)
        done.append(figures)
    if mean and len(done) > 1:
        show(
            "**mean**", {label: float(np.mean([each[label] for each in done])) for label in done[0]}
        )


def main() -> None:
    sections = {each.__name__: each for each in (accuracy, novelty, few, checks, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="CASES_FOLDER")
    parser.add_argument(
        "--only", nargs="+", action="extend", choices=[*sections, "fitting"], help="sections to run"
    )
    parser.add_argument("--sets", nargs="+", help="the sets to use; the default is all")
    parser.add_argument(
        "--limit", type=int, help="use this many past and new cases of each set, for a quick trial"
    )
    parser.add_argument(
        "--sizes", nargs="+", type=int, default=[10_000, 100_000], help="scene sizes for fitting"
    )
    given = parser.parse_args()
    wanted = given.only or [*sections, "fitting"]
    present = sorted(file.parent.name for file in given.folder.glob("*/past.jsonl"))
    if not present and set(wanted) != {"fitting"}:
        parser.exit(
            1,
            f"The case sets are absent: {given.folder} has no SET/past.jsonl. --only fitting needs none.\n",
        )
    if unknown := sorted(set(given.sets or ()) - set(present)):
        parser.error(f"no set {', '.join(unknown)}; there are {', '.join(present)}")
    for title, section in sections.items():
        names = [
            name for name in given.sets or present if section is not checks or name == CHECKED_SET
        ]
        if title in wanted and names:
            report(
                section,
                "Set",
                ((name, section(load(given.folder / name, given.limit))) for name in names),
                True,
            )
    if "fitting" in wanted:
        report(fitting, "Episodes", fitting(given.sizes), False)


if __name__ == "__main__":
    main()
