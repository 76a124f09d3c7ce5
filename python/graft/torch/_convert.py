"""From ATen's nodes to ONNX's, so that graft's ONNX converters serve both."""

import functools
import operator
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import sympy
import torch
from torch.fx import Node
from torch.utils._sympy.functions import FloorDiv, Max, Min, Mod, PythonMod

from graft.torch import _onnx

Size: TypeAlias = int | sympy.Expr
Number: TypeAlias = bool | int | float | sympy.Expr
HALVES = (torch.float16, torch.bfloat16)
_SIZE_OPS = {sympy.Add: "Add", sympy.Mul: "Mul", Max: "Max", Min: "Min", Mod: "Mod", PythonMod: "Mod"}
_PACKING = {torch.float32: "f", torch.int64: "q", torch.int32: "i", torch.int8: "b", torch.uint8: "B", torch.bool: "?"}


class Unsupported(Exception):
    """The node stays with PyTorch."""


def require(condition: object) -> None:
    if not condition:
        raise Unsupported


@dataclass(frozen=True)
class Value:
    name: str
    dtype: torch.dtype
    shape: tuple[Size, ...]


def size_of(given: Any) -> Size:
    expression = given.node.expr if isinstance(given, torch.SymInt) else given
    return int(expression) if isinstance(expression, sympy.Integer) else expression


def describe(name: str, example: Any) -> Value:
    require(isinstance(example, torch.Tensor) and example.device.type == "cpu" and example.layout == torch.strided)
    require(example.dtype in _onnx.ELEMENTS and example.ndim <= 8)
    return Value(name, example.dtype, tuple(map(size_of, example.shape)))


class Builder:
    """A converter gets this and the op's arguments, and gives the name of each result, or of the first ones."""

    def __init__(self, find_symbol: Callable[["Builder", sympy.Symbol], str]) -> None:
        self.parts: list[bytes] = []
        self.result = Value("", torch.float32, ())  # the current node's first, without a name
        self.origins: dict[str, Value] = {}  # of which a value is another shape
        self._find_symbol, self._label = find_symbol, ""
        self._known: dict[object, str] = {}

    def op(self, kind: str, *inputs: Value | str, **attributes: _onnx.Attribute) -> str:
        names = [each if isinstance(each, str) else each.name for each in inputs]
        key = (kind, *names, repr(attributes))
        if key not in self._known:
            self._known[key] = f"{self._label}/{len(self._known)}"
            self.parts.append(_onnx.node(kind, self._label, names, self._known[key], attributes))
        return self._known[key]

    def constant(self, numbers: Sequence[bool | int | float], dtype: torch.dtype, shape: Sequence[int]) -> str:
        if dtype in HALVES:
            return self.op("Cast", self.constant(numbers, torch.float32, shape), to=_onnx.ELEMENTS[dtype])
        try:
            raw = struct.pack(f"<{len(numbers)}{_PACKING[dtype]}", *numbers)
        except (struct.error, OverflowError):
            raise Unsupported from None
        key = (dtype, tuple(shape), raw)
        if key not in self._known:
            self._known[key] = f"constant/{len(self._known)}"
            self.parts.append(_onnx.constant(self._known[key], dtype, shape, raw))
        return self._known[key]

    def size(self, size: Size) -> str:
        """As a list of one."""
        if isinstance(size, int | sympy.Integer):
            return self.constant([int(size)], torch.int64, [1])
        if isinstance(size, sympy.Symbol):
            return self._find_symbol(self, size)
        if isinstance(size, sympy.Pow) and size.exp.is_Integer and 0 < size.exp < 8:
            return functools.reduce(functools.partial(self.op, "Mul"), [self.size(size.base)] * int(size.exp))
        if isinstance(size, FloorDiv):
            a, b = map(self.size, size.args)
            return self.op("Div", a if size.args[0].is_nonnegative else self.op("Sub", a, self.op("Mod", a, b)), b)
        require(type(size) in _SIZE_OPS)
        return functools.reduce(functools.partial(self.op, _SIZE_OPS[type(size)]), map(self.size, size.args))

    def sizes(self, sizes: Sequence[Size]) -> str:
        if all(isinstance(each, int) for each in sizes):
            return self.constant(sizes, torch.int64, [len(sizes)])
        return self.op("Concat", *map(self.size, sizes), axis=0)

    def typed(self, given: Value | Number, dtype: torch.dtype | None = None) -> str:
        """In this type, or else the result's."""
        dtype = dtype or self.result.dtype
        if isinstance(given, sympy.Expr):
            given = Value(self.op("Squeeze", self.size(given)), torch.int64, ())
        if not isinstance(given, Value):
            require(isinstance(given, int | float))
            return self.constant([given if dtype.is_floating_point or dtype == torch.bool else int(given)], dtype, [])
        return given.name if given.dtype == dtype else self.op("Cast", given, to=_onnx.ELEMENTS[dtype])

    def reshape(self, x: Value, shape: Sequence[Size]) -> str:
        origin = self.origins.get(x.name, x)
        if origin.shape == tuple(shape):
            return origin.name
        name = self.op("Reshape", origin, self.sizes(shape), allowzero=1)
        self.origins[name] = origin
        return name

    def convert(self, node: Node, value_of: Callable[[Node], Any]) -> Value | list[Value]:
        if node.target is operator.getitem:
            results = value_of(node.args[0])
            require(isinstance(results, list) and node.args[1] < len(results))
            return results[node.args[1]]  # type: ignore[no-any-return]
        require(node.target in CONVERTERS)
        example = node.meta["val"]
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), value_of)
        is_several = isinstance(example, list | tuple)
        self.result, self._label = describe("", example[0] if is_several else example), node.name
        require(0 not in self.result.shape)
        names = CONVERTERS[node.target](self, *args, **kwargs)
        if not is_several:
            return describe(names, example)
        names = [names] if isinstance(names, str) else names
        require(all(user.target is operator.getitem and user.args[1] < len(names) for user in node.users if user.users))
        return list(map(describe, names, example))


CONVERTERS: dict[Any, Callable[..., Any]] = {}
_Converter = TypeVar("_Converter", bound=Callable[..., Any])


def converts(names: str) -> Callable[[_Converter], _Converter]:
    """`names` are as in "relu add.Tensor"."""

    def register(converter: _Converter) -> _Converter:
        for name in names.split():
            CONVERTERS[operator.attrgetter(name if "." in name else f"{name}.default")(torch.ops.aten)] = converter
        return converter

    return register
