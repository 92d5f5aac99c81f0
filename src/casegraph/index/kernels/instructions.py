"""What Numba cannot be led to emit, in LLVM's portable terms: each processor gets its own best instructions."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LINE = 64
_LINE, _WORD = ir.VectorType(ir.IntType(8), LINE), ir.IntType(32)
_WORDS = ir.VectorType(_WORD, LINE)


def _address(context: Any, builder: Any, kind: Any, values: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, values).data, [offset])


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def prefetch(typing_context: Any, values: Any, offset: Any) -> Any:
    """Asks for the cache line of an array's element. It is only a hint, so an offset past the end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, values, *arguments), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _WORD(0), _WORD(3), _WORD(1))

    return types.void(values, offset), generate


def _spread(builder: Any, value: Any) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, LINE)(None), value, _WORD(0))
    return builder.shuffle_vector(single, single, _WORDS([0] * LINE))


@intrinsic
def add_levels(
    typing_context: Any, sums: Any, bitmaps: Any, word: Any, starts: Any, levels: Any, unit: Any
) -> Any:
    """For the 64 rows from a bitmap's `word`: adds `unit` times the levels, one byte in all, whose bits are set."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        total = _LINE(None)
        for start, level in zip(
            *(cgutils.unpack_tuple(builder, each) for each in values[3:5]), strict=True
        ):
            address = _address(context, builder, bitmaps, values[1], builder.add(start, values[2]))
            mask = builder.load(builder.bitcast(address, ir.IntType(LINE).as_pointer()), align=4)
            added = builder.add(total, _spread(builder, level))
            total = builder.select(
                builder.bitcast(mask, ir.VectorType(ir.IntType(1), LINE)), added, total
            )
        first = _address(
            context, builder, sums, values[0], builder.mul(values[2], values[2].type(32))
        )
        first = builder.bitcast(first, _WORDS.as_pointer())
        gains = builder.mul(builder.zext(total, _WORDS), _spread(builder, values[5]))
        builder.store(builder.add(builder.load(first, align=4), gains), first, align=4)

    return types.void(sums, bitmaps, types.int64, starts, levels, types.uint32), generate


@intrinsic(prefer_literal=True)
def nibble_product(
    typing_context: Any, packed: Any, offset: Any, factors: Any, start: Any, size: Any
) -> Any:
    """Over a constant `size` of packed bytes: each line's low halves, then its high halves, times signed bytes."""
    lines = size.literal_value // LINE

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def line(kind: Any, values: Any, at: Any, number: int) -> Any:
            first = builder.bitcast(
                _address(context, builder, kind, values, at), _LINE.as_pointer()
            )
            return builder.load(builder.gep(first, [_WORD(number)]), align=1)

        def joined(parts: list[Any]) -> Any:
            # LLVM finds the dot-product instructions only in a vector whose length is a power of two.
            parts += [_LINE(None)] * ((1 << (len(parts) - 1).bit_length()) - len(parts))
            while len(parts) > 1:
                order = ir.VectorType(_WORD, 2 * parts[0].type.count)
                pairs = zip(parts[::2], parts[1::2], strict=True)
                parts = [
                    builder.shuffle_vector(*pair, order(list(range(order.count)))) for pair in pairs
                ]
            return parts[0]

        halves = []
        for number in range(lines):
            both = line(packed, arguments[0], arguments[1], number)
            halves += [
                builder.and_(both, _LINE([15] * LINE)),
                builder.lshr(both, _LINE([4] * LINE)),
            ]
        levels = joined(halves)
        weights = joined(
            [line(factors, arguments[2], arguments[3], number) for number in range(2 * lines)]
        )
        wide = ir.VectorType(_WORD, levels.type.count)
        products = builder.mul(builder.zext(levels, wide), builder.sext(weights, wide))
        return _call(builder, f"llvm.vector.reduce.add.v{wide.count}i32", _WORD, products)

    return types.int32(packed, offset, factors, start, size), generate
