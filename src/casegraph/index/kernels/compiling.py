"""How kernels are compiled and cached."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_type_hints

import numba
from numba import types

_KERNELS = Path(__file__).parent
_SOURCES = [
    *sorted(_KERNELS.glob("*.py")),
    # Constants from these are compiled in.
    *(
        _KERNELS.parent / name
        for name in ("matching.py", "packed_grams.py", "table.py", "vector_columns.py")
    ),
]
_SOURCE_STAMP = f"{zlib.crc32(b''.join(source.read_bytes() for source in _SOURCES)):08x}"
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER = _OPTIONS | {"no_cpython_wrapper": True}

inlined = numba.njit(forceinline=True, _nrt=False, **_HELPER)
"""For a helper, which is compiled into its callers. It cannot make an array, as it goes without
Numba's runtime, which would count a reference to every array of every named tuple at each call."""
allocating = numba.njit(forceinline=True, **_HELPER)
"""For a helper that makes an array."""
outlined = numba.njit(**_HELPER)
"""For a large helper, which stays a function of its own."""


def kernel(*argument_types: Any) -> Callable[[Any], Any]:
    """For a function that Python calls. It is compiled at import, and cached on disk."""

    def compiled(function: Any) -> Any:
        # Numba's cache watches only the kernel's own file, and not those of its helpers.
        function.__qualname__ += "_" + _SOURCE_STAMP
        try:
            return numba.njit(argument_types, cache=True, **_OPTIONS)(function)
        except RuntimeError:
            # Numba found no folder that it can write to. That must cost time, not the answer.
            return numba.njit(argument_types, **_OPTIONS)(function)

    return compiled


def array(element: Any, dimensions: int = 1) -> Any:
    """Read-only, so that mapped arrays and built ones need one compilation."""
    return types.Array(element, dimensions, "C", readonly=True)


def fields_of(named_tuple: type) -> Any:
    """The type of a plain tuple of its fields, each of which is annotated with its Numba type.

    Numba takes a writable array for a read-only one only inside a plain tuple. So Python passes
    `tuple(texts)`, and the kernel starts by making `Texts(*fields)` of it again.
    """
    hints = get_type_hints(named_tuple, include_extras=True)
    return types.Tuple([hint.__metadata__[0] for hint in hints.values()])
