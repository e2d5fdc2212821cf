"""What a kernel cannot say in Python: counters that threads share, and arrays without reference counts."""

from typing import Any

from numba import types
from numba.extending import intrinsic, overload


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


@intrinsic  # type: ignore[untyped-decorator]
def publish(_: Any, counters: Any, at: Any, value: Any) -> Any:
    """counters[at] = value. A thread that then `observe`s it also sees all that this one wrote before."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store_atomic(arguments[2], _address(context, builder, signature, arguments), "release", 8)

    return types.void(counters, types.intp, types.int64), build


@intrinsic  # type: ignore[untyped-decorator]
def observe(_: Any, counters: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_address(context, builder, signature, arguments), "acquire", 8)

    return types.int64(counters, types.intp), build


@intrinsic  # type: ignore[untyped-decorator]
def _uncounted(_: Any, items: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        borrowed = arguments[0]
        for at, kind in enumerate(items):
            if isinstance(kind, types.Array):
                view = context.make_array(kind)(context, builder, builder.extract_value(borrowed, at))
                view.meminfo = view.meminfo.type(None)
                borrowed = builder.insert_value(borrowed, view._getvalue(), at)
        return borrowed

    return items(items), build


def borrow(items: Any) -> Any:
    """The same tuple, with arrays whose slices cost no atomic counting. It must be an argument, and so kept alive."""
    return items


@overload(borrow, inline="always")
def _compiled_borrow(items):  # type: ignore[no-untyped-def]  # Numba compares the two signatures
    return lambda items: _uncounted(items)
