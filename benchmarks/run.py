"""Times casegraph beside its peers, and prints the figures and which targets they meet."""

import argparse
import sys
from pathlib import Path

from platformdirs import user_cache_path
from speed import parts, reach, tables
from speed.job import prepare_questions
from speed.runner import Runner


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Neo4j needs Java 21, on the PATH or in JAVA_HOME."
    )
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts.ALL)}; by default all"
    )
    parser.add_argument("--cases", type=int, default=100_000, help="for peers and http")
    parser.add_argument(
        "--large", type=int, default=2_300_000, help="for scale, which also runs at a tenth of it"
    )
    parser.add_argument(
        "--folder", type=Path, default=user_cache_path("casegraph", appauthor=False) / "benchmarks"
    )
    parser.add_argument(
        "--json", type=Path, help="where to save the figures; by default results.json in the folder"
    )
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        help="run just the systems whose names hold this text",
    )
    parser.add_argument(
        "--keep", action="store_true", help="add to the saved figures, so ratios may span runs"
    )
    options = parser.parse_args()
    unknown = [name for name in options.parts if name not in parts.ALL]
    if unknown:
        parser.error(f"There is no part {unknown[0]!r}. Choose from {', '.join(parts.ALL)}.")
    if options.cases < 1000 or options.large < 10_000:
        parser.error("Give at least 1000 for --cases and 10000 for --large.")

    folder = options.folder.expanduser().resolve()
    prepare_questions(folder)
    runner = Runner(
        folder, options.json or folder / "results.json", options.only, keep=options.keep
    )
    for name in options.parts or parts.ALL:
        parts.ALL[name](runner, options)
    print(tables.render(runner.results), reach.render(runner.results), sep="\n\n")
    return int(any("failed" in figures for figures in runner.results.values()))


if __name__ == "__main__":
    sys.exit(main())
