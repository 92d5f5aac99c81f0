"""What the kernels share. Their arrays are declared read-only, so that mapped and built ones need one compilation."""

from typing import Any

import numba
from numba import types

from casegraph.core.cache_files.array_files import source_stamp


def array(kind: Any, dimensions: int = 1) -> Any:
    return types.Array(kind, dimensions, "C", readonly=True)


def kernel(*arguments: Any) -> Any:
    """Compiled at import, and cached on disk. With no `arguments` it is a helper, compiled into its callers."""
    options: dict[str, Any] = dict(nogil=True, error_model="numpy")

    def compiled(function: Any) -> Any:
        # Numba's cache watches only the kernel's own file, and not those of the helpers compiled into it.
        function.__qualname__ += "_" + source_stamp("index/kernels/*.py", "index/table.py")
        try:
            return numba.njit(arguments, cache=True, **options)(function)
        except RuntimeError:
            # Numba found no folder that it can write to. That must cost time, not the answer.
            return numba.njit(arguments, **options)(function)

    return compiled if arguments else numba.njit(forceinline=True, **options)


INTS, LONGS, FLOATS, FLAGS = (
    array(types.int32),
    array(types.int64),
    array(types.float64),
    array(types.boolean),
)
POSTINGS = types.Tuple((LONGS, LONGS, INTS))
