"""Times casegraph beside its peers, and prints the figures and which targets they meet."""

import argparse
import sys
from pathlib import Path

from platformdirs import user_cache_path
from speed import headline, parts, reach, tables
from speed.job import prepare_questions
from speed.runner import Runner

from casegraph.errors import LauncherError


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Neo4j needs Java 21, on the PATH or in JAVA_HOME."
    )
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts.ALL)}; by default all"
    )
    parser.add_argument("--cases", type=int, default=100_000, help="for text, peers and http")
    parser.add_argument(
        "--notes",
        type=lambda given: Path(given).expanduser().resolve(),
        help="for text and embedding: a folder whose past.jsonl holds cases with real text",
    )
    parser.add_argument(
        "--against", metavar="PYTHON", help="for embedding: the Python of another checkout"
    )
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
    chosen = [parts.ALL[name] for name in options.parts or parts.ALL]
    if options.notes is None and set(chosen) & set(parts.ON_NOTES):
        parser.error("Give --notes, or name only parts that need no real text.")

    folder = options.folder.expanduser().resolve()
    prepare_questions(folder)
    runner = Runner(
        folder, options.json or folder / "results.json", options.only, keep=options.keep
    )
    for part in chosen:
        try:
            part(runner, options)
        except LauncherError as error:
            runner.record(part.__name__, "failed", str(error))
    renderers = (headline.render, tables.render, reach.render)
    print(*(render(runner.results) for render in renderers), sep="\n\n")
    return int(any("failed" in figures for figures in runner.results.values()))


if __name__ == "__main__":
    sys.exit(main())
