"""What the kernels share. Their arrays are declared read-only, so that mapped and built ones need one compilation."""

from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def array(kind: Any, dimensions: int = 1) -> Any:
    return types.Array(kind, dimensions, "C", readonly=True)


def kernel(*arguments: Any) -> Any:
    """Compiled at import, and cached on disk. With no `arguments` it is a helper, compiled into its callers."""
    options: dict[str, Any] = dict(nogil=True, error_model="numpy")

    def compiled(function: Any) -> Any:
        try:
            return numba.njit(arguments, cache=True, **options)(function)
        except RuntimeError:
            # Numba found no folder that it can write to. That must cost time, not the answer.
            return numba.njit(arguments, **options)(function)

    return compiled if arguments else numba.njit(forceinline=True, **options)


@intrinsic
def prefetch(typing_context: Any, values: Any, offset: Any) -> Any:
    """Asks for the cache line of an array's element. It is only a hint, so an offset past the end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.gep(context.make_array(values)(context, builder, arguments[0]).data, [arguments[1]])
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])

    return types.void(values, offset), generate


INTS, LONGS, FLOATS, FLAGS = array(types.int32), array(types.int64), array(types.float64), array(types.boolean)
POSTINGS = types.Tuple((LONGS, LONGS, INTS))
