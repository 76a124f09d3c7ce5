"""Ops that view, gather or make elements."""

import itertools
from collections.abc import Sequence

import torch

from graft.torch._convert import Builder, Number, Size, Value, converts, require

_END = (1 << 63) - 1


@converts("view _unsafe_view squeeze.dim squeeze.dims squeeze unsqueeze alias detach")
def _view(b: Builder, x: Value, *_: object) -> str:
    return b.reshape(x, b.result.shape)


@converts("permute")
def _permute(b: Builder, x: Value, dims: Sequence[int]) -> str:
    return b.op("Transpose", x, perm=[each % len(dims) for each in dims]) if dims else x.name


@converts("expand")
def _expand(b: Builder, x: Value, *_: object, **__: object) -> str:
    return x.name if x.shape == b.result.shape else b.op("Expand", x, b.sizes(b.result.shape))


@converts("copy")
def _copy_over(b: Builder, _: Value, x: Value, non_blocking: bool = False) -> str:
    return _expand(b, Value(b.typed(x), b.result.dtype, x.shape))


@converts("slice.Tensor")
def _slice(
    b: Builder, x: Value, dim: int = 0, start: Size | None = None, end: Size | None = None, step: Size = 1
) -> str:
    if x.shape == b.result.shape:
        return x.name
    return b.op("Slice", x, *map(b.size, (start or 0, _END if end is None else end, dim, step)))


@converts("select.int")
def _select(b: Builder, x: Value, dim: int, index: Size) -> str:
    if not isinstance(index, int):
        return b.op("Gather", x, b.typed(index, torch.int64), axis=dim)
    return b.op("Squeeze", _slice(b, x, dim, index, index + 1 or None), b.size(dim))


@converts("split_with_sizes")
def _split(b: Builder, x: Value, sizes: Sequence[Size], dim: int = 0) -> list[str]:
    ends = [0, *itertools.accumulate(sizes)]
    return [b.op("Slice", x, *map(b.size, (*pair, dim))) for pair in itertools.pairwise(ends)]


@converts("cat")
def _cat(b: Builder, parts: Sequence[Value], dim: int = 0) -> str:
    return b.op("Concat", *(b.typed(each) for each in parts if 0 not in each.shape), axis=dim)


@converts("repeat")
def _repeat(b: Builder, x: Value, repeats: Sequence[Size]) -> str:
    return b.op("Tile", b.reshape(x, (1,) * (len(repeats) - len(x.shape)) + x.shape), b.sizes(repeats))


@converts("constant_pad_nd")
def _pad(b: Builder, x: Value, pads: Sequence[Size], value: Number = 0) -> str:
    require(all(isinstance(each, int) and each >= 0 for each in pads))
    by_axis = [*pads, *[0] * (2 * len(x.shape) - len(pads))]
    return b.op("Pad", x, b.sizes(by_axis[-2::-2] + by_axis[::-2]), b.typed(value))


def _without_wrapping(b: Builder, indices: Value) -> str:
    """A negative index is an error in these ops, and ONNX would count it from the end."""
    negative = b.op("Less", indices, b.typed(0, indices.dtype))
    return b.op("Where", negative, b.typed((1 << 31) - 1, indices.dtype), indices)


@converts("embedding")
def _embedding(b: Builder, table: Value, indices: Value, *_: object) -> str:
    return b.op("Gather", table, _without_wrapping(b, indices))


@converts("index_select")
def _index_select(b: Builder, x: Value, dim: int, indices: Value) -> str:
    require(x.shape and indices.shape)
    return b.op("Gather", x, _without_wrapping(b, indices), axis=dim)


@converts("gather")
def _gather(b: Builder, x: Value, dim: int, indices: Value, sparse_grad: bool = False) -> str:
    require(x.shape and indices.shape)
    return b.op("GatherElements", x, _without_wrapping(b, indices), axis=dim)


@converts("index.Tensor")
def _index(b: Builder, x: Value, indices: Sequence[Value | None]) -> str:
    given = [each for each in indices if each]
    require(all(each.dtype in (torch.int32, torch.int64) for each in given))
    if len(given) == 1:
        return b.op("Gather", x, given[0], axis=list(indices).index(given[0]))
    if (
        len(given) == 2
        and list(indices[-2:]) == given
        and [len(each.shape) for each in given] == [2, 1]
        and given[0].shape[1] == 1
    ):
        rows = b.op(
            "Gather", x, b.reshape(given[0], given[0].shape[:1]), axis=len(indices) - 2
        )  # as interpolation does
        return b.op("Gather", rows, given[1], axis=len(indices) - 1)
    require(len(given) == len(indices))
    shape = b.sizes(b.result.shape[: max(len(each.shape) for each in given)])
    columns = [b.op("Unsqueeze", b.op("Expand", b.typed(each, torch.int64), shape), b.size(-1)) for each in given]
    return b.op("GatherND", x, b.op("Concat", *columns, axis=-1))


@converts("full full_like")
def _full(b: Builder, _: object, value: Number, **__: object) -> str:
    return b.op("Expand", b.typed(value), b.sizes(b.result.shape))


@converts("scalar_tensor")
def _scalar(b: Builder, value: Number, **_: object) -> str:
    return b.typed(value)


@converts("arange.start_step")
def _arange(b: Builder, start: Number, end: Number, step: Number = 1, **_: object) -> str:
    require(not any(isinstance(each, float) for each in (start, end, step)))
    counted = b.op("Range", *(b.typed(each, torch.int64) for each in (start, end, step)))
    return b.typed(Value(counted, torch.int64, b.result.shape))
