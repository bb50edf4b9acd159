"""Operations on 256 bytes at once, for Numba kernels. LLVM maps them to the CPU's vector registers.

Only `look_up` names an x86 instruction, and it has a portable form for every other CPU.
Each operation is written as the LLVM code that replaces a call to it. Its callers leave out `emit`,
and give a `place` as an array and a tuple of indices, where the contiguous values begin.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from hxman.hamming.layout import CACHE_LINE, LANES

WORD = 64
"""How many lanes one bit mask covers."""

Value: TypeAlias = Any
"""An LLVM value."""

_BYTE = ir.IntType(8)
_SHORT = ir.IntType(16)
_INDEX = ir.IntType(32)
_BYTES = ir.VectorType(_BYTE, LANES)
# A CPU feature, the bytes of its register, and its shuffle instruction. The widest comes first.
_BYTE_SHUFFLES = (
    ("+avx512bw", 64, "llvm.x86.avx512.pshuf.b.512"),
    ("+avx2", 32, "llvm.x86.avx2.pshuf.b"),
)


class _LanesType(types.Type):  # type: ignore[misc]
    """Numba's type for a vector of `LANES` bytes."""


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _BYTES))


class _Emitter(ir.IRBuilder):  # type: ignore[misc]
    """Writes LLVM code, with shorthands for vectors."""

    def __init__(self, context: Any, block: Any) -> None:
        super().__init__(block)
        self.cpu_features = context.codegen().magic_tuple()[2].split(",")

    def read(self, place: Value, element: Any, count: int) -> Value:
        return self.load(self.bitcast(place, ir.VectorType(element, count).as_pointer()), align=1)

    def write(self, place: Value, vector: Value) -> None:
        self.store(vector, self.bitcast(place, vector.type.as_pointer()), align=1)

    def intrinsic(self, name: str, *values: Value, result: Any = None) -> Value:
        """Call an LLVM intrinsic. By default its result has the type of its first value."""
        kind = ir.FunctionType(result or values[0].type, [value.type for value in values])
        return self.call(cgutils.get_or_insert_function(self.module, kind, name), values)

    def pick(self, lanes: Sequence[int], first: Value, second: Value = None) -> Value:
        order = ir.VectorType(_INDEX, len(lanes))(list(lanes))
        return self.shuffle_vector(first, second or first, order)

    def split(self, vector: Value, width: int) -> list[Value]:
        return [self.pick(range(at, at + width), vector) for at in range(0, LANES, width)]

    def mask_below(self, vector: Value, bound: Value) -> Value:
        narrow = self.trunc(bound, vector.type.element)
        count = vector.type.count
        bounds = self.pick([0] * count, self.insert_element(vector.type(None), narrow, _INDEX(0)))
        return self.bitcast(self.icmp_unsigned("<", vector, bounds), ir.IntType(count))


def _operation(result: Any) -> Callable[[Callable[..., Value]], Callable[..., Any]]:
    """Turn a function that writes LLVM code into one that a kernel can call."""

    def define(write: Callable[..., Value]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Value:
            kinds = signature.args[0]
            values = cgutils.unpack_tuple(builder, packed[0])
            if kinds and isinstance(kinds[0], types.Array):
                array = context.make_array(kinds[0])(context, builder, values[0])
                indices = cgutils.unpack_tuple(builder, values[1])
                values[:2] = [cgutils.get_item_pointer(context, builder, kinds[0], array, indices)]
            answer = write(_Emitter(context, builder.block), *values)
            builder.position_at_end(builder.block)  # Past what the emitter wrote.
            return context.get_dummy_value() if answer is None else answer

        def signature(_context: Any, *kinds: Any) -> Any:
            return result(types.StarArgTuple.from_types(kinds)), generate

        return intrinsic(signature)

    return define


@_operation(_LANES)
def zeros(_emit: _Emitter) -> Value:
    """Return a zero in every lane."""
    return _BYTES(None)


@_operation(_LANES)
def load(emit: _Emitter, place: Value) -> Value:
    """Read a byte for every lane."""
    return emit.read(place, _BYTE, LANES)


@_operation(types.none)
def prefetch(emit: _Emitter, place: Value) -> None:
    """Hint that a `load` will follow. The place need not exist."""
    as_data_in_every_cache = [_INDEX(0), _INDEX(3), _INDEX(1)]
    for at in range(0, LANES, CACHE_LINE):
        line = emit.gep(place, [_INDEX(at)])
        emit.intrinsic("llvm.prefetch.p0", line, *as_data_in_every_cache, result=ir.VoidType())


@_operation(types.none)
def store(emit: _Emitter, place: Value, lanes: Value) -> None:
    """Write the byte of every lane."""
    emit.write(place, lanes)


@_operation(_LANES)
def low_nibbles(emit: _Emitter, lanes: Value) -> Value:
    """Return the low four bits of each lane."""
    return emit.and_(lanes, _BYTES([15] * LANES))


@_operation(_LANES)
def high_nibbles(emit: _Emitter, lanes: Value) -> Value:
    """Return the high four bits of each lane."""
    return emit.lshr(lanes, _BYTES([4] * LANES))


@_operation(_LANES)
def add(emit: _Emitter, first: Value, second: Value) -> Value:
    """Add lane by lane. Sums stop at 255."""
    return emit.intrinsic(f"llvm.uadd.sat.v{LANES}i8", first, second)


@_operation(_LANES)
def look_up(emit: _Emitter, place: Value, nibbles: Value) -> Value:
    """Return each nibble's entry in a table of 16 bytes."""
    table = emit.read(place, _BYTE, 16)
    for feature, width, shuffle in _BYTE_SHUFFLES:
        if feature in emit.cpu_features:
            repeated = emit.pick([*range(16)] * (width // 16), table)
            parts = [emit.intrinsic(shuffle, repeated, part) for part in emit.split(nibbles, width)]
            break
    else:
        parts = [_look_up_by_lane(emit, table, part) for part in emit.split(nibbles, 16)]
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [emit.pick(both, *pair) for pair in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def _look_up_by_lane(emit: _Emitter, table: Value, nibbles: Value) -> Value:
    """LLVM knows this pattern as Arm's TBL and as SSSE3's PSHUFB."""
    entries = table.type(None)
    for lane in map(_INDEX, range(16)):
        entry = emit.extract_element(table, emit.extract_element(nibbles, lane))
        entries = emit.insert_element(entries, entry, lane)
    return entries


@_operation(types.boolean)
def any_below(emit: _Emitter, lanes: Value, bound: Value) -> Value:
    """Return whether any lane is below the bound."""
    least, *others = emit.split(lanes, WORD)
    for other in others:
        least = emit.intrinsic(f"llvm.umin.v{WORD}i8", least, other)
    mask = emit.mask_below(least, bound)
    return emit.icmp_unsigned("!=", mask, mask.type(0))


@_operation(types.none)
def add_to(emit: _Emitter, place: Value, lanes: Value) -> None:
    """Add to 16-bit totals."""
    totals = emit.read(place, _SHORT, LANES)
    emit.write(place, emit.add(totals, emit.zext(lanes, totals.type)))


@_operation(types.uint64)
def mask_below(emit: _Emitter, place: Value, bound: Value) -> Value:
    """Return a bit for each of `WORD` 16-bit totals, which is set if it is below the bound."""
    return emit.mask_below(emit.read(place, _SHORT, WORD), bound)


@_operation(types.int64)
def first_lane(emit: _Emitter, mask: Value) -> Value:
    """Return the position of the lowest bit that is set. There must be one."""
    return emit.cttz(mask, ir.IntType(1)(1))
