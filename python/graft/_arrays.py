"""Between NumPy's arrays and the library's tensors."""

import ctypes
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graft._abi import DTYPES, MAX_RANK, Desc, library
from graft._dlpack import read_dlpack
from graft._handles import Error

Array = NDArray[Any]
_NIBBLES = (DTYPES["int4"], DTYPES["uint4"])  # NumPy has one in a byte, and graft two
_Dims = ctypes.c_int64 * MAX_RANK


@functools.cache
def _graft_type(dtype: np.dtype[Any]) -> int | None:
    return DTYPES.get(dtype.name)


def _describe(name: str, array: Array) -> Desc:
    dtype = _graft_type(array.dtype)
    if dtype is None:
        raise Error("invalid type", f"input {name} is {array.dtype.name}, which graft does not have")
    desc: Desc = library().graft_desc_dense(0, dtype, array.ndim, _Dims(*array.shape[:MAX_RANK]))
    if not array.flags.c_contiguous:
        desc.strides[: array.ndim] = [stride // array.itemsize for stride in array.strides]
    return desc


def _readable(given: Array) -> Array:
    """The array itself, unless it is reversed, misaligned or in the other byte order."""
    array = np.asarray(given)
    if array.dtype.isnative and array.flags.aligned and min(array.strides, default=0) >= 0:
        return array
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def _from_lists(name: str, given: object, dtype: str) -> Array:
    """Python's numbers have no width, so they take the input's type, provided that it holds them."""
    try:
        plain = np.asarray(given)
        if plain.dtype.kind not in "biuf":
            raise ValueError("they are no numbers")
        with np.errstate(invalid="ignore"):
            typed = plain.astype(dtype)
    except (TypeError, ValueError) as error:
        raise Error("invalid type", f"input {name} is {dtype}, and its values do not make that: {error}") from None
    if "float" not in dtype and not (
        np.array_equal(typed.astype(plain.dtype), plain) and np.array_equal(typed < 0, plain < 0)
    ):
        raise Error("invalid type", f"input {name} is {dtype}, which cannot hold the values that it is given")
    return typed


def _as_array(name: str, given: Any, dtype: str | None) -> Array:
    if dtype and isinstance(given, list | tuple | int | float) and not isinstance(given, np.generic):
        return _from_lists(name, given, dtype)
    return _readable(given)


def as_tensor(name: str, given: Any, dtype: str | None, copy: bool = False) -> tuple[Desc, int, object]:
    """The description, the address, and what keeps that valid. `dtype` is the declared one."""
    if not isinstance(given, np.ndarray) and hasattr(given, "__dlpack__"):
        desc, address, owner = read_dlpack(name, given)
        if not copy and min(desc.strides[: desc.rank], default=0) >= 0:
            return desc, address, owner
        given = view(name, desc, address, owner)
    array = _as_array(name, given, dtype)
    if _graft_type(array.dtype) not in _NIBBLES:
        array = array.copy(order="K") if copy else array
        return _describe(name, array), array.ctypes.data, array
    dense = np.array(array, order="C")
    halves = np.append(dense.reshape(-1).view(np.uint8) & 15, np.zeros(dense.size % 2, np.uint8))
    pairs = halves[::2] | halves[1::2] << 4
    return _describe(name, dense), pairs.ctypes.data, pairs


@functools.cache
def _numpy_type(number: int) -> np.dtype[Any]:
    return np.dtype(next(name for name, known in DTYPES.items() if known == number))


class _Memory:
    """Memory as NumPy sees it. The array that is made from it keeps the owner alive."""

    def __init__(
        self, address: int, item_bytes: int, shape: Sequence[int], strides: Sequence[int], owner: object
    ) -> None:
        self.__array_interface__ = {
            "version": 3,
            "shape": tuple(shape),
            "strides": tuple(stride * item_bytes for stride in strides),
            "typestr": f"u{item_bytes}",
            "data": (address, False),
        }
        self.owner = owner


def bytes_at(address: int, count: int, owner: object) -> Array:
    return np.asarray(_Memory(address, 1, [count], [1], owner))


def view(name: str, desc: Desc, address: int | None, owner: object) -> Array:
    try:
        dtype = _numpy_type(desc.dtype)
    except (StopIteration, TypeError):
        raise Error("invalid type", f"NumPy lacks the type of output {name}; ml_dtypes adds more") from None
    if not address:
        return np.empty(desc.dims[: desc.rank], dtype)
    if desc.dtype in _NIBBLES:
        count = math.prod(desc.dims[: desc.rank])
        pairs = np.frombuffer(ctypes.string_at(address, (count + 1) // 2), np.uint8)
        return np.stack([pairs & 15, pairs >> 4], 1).reshape(-1)[:count].reshape(desc.dims[: desc.rank]).view(dtype)
    return np.asarray(_Memory(address, dtype.itemsize, desc.dims[: desc.rank], desc.strides[: desc.rank], owner)).view(
        dtype
    )
