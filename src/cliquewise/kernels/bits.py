"""Single instructions on 64-bit words, and the popcount of whole bit vectors."""

import itertools
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from cliquewise.kernels.jit import inlined

WORD = ir.IntType(64)
BLOCK_WORDS = 8
BLOCK = ir.VectorType(WORD, BLOCK_WORDS)
TILE = 4
NO_BITS = np.uint64(0)
ALL_BITS = np.uint64(2**64 - 1)
# With AVX2 alone, counting a vector's bits takes seven instructions.
SLOW_POPCOUNT = binding.get_process_triple().startswith("x86") and not binding.get_host_cpu_features().get(
    "avx512vpopcntdq"
)


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


@intrinsic
def popcount(typing: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, args: builder.cttz(args[0], cgutils.false_bit)


@inlined
def bit(position: int) -> np.uint64:
    return np.uint64(1) << np.uint64(position & 63)


@inlined
def without_lowest(word: np.uint64) -> np.uint64:
    return word & (word - np.uint64(1))


@intrinsic
def matches(typing: Any, codes: Any, start: Any, state: Any) -> Any:
    """A word with a bit for each of the 64 codes from `start` on, which is set if that code is `state`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.gep(context.make_array(codes)(context, builder, args[0]).data, [args[1]])
        vector = ir.VectorType(first.type.pointee, 64)
        found = builder.load(builder.bitcast(first, vector.as_pointer()), align=1)
        wanted = builder.insert_element(vector(None), builder.trunc(args[2], vector.element), WORD(0))
        wanted = builder.shuffle_vector(wanted, wanted, ir.VectorType(ir.IntType(32), 64)(None))
        return builder.bitcast(builder.icmp_unsigned("==", found, wanted), WORD)

    return (types.uint64(codes, types.int64, types.int64), emit) if codes.layout == "C" else None


def _block(builder: Any, address: Any, index: Any) -> Any:
    return builder.gep(builder.inttoptr(address, BLOCK.as_pointer()), [index])


def _add_bits(builder: Any, total: Any, block: Any) -> None:
    builder.store(builder.add(builder.load(total), call_llvm(builder, "llvm.ctpop.v8i64", BLOCK, block)), total)


def _sum(builder: Any, total: Any) -> Any:
    return call_llvm(builder, "llvm.vector.reduce.add.v8i64", WORD, builder.load(total))


def _zeros(builder: Any, count: int) -> list[Any]:
    return [cgutils.alloca_once_value(builder, ir.Constant(BLOCK, None)) for _ in range(count)]


def _carry(builder: Any, digits: Any, first: Any, second: Any) -> Any:
    """Add two blocks to a block of binary digits, bit by bit, and return the carries."""
    old, odd = builder.load(digits), builder.xor(first, second)
    builder.store(builder.xor(old, odd), digits)
    return builder.or_(builder.and_(first, second), builder.and_(old, odd))


def _count_product(builder: Any, left: Any, right: Any, blocks: Any, target: Any = None) -> Any:
    """Emit the count of the bits of `left & right`. Harley and Seal's adders need one slow popcount for four blocks."""

    def product(index: Any) -> Any:
        both = builder.and_(*(builder.load(_block(builder, address, index), align=8) for address in (left, right)))
        if target is not None:
            builder.store(both, _block(builder, target, index), align=8)
        return both

    (total, ones, twos), added = _zeros(builder, 3), builder.and_(blocks, WORD(-4 * SLOW_POPCOUNT))
    with builder.if_then(builder.icmp_signed(">", added, WORD(0))):
        with cgutils.for_range_slice(builder, WORD(0), added, WORD(4)) as (index, _):
            a, b, c, d = (product(builder.add(index, WORD(step))) for step in range(4))
            _add_bits(builder, total, _carry(builder, twos, _carry(builder, ones, a, b), _carry(builder, ones, c, d)))
        for digits in (twos, ones):
            builder.store(builder.add(builder.load(total), builder.load(total)), total)
            _add_bits(builder, total, builder.load(digits))
    with cgutils.for_range_slice(builder, added, blocks, WORD(1)) as (index, _):
        _add_bits(builder, total, product(index))
    return _sum(builder, total)


@intrinsic
def count_both(typing: Any, left: Any, right: Any, blocks: Any) -> Any:
    """The number of bits set in both of the vectors at two addresses, each `blocks` x 512 bits long."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _count_product(builder, *args)

    return types.int64(types.int64, types.int64, types.int64), emit


@intrinsic
def keep_both(typing: Any, left: Any, right: Any, blocks: Any, target: Any) -> Any:
    """As `count_both`, and write the common bits to the address `target`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _count_product(builder, *args)

    return types.int64(types.int64, types.int64, types.int64, types.int64), emit


def _sums(builder: Any, totals: list[Any]) -> Any:
    """A vector of the 32-bit sums of sixteen blocks. Summing each by itself takes three times the instructions."""
    blocks = [builder.load(total) for total in totals]
    high = ir.Constant(BLOCK, [32] * BLOCK_WORDS)
    blocks = [builder.add(even, builder.shl(odd, high)) for even, odd in zip(blocks[::2], blocks[1::2])]
    while len(blocks) > 1:
        blocks = [
            builder.add(*(_lanes(builder, left, right, range(first, 2 * BLOCK_WORDS, 2)) for first in (0, 1)))
            for left, right in zip(blocks[::2], blocks[1::2])
        ]
    return builder.bitcast(blocks[0], ir.VectorType(ir.IntType(32), 2 * BLOCK_WORDS))


def _lanes(builder: Any, left: Any, right: Any, places: range) -> Any:
    """A vector of these lanes of two others, end to end."""
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(ir.IntType(32), len(places)), list(places)))


@intrinsic
def count_tile(typing: Any, left: Any, right: Any, stride: Any, blocks: Any, target: Any, target_stride: Any) -> Any:
    """`count_both` for TILE x TILE vectors that lie `stride` bytes apart, with every sum kept in a register.

    The counts are written as rows of uint32, `target_stride` bytes apart.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        totals = _zeros(builder, TILE * TILE)
        starts = [[builder.add(first, builder.mul(args[2], WORD(step))) for step in range(TILE)] for first in args[:2]]
        with cgutils.for_range(builder, args[3]) as loop:
            sides = [[builder.load(_block(builder, start, loop.index), align=8) for start in side] for side in starts]
            for total, (left, right) in zip(totals, itertools.product(*sides)):
                _add_bits(builder, total, builder.and_(left, right))
        counts = _sums(builder, totals)
        for down in range(TILE):
            row = _lanes(builder, counts, counts, range(down * TILE, (down + 1) * TILE))
            address = builder.add(args[4], builder.mul(args[5], WORD(down)))
            builder.store(row, builder.inttoptr(address, row.type.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.none(*[types.int64] * 6), emit
