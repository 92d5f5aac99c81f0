"""Times each console page on a small history and a large one, and prints the ratios as Markdown.

It exits with 1 if a page takes over three times as long on the large one.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html.parser import HTMLParser
from pathlib import Path
from statistics import median
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import workload
from console_history import History
from fastapi.testclient import TestClient
from kernels import wait_for_kernels
from platformdirs import user_cache_path
from speed.timing import seconds

from casegraph.api.http.app import create_app
from casegraph.api.tokens import Tokens
from casegraph.pages.filters import link

MOST_RATIO = 3
VISITS = 7
_WARM_UP_VISITS = 2


class Times(NamedTuple):
    """Medians, in milliseconds."""

    repeated: float
    after_a_write: float


class _Links(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.addresses: list[str] = []
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        address = dict(attrs).get("href") or ""
        if tag == "a" and address.startswith("/") and not address.startswith("/incidents/"):
            self.addresses.append(address)


def _kind_of(address: str) -> str:
    """The path and the names in the query, which are the same at both sizes."""
    parts = urlsplit(address)
    names = sorted({name for name, _ in parse_qsl(parts.query)})
    return parts.path + (f"?{'&'.join(names)}" if names else "")


def find_pages(web: TestClient, history: History) -> dict[str, str]:
    """An address for each kind of page: those that links reach, incidents, and questions."""
    (question,), _ = workload.questions(1)
    asked = {"text": question["text"], "scene": workload.SCENE}
    pages = {
        "/incidents/OPEN": link("/incidents", history.open_id),
        "/incidents/CONFIRMED": link("/incidents", history.investigated_id),
    }
    for address in (
        "/",
        link("/ask", **asked),
        link("/ask/search", **asked),
        link("/ask/search", scene=workload.SCENE, where="load > 0.5"),
    ):
        pages[_kind_of(address)] = address
    unread = list(pages.values())
    while unread:
        for address in _Links(_visit(web, unread.pop(0))).addresses:
            if _kind_of(address) not in pages:
                pages[_kind_of(address)] = address
                unread.append(address)
    return pages


def _visit(web: TestClient, address: str) -> str:
    return str(web.get(address).raise_for_status().text)


def _milliseconds(web: TestClient, address: str, before: Callable[[], None]) -> float:
    times = []
    for _ in range(_WARM_UP_VISITS + VISITS):
        before()
        times.append(seconds(_visit, web, address))
    milliseconds = 1000 * median(times[_WARM_UP_VISITS:])
    print(f"{milliseconds:8.1f} ms  {_kind_of(address)}", file=sys.stderr)
    return milliseconds


@contextmanager
def _copy_of(history: History) -> Iterator[Path]:
    """The writes go to a copy, so that each run starts from the same memory."""
    with tempfile.TemporaryDirectory(dir=history.folder) as folder:
        yield Path(shutil.copytree(history.home(), Path(folder) / "home"))


def measure(history: History, only: str = "") -> dict[str, Times]:
    with _copy_of(history) as home, history.open(home) as memory:
        token = Tokens(memory.parts.store).add(memory.tenant, "curator", "benchmark")
        with TestClient(create_app(memory), base_url="http://127.0.0.1") as web:
            web.post("/login", data={"token": token}).raise_for_status()
            pages = {
                kind: address
                for kind, address in sorted(find_pages(web, history).items())
                if only in kind
            }
            repeated = {kind: _milliseconds(web, pages[kind], lambda: None) for kind in pages}
            write = history.writer(memory)
            return {
                kind: Times(repeated[kind], _milliseconds(web, pages[kind], write))
                for kind in pages
            }


def report(small: dict[str, Times], large: dict[str, Times]) -> tuple[str, list[str]]:
    """The table, and the pages that grow too much."""
    rows = ["| Page | Repeated, ms | Ratio | After a write, ms | Ratio |", "|---|" + "---:|" * 4]
    too_slow = []
    for kind in sorted(small.keys() & large.keys()):
        cells = [f"`{kind}`"]
        ratios = []
        for few, many in zip(small[kind], large[kind], strict=True):
            ratios.append(many / few)
            cells += [f"{few:.1f} to {many:.1f}", f"{many / few:.1f}"]
        rows.append(f"| {' | '.join(cells)} |")
        if max(ratios) > MOST_RATIO:
            too_slow.append(kind)
    for kind in sorted(large.keys() - small.keys()):
        cells = [f"only the large has it: {time:.1f} |" for time in large[kind]]
        rows.append(f"| `{kind}` | {' | '.join(cells)} |")
    return "\n".join(rows), too_slow


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    default_folder = user_cache_path("casegraph", appauthor=False) / "benchmarks"
    add("--folder", type=Path, default=default_folder, help="where the memories are kept")
    add("--small", type=int, default=1000, help="episodes")
    add("--large", type=int, default=100_000, help="episodes")
    add("--cold", action="store_true", help="move episodes of over 30 days to the cold tier")
    add("--only", default="", help="time just the pages whose addresses hold this text")
    options = parser.parse_args()
    if not History.FEWEST <= options.small < options.large:
        parser.error(f"Give at least {History.FEWEST} for --small, and more for --large.")

    folder = options.folder.expanduser().resolve()
    folder.mkdir(parents=True, exist_ok=True)
    histories = [History(folder, size, options.cold) for size in (options.small, options.large)]
    for history in histories:
        history.home()
    wait_for_kernels()
    table, too_slow = report(*(measure(history, options.only) for history in histories))
    print(f"From {options.small:,} episodes to {options.large:,}\n\n{table}\n")
    print(f"Over {MOST_RATIO} times: {', '.join(too_slow) or 'none'}.")
    return int(bool(too_slow))


if __name__ == "__main__":
    sys.exit(main())
