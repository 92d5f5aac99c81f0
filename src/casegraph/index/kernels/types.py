"""What the kernels share. Their arrays are declared read-only, so that mapped and built ones need one compilation."""

import zlib
from pathlib import Path
from typing import Any

import numba
from numba import types

_SOURCES = [*sorted(Path(__file__).parent.glob("*.py")), Path(__file__).parents[1] / "table.py"]
_SOURCE_STAMP = f"{zlib.crc32(b''.join(source.read_bytes() for source in _SOURCES)):08x}"


def array(kind: Any, dimensions: int = 1) -> Any:
    return types.Array(kind, dimensions, "C", readonly=True)


def kernel(*arguments: Any) -> Any:
    """Compiled at import, and cached on disk. With no `arguments` it is a helper, compiled into its callers."""
    options: dict[str, Any] = dict(nogil=True, error_model="numpy")

    def compiled(function: Any) -> Any:
        # Numba's cache watches only the kernel's own file, and not those of the helpers compiled into it.
        function.__qualname__ += "_" + _SOURCE_STAMP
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
