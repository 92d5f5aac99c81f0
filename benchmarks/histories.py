"""Measures diagnosis on histories as they really come, and prints each figure beside its target.

DATA_FOLDER holds `cases/`, with the six incident sets, and `histories/`, with dxy, mz4 and
appliances. Each set is a folder with `past.jsonl` and `new.jsonl`.
"""

import argparse
import time
from pathlib import Path

from history_kinds import findings, large, long_tailed, repetitive, scenes, sparse, young
from history_kinds.measuring import Figure, Run
from kernels import wait_for_kernels

PARTS = {
    "sparse": sparse,
    "long-tailed": long_tailed,
    "large": large,
    "repetitive": repetitive,
    "young": young,
    "scenes": scenes,
    "findings": findings,
}


def row(figure: Figure) -> str:
    def shown(number: float) -> str:
        return f"{number:.{figure.decimals}f}"

    bounds = []
    is_missed = False
    if figure.at_least is not None:
        bounds.append(f"at least {shown(figure.at_least)}")
        is_missed = figure.value < figure.at_least
    if figure.at_most is not None:
        bounds.append(f"at most {shown(figure.at_most)}")
        is_missed = is_missed or figure.value > figure.at_most
    verdict = ": **missed**" if is_missed else ""
    return f"| {figure.name} | {shown(figure.value)} | {', '.join(bounds)}{verdict} |"


def parse_options() -> tuple[list[str], Run]:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, metavar="DATA_FOLDER")
    add("parts", nargs="*", metavar="part", help=f"of {', '.join(PARTS)}; the default is all")
    add("--past-only", action="store_true", help="split past.jsonl, and leave new.jsonl alone")
    add("--limit", type=int, help="use this many past and new cases of each set, for a quick trial")
    add("--draws", type=int, default=4, help="young: the draws of each size from each set")
    add("--embedder", action="store_true", help="large: also with the embedder, slow at first")
    add(
        "--sizes",
        nargs="*",
        type=int,
        default=[25_000, 50_000, 100_000],
        help="large: the sizes of scene whose fit is timed",
    )
    options = vars(parser.parse_intermixed_args())
    parts = options.pop("parts") or list(PARTS)
    unknown = [part for part in parts if part not in PARTS]
    if unknown:
        parser.error(f"no part {', '.join(unknown)}; there are {', '.join(PARTS)}")
    return parts, Run(**options)


def main() -> None:
    parts, run = parse_options()
    wait_for_kernels()
    for name in parts:
        part = PARTS[name]
        start = time.perf_counter()
        print(f"\n## {name.capitalize()}\n\n{part.__doc__}\n")
        print("| Measure | Figure | Target |\n|---|---:|---|", flush=True)
        for figure in part.measure(run):
            print(row(figure), flush=True)
        print(f"\nMeasured in {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
