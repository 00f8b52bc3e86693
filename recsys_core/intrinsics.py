"""Three steps that numba has no words for. LLVM turns each into the best instructions of any processor."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

STRIDE = 32
_INT = ir.IntType(32)


@intrinsic
def not_below(typing: Any, values: Any, start: Any, floor: Any) -> Any:
    """One bit for each of STRIDE contiguous floats, set for a NaN too."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = ir.VectorType(ir.FloatType(), STRIDE)
        address = builder.gep(context.make_array(values)(context, builder, arguments[0]).data, [arguments[1]])
        loaded = builder.load(builder.bitcast(address, lanes.as_pointer()), align=4)
        first = builder.insert_element(lanes(None), arguments[2], _INT(0))
        floors = builder.shuffle_vector(first, first, ir.VectorType(_INT, STRIDE)(None))
        return builder.bitcast(builder.fcmp_unordered(">=", loaded, floors), _INT)

    return numba.uint32(values, numba.int64, numba.float32), build


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return bits(bits), build


@intrinsic
def prefetch_cell(typing: Any, table: Any, row: Any, column: Any) -> Any:
    """Start fetching it into the cache, and go on."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(table)(context, builder, arguments[0])
        address = cgutils.get_item_pointer(context, builder, table, array, arguments[1:])
        shape = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(hint, [address, _INT(0), _INT(3), _INT(1)])
        return context.get_dummy_value()

    return numba.void(table, numba.int64, numba.int64), build
