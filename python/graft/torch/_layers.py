"""Products, windows, norms and reductions."""

import functools
from collections.abc import Sequence

import torch

from graft.torch._convert import Builder, Number, Size, Value, converts, require


def _product(b: Builder, x: Value, y: Value) -> Value:
    """PyTorch flattens a linear layer's rows. Their axes may each have padding, so the product takes them apart."""
    require(b.result.dtype.is_floating_point and x.dtype == y.dtype == b.result.dtype and 0 not in x.shape)
    rows, columns = b.origins.get(x.name, x), b.origins.get(y.name, y)
    if len(y.shape) == 2 and len(rows.shape) > 2 and rows.shape[-1] == x.shape[-1]:
        x = rows
    elif (
        len(y.shape) == 3
        and rows.shape[:-2] == columns.shape[:-2]
        and (rows.shape[-2:], columns.shape[-2:]) == (x.shape[1:], y.shape[1:])
    ):
        x, y = rows, columns
    return Value(b.op("MatMul", x, y), x.dtype, (*x.shape[:-1], y.shape[-1]))


@converts("mm bmm")
def _mm(b: Builder, x: Value, y: Value) -> str:
    return b.reshape(_product(b, x, y), b.result.shape)


@converts("addmm")
def _addmm(b: Builder, bias: Value, x: Value, y: Value, beta: Number = 1, alpha: Number = 1) -> str:
    require(
        isinstance(alpha, int | float) and isinstance(beta, int | float) and b.result.dtype.is_floating_point and beta
    )
    if len(bias.shape) > 1 or (alpha, beta) != (1, 1):
        return b.op("Gemm", x, y, bias, alpha=float(alpha), beta=float(beta))
    product = _product(b, x, y)
    return b.reshape(Value(b.op("Add", product, bias), product.dtype, product.shape), b.result.shape)


@converts("_scaled_dot_product_flash_attention_for_cpu")
def _attention(
    b: Builder,
    queries: Value,
    keys: Value,
    values: Value,
    dropout_p: float = 0,
    is_causal: bool = False,
    attn_mask: Value | None = None,
    scale: float | None = None,
) -> str:
    require(not dropout_p and isinstance(scale, int | float | None) and queries.shape[0] == keys.shape[0])
    require(not attn_mask or attn_mask.shape[-1] == keys.shape[2])
    scaling = {} if scale is None else {"scale": float(scale)}
    return b.op("Attention", queries, keys, values, attn_mask or "", is_causal=int(is_causal), **scaling)


def _for_each_axis(x: Value, numbers: Sequence[int] | int) -> list[int]:
    listed = [numbers] if isinstance(numbers, int) else list(numbers)
    require(all(isinstance(each, int) for each in listed))
    return listed * (len(x.shape) - 2) if len(listed) == 1 else listed


@converts("convolution")
def _convolution(
    b: Builder,
    x: Value,
    weights: Value,
    bias: Value | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> str:
    require(x.dtype.is_floating_point and isinstance(groups, int) and len(x.shape) == len(weights.shape))
    more = {"output_padding": _for_each_axis(x, output_padding)} if transposed else {}
    return b.op(
        "ConvTranspose" if transposed else "Conv",
        x,
        weights,
        b.typed(bias) if bias else "",
        strides=_for_each_axis(x, stride),
        pads=_for_each_axis(x, padding) * 2,
        dilations=_for_each_axis(x, dilation),
        group=groups,
        **more,
    )


def _window(
    x: Value, kernel: Sequence[int], stride: Sequence[int], padding: Sequence[int] | int
) -> dict[str, list[int]]:
    require(len(x.shape) == 4 and x.dtype.is_floating_point)
    return {
        "kernel_shape": _for_each_axis(x, kernel),
        "strides": _for_each_axis(x, stride or kernel),
        "pads": _for_each_axis(x, padding) * 2,
    }


@converts("max_pool2d_with_indices")
def _max_pool(
    b: Builder,
    x: Value,
    kernel: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] | int = 0,
    dilation: Sequence[int] | int = 1,
    ceil_mode: bool = False,
) -> str:
    return b.op(
        "MaxPool",
        x,
        dilations=_for_each_axis(x, dilation),
        ceil_mode=int(ceil_mode),
        **_window(x, kernel, stride, padding),
    )


@converts("avg_pool2d")
def _average_pool(
    b: Builder,
    x: Value,
    kernel: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] | int = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> str:
    require(divisor_override is None)
    window = _window(x, kernel, stride, padding)
    return b.op("AveragePool", x, ceil_mode=int(ceil_mode), count_include_pad=int(count_include_pad), **window)


@converts("_adaptive_avg_pool2d")
def _adaptive_pool(b: Builder, x: Value, sizes: Sequence[Size]) -> str:
    pairs = list(zip(x.shape[-2:], sizes, strict=True))
    require(all(isinstance(whole, int) and isinstance(count, int) and whole % count == 0 for whole, count in pairs))
    return _average_pool(b, x, [whole // count for whole, count in pairs])


@converts("_native_batch_norm_legit_no_training")
def _batch_norm(
    b: Builder, x: Value, weight: Value | None, bias: Value | None, mean: Value, variance: Value, _: float, eps: float
) -> str:
    ones, zeros = (b.op("Expand", b.typed(each, mean.dtype), b.sizes(mean.shape)) for each in (1, 0))
    return b.op("BatchNormalization", x, weight or ones, bias or zeros, mean, variance, epsilon=float(eps))


def _scale_and_shift(b: Builder, weight: Value | None, bias: Value | None, shape: Sequence[Size]) -> list[str]:
    return [
        b.typed(given) if given else b.op("Expand", b.typed(otherwise), b.sizes(shape))
        for given, otherwise in ((weight, 1), (bias, 0))
    ]


@converts("native_layer_norm")
def _layer_norm(
    b: Builder, x: Value, shape: Sequence[Size], weight: Value | None, bias: Value | None, eps: float
) -> str:
    return b.op(
        "LayerNormalization", x, *_scale_and_shift(b, weight, bias, shape), axis=-len(shape), epsilon=float(eps)
    )


@converts("native_group_norm")
def _group_norm(b: Builder, x: Value, weight: Value | None, bias: Value | None, *rest: Number) -> str:
    groups, eps = rest[-2:]
    require(isinstance(groups, int))
    return b.op(
        "GroupNormalization",
        x,
        *_scale_and_shift(b, weight, bias, x.shape[1:2]),
        num_groups=int(groups),
        epsilon=float(eps),
    )


def _softmax(kind: str, b: Builder, x: Value, dim: int, half_to_float: bool) -> str:
    require(x.shape)
    return b.op(kind, b.typed(x), axis=dim)


converts("_softmax")(functools.partial(_softmax, "Softmax"))
converts("_log_softmax")(functools.partial(_softmax, "LogSoftmax"))


def _reduce(
    kind: str,
    b: Builder,
    x: Value,
    dim: Sequence[int] | int | None = None,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
) -> str:
    require(x.shape and 0 not in x.shape and (b.result.dtype != torch.bool or kind in ("ReduceMax", "ReduceMin")))
    axes = [dim] if isinstance(dim, int) else dim
    return b.op(kind, b.typed(x), b.sizes(axes) if axes else "", keepdims=int(keepdim))


for _kind, _names in {"Mean": "mean mean.dim", "Sum": "sum.dim_IntList", "Max": "amax", "Min": "amin"}.items():
    converts(_names)(functools.partial(_reduce, f"Reduce{_kind}"))


@converts("any any.dim")
def _any(b: Builder, x: Value, dim: int | None = None, keepdim: bool = False) -> str:
    require(b.result.dtype == torch.bool)
    return _reduce("ReduceMax", b, x, dim, keepdim)


@converts("cumsum")
def _cumsum(b: Builder, x: Value, dim: int, dtype: torch.dtype | None = None) -> str:
    require(x.shape and b.result.dtype != torch.bool)
    return b.op("CumSum", b.typed(x), b.typed(dim, torch.int64))
