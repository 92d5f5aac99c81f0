"""What Numba cannot be led to emit, in LLVM's portable terms.

Each processor gets its own best instructions. An intrinsic is called with its arguments' types,
and its `generate` with their values.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from casegraph.index.vector_columns import LOW_NIBBLE, NIBBLE_BITS

LINE = 64
"""The bytes of a cache line, and so the lanes of the vectors here."""
WORD_BITS = 32

_WORD = ir.IntType(WORD_BITS)
_INDEX = ir.IntType(64)
_BYTES = ir.VectorType(ir.IntType(8), LINE)
_WORDS = ir.VectorType(_WORD, LINE)
_FLOATS = ir.VectorType(ir.FloatType(), LINE)
_FLAGS = ir.VectorType(ir.IntType(1), LINE)
_WORD_ALIGNED = 4

# The arguments of llvm.prefetch.
_FOR_READING = _WORD(0)
_KEEP_IN_EVERY_CACHE = _WORD(3)
_AS_DATA = _WORD(1)


@intrinsic
def prefetch(typing_context: Any, array_type: Any, offset_type: Any) -> Any:
    """Sends for an element's cache line. It is only a hint, so any offset is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, offset = arguments
        element = _address(context, builder, array_type, array, offset)
        address = builder.bitcast(element, cgutils.voidptr_t)
        hints = _FOR_READING, _KEEP_IN_EVERY_CACHE, _AS_DATA
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *hints)

    return types.void(array_type, offset_type), generate


@intrinsic
def add_levels(
    typing_context: Any,
    sums_type: Any,
    bitmaps_type: Any,
    word_type: Any,
    starts_type: Any,
    levels_type: Any,
    unit_type: Any,
) -> Any:
    """To each of the 64 rows from `word` on, adds `unit` times the levels of the bitmaps it is in.

    `starts` and `levels` are tuples, by bitmap. The levels must add up to no more than a byte.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        sums, bitmaps, word, starts, levels, unit = arguments
        starts = cgutils.unpack_tuple(builder, starts)
        levels = cgutils.unpack_tuple(builder, levels)
        totals = _BYTES(None)
        for start, level in zip(starts, levels, strict=True):
            address = _address(context, builder, bitmaps_type, bitmaps, builder.add(start, word))
            address = builder.bitcast(address, ir.IntType(LINE).as_pointer())
            is_set = builder.bitcast(builder.load(address, align=_WORD_ALIGNED), _FLAGS)
            totals = builder.select(is_set, builder.add(totals, _repeated(builder, level)), totals)
        gains = builder.mul(builder.zext(totals, _WORDS), _repeated(builder, unit))

        first_row = builder.mul(word, word.type(WORD_BITS))
        address = _address(context, builder, sums_type, sums, first_row)
        address = builder.bitcast(address, _WORDS.as_pointer())
        before = builder.load(address, align=_WORD_ALIGNED)
        builder.store(builder.add(before, gains), address, align=_WORD_ALIGNED)

    signature = types.void(
        sums_type, bitmaps_type, types.int64, starts_type, levels_type, types.uint32
    )
    return signature, generate


@intrinsic
def add_looked_up(
    typing_context: Any,
    totals_type: Any,
    codes_type: Any,
    start_type: Any,
    levels_type: Any,
    unit_type: Any,
) -> Any:
    """To each of the 64 totals from `start` on, adds `unit` times one more than its code's level.

    `levels` has 64 bytes, so some processors look up all of the codes in one instruction.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        totals, codes, start, levels, unit = arguments
        levels_address = _address(context, builder, levels_type, levels, start.type(0))
        codes_address = _address(context, builder, codes_type, codes, start)
        _, _, features = context.codegen().magic_tuple()
        look_up = _from_a_register if "+avx512vbmi" in features.split(",") else _from_memory
        found = _BYTES(None)
        for lane, level in enumerate(look_up(builder, levels_address, codes_address)):
            found = builder.insert_element(found, level, _WORD(lane))
        # Adding here also keeps the line whole, which LLVM needs to see that it is one look-up.
        rounded_up = builder.add(found, _BYTES([1] * LINE))
        gains = builder.fmul(builder.uitofp(rounded_up, _FLOATS), _repeated(builder, unit))

        address = _address(context, builder, totals_type, totals, start)
        address = builder.bitcast(address, _FLOATS.as_pointer())
        before = builder.load(address, align=_WORD_ALIGNED)
        builder.store(builder.fadd(before, gains), address, align=_WORD_ALIGNED)

    return types.void(totals_type, codes_type, types.int64, levels_type, types.float32), generate


@intrinsic
def at_least(typing_context: Any, numbers_type: Any, start_type: Any, least_type: Any) -> Any:
    """A bit for each of the 64 float32 numbers from `start` on: whether it reaches `least`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        numbers, start, least = arguments
        address = _address(context, builder, numbers_type, numbers, start)
        line = builder.load(builder.bitcast(address, _FLOATS.as_pointer()), align=_WORD_ALIGNED)
        reaches = builder.fcmp_ordered(">=", line, _repeated(builder, least))
        return builder.bitcast(reaches, ir.IntType(LINE))

    return types.uint64(numbers_type, types.int64, types.float32), generate


@intrinsic(prefer_literal=True)
def nibble_product(
    typing_context: Any,
    packed_type: Any,
    packed_start_type: Any,
    factors_type: Any,
    factors_start_type: Any,
    size_type: Any,
) -> Any:
    """The dot product of the nibbles of `size` packed bytes with twice as many signed bytes.

    `size` is a constant number of whole lines. Each line gives its low nibbles, then its high ones.
    """
    lines = size_type.literal_value // LINE

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        packed, packed_start, factors, factors_start, _ = arguments
        packed_address = _address(context, builder, packed_type, packed, packed_start)
        factors_address = _address(context, builder, factors_type, factors, factors_start)
        halves = []
        for line in _load_lines(builder, packed_address, lines):
            halves.append(builder.and_(line, _BYTES([LOW_NIBBLE] * LINE)))
            halves.append(builder.lshr(line, _BYTES([NIBBLE_BITS] * LINE)))
        nibbles = _joined(builder, halves)
        weights = _joined(builder, _load_lines(builder, factors_address, 2 * lines))
        wide = ir.VectorType(_WORD, nibbles.type.count)
        products = builder.mul(builder.zext(nibbles, wide), builder.sext(weights, wide))
        return _call(builder, f"llvm.vector.reduce.add.v{wide.count}i32", _WORD, products)

    signature = types.int32(
        packed_type, packed_start_type, factors_type, factors_start_type, size_type
    )
    return signature, generate


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


def _call(builder: Any, name: str, result_type: Any, *arguments: Any) -> Any:
    function_type = ir.FunctionType(result_type, [each.type for each in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, arguments)


def _repeated(builder: Any, value: Any) -> Any:
    """In every lane."""
    single = builder.insert_element(ir.VectorType(value.type, LINE)(None), value, _WORD(0))
    return builder.shuffle_vector(single, single, _WORDS([0] * LINE))


def _load_lines(builder: Any, address: Any, count: int) -> list[Any]:
    first = builder.bitcast(address, _BYTES.as_pointer())
    return [builder.load(builder.gep(first, [_WORD(line)]), align=1) for line in range(count)]


def _from_a_register(builder: Any, levels_address: Any, codes_address: Any) -> Iterator[Any]:
    """The level of each code of a line. With AVX-512 VBMI, LLVM makes one instruction of it."""
    (levels,) = _load_lines(builder, levels_address, 1)
    (codes,) = _load_lines(builder, codes_address, 1)
    for lane in range(LINE):
        code = builder.zext(builder.extract_element(codes, _WORD(lane)), _INDEX)
        yield builder.extract_element(levels, code)


def _from_memory(builder: Any, levels_address: Any, codes_address: Any) -> Iterator[Any]:
    """The same for other processors, where LLVM would write the register out for each lane."""
    for lane in range(LINE):
        code = builder.zext(builder.load(builder.gep(codes_address, [_WORD(lane)])), _INDEX)
        yield builder.load(builder.gep(levels_address, [code]))


def _joined(builder: Any, lines: list[Any]) -> Any:
    """End to end, with zeros up to a power of two: only then does LLVM see a dot product."""
    power_of_two = 1 << (len(lines) - 1).bit_length()
    parts = lines + [_BYTES(None)] * (power_of_two - len(lines))
    while len(parts) > 1:
        lanes = 2 * parts[0].type.count
        in_order = ir.VectorType(_WORD, lanes)(list(range(lanes)))
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [builder.shuffle_vector(left, right, in_order) for left, right in pairs]
    return parts[0]
