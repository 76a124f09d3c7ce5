"""Element-wise ops. Operands take the type that PyTorch promotes them to."""

import functools
from typing import Any, TypeAlias

import sympy
import torch

from graft.torch._convert import HALVES, Builder, Number, Value, converts, require

Operand: TypeAlias = Value | Number


def _unary(kind: str, attributes: dict[str, float], b: Builder, x: Value) -> str:
    require(b.result.dtype.is_floating_point or kind in ("Abs", "Neg", "Relu"))
    return b.op(kind, b.typed(x), **attributes)


for _kind in "Abs Ceil Cos Erf Exp Floor Log Mish Neg Reciprocal Relu Round Sigmoid Sin Sqrt Tanh HardSwish".split():  # noqa: SIM905
    converts(_kind.lower())(functools.partial(_unary, _kind, {}))
converts("hardsigmoid")(functools.partial(_unary, "HardSigmoid", {"alpha": 1 / 6}))


def _inner_type(b: Builder, *operands: Operand) -> torch.dtype:
    """PyTorch does not round a number, or a tensor without axes, to a half before it computes."""
    is_alike = all(isinstance(each, Value) and each.dtype == b.result.dtype for each in operands)
    return torch.float32 if b.result.dtype in HALVES and not is_alike else b.result.dtype


def _narrow(b: Builder, name: str, dtype: torch.dtype) -> str:
    return b.typed(Value(name, dtype, b.result.shape))


def _binary(kind: str, b: Builder, x: Operand, y: Operand, alpha: Number = 1, rounding_mode: str | None = None) -> str:
    require(rounding_mode is None)
    if b.result.dtype == torch.bool:
        require(alpha == 1 and kind in ("Add", "Mul", "Max", "Min"))
        return b.op("Or" if kind in ("Add", "Max") else "And", b.typed(x), b.typed(y))
    require(kind != "Pow" or b.result.dtype.is_floating_point)
    dtype = _inner_type(b, x, y, *[alpha] * (alpha != 1))
    right = b.typed(y, dtype) if alpha == 1 else b.op("Mul", b.typed(y, dtype), b.typed(alpha, dtype))
    return _narrow(b, b.op(kind, b.typed(x, dtype), right), dtype)


for _kind, _names in {
    "Add": "add.Tensor add.Scalar",
    "Sub": "sub.Tensor sub.Scalar",
    "Mul": "mul.Tensor mul.Scalar",
    "Div": "div.Tensor div.Scalar div.Tensor_mode",
    "Pow": "pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar",
    "Max": "maximum",
    "Min": "minimum",
}.items():
    converts(_names)(functools.partial(_binary, _kind))


@converts("fmod.Scalar")
def _fmod(b: Builder, x: Value, divisor: Number) -> str:
    require(b.result.dtype not in HALVES and isinstance(divisor, int | float) and divisor)
    return b.op("Mod", b.typed(x), b.typed(divisor), fmod=1)


def _stand_in(given: Operand) -> Any:
    if isinstance(given, Value):
        return torch.empty([1] * bool(given.shape), dtype=given.dtype, device="meta")
    return 1 if isinstance(given, sympy.Expr) else given


def _compare(kind: str, is_negated: bool, b: Builder, x: Operand, y: Operand) -> str:
    dtype = torch.result_type(_stand_in(x), _stand_in(y))
    dtype = torch.int32 if dtype == torch.bool else dtype
    name = b.op(kind, b.typed(x, dtype), b.typed(y, dtype))
    return b.op("Not", name) if is_negated else name


for _name, _kind in dict(
    eq="Equal", ne="Equal", lt="Less", le="LessOrEqual", gt="Greater", ge="GreaterOrEqual"
).items():
    converts(f"{_name}.Tensor {_name}.Scalar")(functools.partial(_compare, _kind, _name == "ne"))


def _logical(kind: str, b: Builder, *operands: Operand) -> str:
    require(b.result.dtype == torch.bool)
    return b.op(kind, *map(b.typed, operands))


for _kind in "And", "Or", "Xor":
    converts(f"logical_{_kind.lower()} bitwise_{_kind.lower()}.Tensor")(functools.partial(_logical, _kind))
converts("logical_not bitwise_not")(functools.partial(_logical, "Not"))


@converts("where.self")
def _where(b: Builder, condition: Value, x: Operand, y: Operand) -> str:
    return b.op("Where", b.typed(condition, torch.bool), b.typed(x), b.typed(y))


@converts("clamp")
def _clamp(b: Builder, x: Value, min: Number | None = None, max: Number | None = None) -> str:
    return b.op("Clip", b.typed(x), *("" if each is None else b.typed(each) for each in (min, max)))


@converts("hardtanh")
def _hardtanh(b: Builder, x: Value, min_val: Number = -1, max_val: Number = 1) -> str:
    return _clamp(b, x, min_val, max_val)


@converts("rsqrt")
def _rsqrt(b: Builder, x: Value) -> str:
    return _narrow(b, b.op("Reciprocal", b.op("Sqrt", b.typed(x, torch.float32))), torch.float32)


@converts("silu")
def _silu(b: Builder, x: Value) -> str:
    wide = b.typed(x, torch.float32)
    return _narrow(b, b.op("Mul", wide, b.op("Sigmoid", wide)), torch.float32)


@converts("gelu")
def _gelu(b: Builder, x: Value, approximate: str = "none") -> str:
    return b.op("Gelu", x, approximate=approximate)


@converts("leaky_relu")
def _leaky_relu(b: Builder, x: Value, negative_slope: float = 0.01) -> str:
    return b.op("LeakyRelu", x, alpha=float(negative_slope))


@converts("elu")
def _elu(b: Builder, x: Value, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> str:
    require(input_scale == 1)
    return b.op("Selu", x, alpha=float(alpha), gamma=float(scale))


@converts("isnan")
def _isnan(b: Builder, x: Value) -> str:
    return b.op("IsNaN", b.typed(x, torch.float32))


@converts("_to_copy clone lift_fresh_copy")
def _copy(b: Builder, x: Value, **_: object) -> str:
    return b.typed(x)
