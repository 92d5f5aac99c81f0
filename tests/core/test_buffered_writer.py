"""What the access log and the reference counts rely on."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from queue import Queue

from casegraph.core.buffered_writer import BufferedWriter

NEVER = 3600


def test_every_item_is_written_once_whoever_flushes():
    written = []
    writer = BufferedWriter(written.extend, NEVER)

    def add(number):
        writer.add(number)
        if number % 7 == 0:
            writer.flush()
            assert number in written

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(300)))
    writer.flush()
    assert sorted(written) == list(range(300))


def test_items_are_written_without_a_flush():
    batches = Queue()
    writer = BufferedWriter(batches.put, 0)
    for item in "ab":
        writer.add(item)
        assert batches.get(timeout=60) == [item]


def test_a_stalled_write_holds_up_no_one_and_what_overflows_is_counted():
    began, released, written = threading.Event(), threading.Event(), []

    def write(batch):
        began.set()
        released.wait()
        written.extend(batch)

    writer = BufferedWriter(write, 0, capacity=2)
    writer.add("a")
    began.wait()
    for item in "bcd":
        writer.add(item)
    released.set()
    writer.flush()
    assert (written, writer.dropped) == (["a", "b", "c"], 1)


def test_what_waits_at_exit_is_written():
    script = (
        "from casegraph.core.buffered_writer import BufferedWriter\n"
        f"BufferedWriter(print, {NEVER}).add(1)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[1]\n"
