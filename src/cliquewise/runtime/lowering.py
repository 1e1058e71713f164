"""Short LLVM code for what kernels mostly consist of: ranges, and the items, rows and slices of contiguous arrays.

Numba's own takes about four times the instructions, for strides, steps and reference counts that are not there, and
the time of compiling goes by their number. Anything else is left to numba. This uses parts of it that are not public.
"""

import operator
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.lowering import Lower
from numba.np.arrayobj import load_item, store_item

# Places in numba's structure of an array.
_SIZE, _ITEM_SIZE, _DATA, _SHAPE, _STRIDES = range(2, 7)
_ATTRIBUTES = {"size": _SIZE, "shape": _SHAPE}
# And in those of a range and of its iterator, whose first is the address of the next number.
_START, _STOP, _STEP = range(3)
_ZERO = cgutils.intp_t(0)


@cache
def builtin_signature(typing: Any, function: Any, arguments: tuple[Any, ...]) -> Any:
    """Of a built-in function or operator. Numba would search its templates at every use."""
    return typing.resolve_function_type(function, arguments, {})


def _packed(builder: Any, kind: Any, parts: dict[Any, Any]) -> Any:
    """A structure with these parts at their places, and zero elsewhere."""
    value = ir.Constant(kind, None)
    for place, part in parts.items():
        value = builder.insert_value(value, part, place)
    return value


class LeanLower(Lower):
    """Numba's `lowering_class`. Negative indices and slices out of range mean what they do in Python."""

    def lower_expr(self, result: Any, expression: Any) -> Any:
        operation = expression.op
        if operation not in ("getattr", "getiter", "iternext", "pair_first", "pair_second"):
            return super().lower_expr(result, expression)
        name = expression.value.name
        kind = self.typeof(name)
        if isinstance(kind, types.Pair):
            return self.builder.extract_value(self.loadvar(name), int(operation == "pair_second"))
        if operation == "getattr" and isinstance(kind, types.Array) and expression.attr in _ATTRIBUTES:
            return self.builder.extract_value(self.loadvar(name), _ATTRIBUTES[expression.attr])
        if operation == "getiter" and isinstance(kind, types.RangeType):
            return self._start_range(self.loadvar(name), result)
        if operation == "iternext" and isinstance(kind, types.RangeIteratorType):
            return self._step_range(self.loadvar(name), kind, result)
        return super().lower_expr(result, expression)

    def lower_binop(self, result: Any, expression: Any, operation: Any) -> Any:
        """Without numba's search for forms that take a constant, of which a square is the only one that matters."""
        signature = self.fndesc.calltypes[expression]
        if operation is operator.pow and expression.static_rhs == 2:
            base = self._cast_var(expression.lhs, result)
            return (self.builder.fmul if isinstance(result, types.Float) else self.builder.mul)(base, base)
        operands = [self._cast_var(*each) for each in zip((expression.lhs, expression.rhs), signature.args)]
        typing = self.context.typing_context
        function = typing.resolve_value_type(operation)
        implementation = self.context.get_function(function, builtin_signature(typing, function, signature.args))
        value = implementation(self.builder, operands)
        return self.context.cast(self.builder, value, signature.return_type, result)

    def alloca_lltype(self, name: str, kind: Any, datamodel: Any = None) -> Any:
        """Without working out its size for a debugger."""
        return cgutils.alloca_once(self.builder, kind, name=name)

    def _start_range(self, numbers: Any, iterator: Any) -> Any:
        builder = self.builder
        start, stop, step = cgutils.unpack_tuple(builder, numbers, 3)
        following = cgutils.alloca_once(builder, start.type)
        builder.store(start, following)
        return _packed(builder, self.context.get_value_type(iterator), {_START: following, _STOP: stop, _STEP: step})

    def _step_range(self, iterator: Any, kind: Any, result: Any) -> Any:
        """The next number, and whether it is in the range."""
        builder = self.builder
        following, stop, step = cgutils.unpack_tuple(builder, iterator, 3)
        number = builder.load(following)
        builder.store(builder.add(number, step), following)
        if kind.yield_type.signed:
            rises = builder.icmp_signed(">", step, step.type(0))
            is_in = builder.select(rises, *(builder.icmp_signed(side, number, stop) for side in "<>"))
        else:
            is_in = builder.icmp_unsigned("<", number, stop)
        return _packed(builder, self.context.get_value_type(result), {0: number, 1: is_in})

    def _is_plain(self, array: Any, index: Any) -> bool:
        """Whether it is a contiguous array, with whole numbers or one slice. Only numba's code can check bounds."""
        kind = self.typeof(array.name)
        if not isinstance(kind, types.Array) or kind.layout != "C" or not kind.ndim or self.context.enable_boundscheck:
            return False
        index_kind = self.typeof(index.name)
        parts = index_kind if isinstance(index_kind, types.BaseTuple) else [index_kind]
        return bool(index_kind == types.slice2_type or all(isinstance(part, types.Integer) for part in parts))

    def lower_getitem(self, result: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
        if not self._is_plain(array, index):
            return super().lower_getitem(result, expression, array, index, signature)
        kind = self.typeof(array.name)
        found = signature.return_type
        first, shape = self._locate(array, index)
        if shape:
            return self.context.cast(self.builder, self._view(array, found, first, shape), found, result)
        return self.context.cast(self.builder, load_item(self.context, self.builder, kind, first), found, result)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> None:
        if not self._is_plain(array, index) or not isinstance(self.typeof(value.name), types.Number | types.Boolean):
            super().lower_setitem(array, index, value, signature)
            return
        kind = self.typeof(array.name)
        item = self._cast_var(value, kind.dtype)
        first, shape = self._locate(array, index)
        if not shape:
            store_item(self.context, self.builder, kind, item, first)
            return
        with cgutils.for_range(self.builder, self._product(shape)) as loop:
            store_item(self.context, self.builder, kind, item, self.builder.gep(first, [loop.index]))

    def _locate(self, array: Any, index: Any) -> tuple[Any, list[Any]]:
        """The address of the first item that an index picks, and the shape of what it picks: empty for one item."""
        builder = self.builder
        whole = self.loadvar(array.name)
        shape = [builder.extract_value(whole, [_SHAPE, axis]) for axis in range(self.typeof(array.name).ndim)]
        picked = self.loadvar(index.name)
        kind = self.typeof(index.name)
        if kind == types.slice2_type:
            start, stop = (self._clamped(builder.extract_value(picked, end), shape[0]) for end in (_START, _STOP))
            length = builder.select(builder.icmp_signed(">", stop, start), builder.sub(stop, start), _ZERO)
            offset = self._product([start, *shape[1:]])
            left = [length, *shape[1:]]
        else:
            several = isinstance(kind, types.BaseTuple)
            parts = zip(cgutils.unpack_tuple(builder, picked), kind) if several else [(picked, kind)]
            positions = [self._position(*part, length) for part, length in zip(parts, shape)]
            offset = positions[0]
            for position, length in zip(positions[1:], shape[1:]):
                offset = builder.add(builder.mul(offset, length), position)
            left = shape[len(positions) :]
            offset = self._product([offset, *left])
        return builder.gep(builder.extract_value(whole, _DATA), [offset]), left

    def _view(self, array: Any, kind: Any, first: Any, shape: list[Any]) -> Any:
        """An array of the last axes of another."""
        builder = self.builder
        whole = self.loadvar(array.name)
        dropped = self.typeof(array.name).ndim - len(shape)
        parts: dict[Any, Any] = {_SIZE: self._product(shape), _DATA: first}
        parts[_ITEM_SIZE] = builder.extract_value(whole, _ITEM_SIZE)
        for axis, length in enumerate(shape):
            parts[_SHAPE, axis] = length
            parts[_STRIDES, axis] = builder.extract_value(whole, [_STRIDES, dropped + axis])
        return _packed(builder, self.context.get_value_type(kind), parts)

    def _from_the_end(self, position: Any, length: Any) -> Any:
        builder = self.builder
        return builder.select(builder.icmp_signed("<", position, _ZERO), builder.add(position, length), position)

    def _position(self, index: Any, kind: Any, length: Any) -> Any:
        position = self.context.cast(self.builder, index, kind, types.intp)
        return self._from_the_end(position, length) if kind.signed else position

    def _clamped(self, bound: Any, length: Any) -> Any:
        builder = self.builder
        bound = self._from_the_end(bound, length)
        bound = builder.select(builder.icmp_signed("<", bound, _ZERO), _ZERO, bound)
        return builder.select(builder.icmp_signed("<", bound, length), bound, length)

    def _product(self, factors: list[Any]) -> Any:
        product = factors[0]
        for factor in factors[1:]:
            product = self.builder.mul(product, factor)
        return product
