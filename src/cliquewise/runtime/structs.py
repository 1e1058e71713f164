"""Pass a named tuple of arrays to a kernel by reference.

Numba passes it by value, as seven words for each array. A helper then has hundreds of arguments, which are slow to
compile and to call. Inside a kernel such a tuple is read by its fields' names, and cannot be unpacked or made.
"""

import hashlib
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, models, register_model, unbox


class Struct(types.Type):
    """The address of a named tuple's fields, which do not change during the call."""

    def __init__(self, title: str, fields: dict[str, Any]) -> None:
        self.fields = fields
        digest = hashlib.sha256(repr(fields).encode()).hexdigest()[:16]
        super().__init__(f"{title}_{digest}")


def by_reference(kind: Any) -> Any:
    """A struct in place of a named tuple that holds arrays. Any other type stays as it is."""
    if not isinstance(kind, types.BaseNamedTuple):
        return kind
    fields = dict(zip(kind.fields, map(by_reference, kind)))
    if not any(isinstance(field, types.Array | Struct) for field in fields.values()):
        return kind
    return Struct(kind.instance_class.__name__, fields)


@register_model(Struct)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Struct) -> None:
        super().__init__(manager, kind, cgutils.voidptr_t)


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = Struct

    def generic_resolve(self, kind: Struct, name: str) -> Any:
        return kind.fields.get(name)


def _layout(context: Any, kind: Struct) -> Any:
    return ir.LiteralStructType([context.get_value_type(field) for field in kind.fields.values()])


@lower_getattr_generic(Struct)
def _read_field(context: Any, builder: Any, kind: Struct, address: Any, name: str) -> Any:
    fields = builder.bitcast(address, _layout(context, kind).as_pointer())
    value = builder.load(cgutils.gep_inbounds(builder, fields, 0, list(kind.fields).index(name)))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))  # or it could not leave a loop that stores
    return value


@unbox(Struct)
def _unbox(kind: Struct, named_tuple: Any, unboxing: Any) -> Any:
    """The fields lie on the stack of the function that Python calls."""
    builder = unboxing.builder
    fields = cgutils.alloca_once(builder, _layout(unboxing.context, kind))
    failed = cgutils.false_bit
    for place, field in enumerate(kind.fields.values()):
        item = unboxing.pyapi.tuple_getitem(named_tuple, place)
        slot = cgutils.gep_inbounds(builder, fields, 0, place)
        if isinstance(field, types.Array):
            status = unboxing.pyapi.numba_array_adaptor(item, builder.bitcast(slot, cgutils.voidptr_t))
            failed = builder.or_(failed, cgutils.is_not_null(builder, status))
        else:
            native = unboxing.unbox(field, item)
            builder.store(native.value, slot)
            failed = builder.or_(failed, native.is_error)
    return NativeValue(builder.bitcast(fields, cgutils.voidptr_t), is_error=failed)
