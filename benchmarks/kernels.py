"""Steady-state figures are taken with the compiled search, which loads in the background."""

from contextlib import suppress


def wait_for_kernels() -> None:
    # Older commits, which are measured too, have no loader: their first search waits.
    with suppress(ImportError):
        from casegraph.index.kernel_loading import load

        load()
