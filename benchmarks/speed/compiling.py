"""What the search kernels cost an installation that has not compiled them yet."""

import os
import tempfile

from casegraph.index import kernel_loading
from speed.job import Figures, Job
from speed.timing import seconds


def measure(_: Job) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = folder
        yield "compiling the kernels, s", seconds(kernel_loading.load)
