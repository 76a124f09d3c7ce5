"""Between NumPy's arrays and the library's tensors."""

import ctypes
import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graft._abi import DTYPES, MAX_RANK, Desc, library
from graft._handles import Error

Array = NDArray[Any]
_Dims = ctypes.c_int64 * MAX_RANK


@functools.cache
def _graft_type(dtype: np.dtype[Any]) -> int | None:
    return DTYPES.get(dtype.name)


def describe(name: str, array: Array) -> Desc:
    dtype = _graft_type(array.dtype)
    if dtype is None:
        raise Error("invalid type", f"input {name} is {array.dtype.name}, which graft does not have")
    desc: Desc = library().graft_desc_dense(0, dtype, array.ndim, _Dims(*array.shape[:MAX_RANK]))
    if not array.flags.c_contiguous:
        desc.strides[: array.ndim] = [stride // array.itemsize for stride in array.strides]
    return desc


def readable(given: Array) -> Array:
    """The array itself, unless it is reversed, misaligned or in the other byte order."""
    array = np.asarray(given)
    if array.dtype.isnative and array.flags.aligned and min(array.strides, default=0) >= 0:
        return array
    return np.array(array, array.dtype.newbyteorder("="), order="C")


@functools.cache
def _numpy_type(number: int) -> np.dtype[Any]:
    return np.dtype(next(name for name, known in DTYPES.items() if known == number))


class _Memory:
    """An output as NumPy sees it. The array that is made from it keeps the owner alive."""

    def __init__(self, desc: Desc, item_bytes: int, address: int, owner: object) -> None:
        self.__array_interface__ = {
            "version": 3,
            "shape": tuple(desc.dims[: desc.rank]),
            "strides": tuple(stride * item_bytes for stride in desc.strides[: desc.rank]),
            "typestr": f"u{item_bytes}",
            "data": (address, False),
        }
        self.owner = owner


def view(name: str, desc: Desc, address: int | None, owner: object) -> Array:
    try:
        dtype = _numpy_type(desc.dtype)
    except (StopIteration, TypeError):
        raise Error("invalid type", f"NumPy lacks the type of output {name}; ml_dtypes adds bf16 and f8") from None
    if not address:
        return np.empty(desc.dims[: desc.rank], dtype)
    return np.asarray(_Memory(desc, dtype.itemsize, address, owner)).view(dtype)
