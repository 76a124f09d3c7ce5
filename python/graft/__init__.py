"""Runs ONNX models and JSON graphs on NumPy arrays: graft.load("model.onnx").run({"input_ids": ids})."""

import ctypes
import functools
import os
import threading
import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graft._abi import DTYPES, MAX_RANK, Desc, ProgramInfo, library

__all__ = ["Array", "Error", "Model", "load"]

Array = NDArray[Any]
_Dims = ctypes.c_int64 * MAX_RANK


class Error(Exception):
    """A failure of graft, with the name of its status."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status


def _check(status: int) -> None:
    if status:
        raise Error(library().graft_status_name(status).decode(), library().graft_last_error().decode(errors="replace"))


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


@functools.cache
def _numpy_type(number: int) -> np.dtype[Any]:
    return np.dtype(next(name for name, known in DTYPES.items() if known == number))


class _Memory:
    """An output as NumPy sees it. The array that is made from it keeps the model alive."""

    def __init__(self, shape: tuple[int, ...], item_bytes: int, address: int, owner: object) -> None:
        self.__array_interface__ = {"version": 3, "shape": shape, "typestr": f"u{item_bytes}", "data": (address, False)}
        self.owner = owner


def _view(name: str, desc: Desc, address: int | None, owner: object) -> Array:
    try:
        dtype, shape = _numpy_type(desc.dtype), tuple(desc.dims[: desc.rank])
    except (StopIteration, TypeError):
        raise Error("invalid type", f"NumPy lacks the type of output {name}; ml_dtypes adds bf16 and f8") from None
    if not address:
        return np.empty(shape, dtype)
    return np.asarray(_Memory(shape, dtype.itemsize, address, owner)).view(dtype)


class Model:
    """A loaded model. Its runs take turns, so load one for each thread that should run side by side."""

    def __init__(self, path: str | os.PathLike[str], engine: str = "cpu") -> None:
        api = library()
        opened, program, self._context = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
        info = ProgramInfo(ctypes.sizeof(ProgramInfo))
        try:
            _check(api.graft_engine_open(engine.encode(), ctypes.byref(opened)))
            _check(api.graft_program_load(os.fsencode(path), opened, ctypes.byref(program)))
            _check(api.graft_program_describe(program, ctypes.byref(info)))
            _check(api.graft_context_create(program, ctypes.byref(self._context)))
            self.input_names = [name.decode() for name in info.input_names[: info.view.contents.input_count]]
            self.output_names = [name.decode() for name in info.output_names[: info.view.contents.output_count]]
        finally:
            api.graft_program_destroy(program)
            api.graft_engine_destroy(opened)
        self._bound: dict[str, Array] = {}
        self._lock = threading.Lock()
        weakref.finalize(self, api.graft_context_destroy, self._context)

    def run(self, inputs: Mapping[str, Array], copy: bool = True) -> dict[str, Array]:
        """Gives the outputs by name. Without `copy`, they hold until the next run, and may be that run's inputs."""
        with self._lock:
            return self._run(inputs, copy)

    def _run(self, inputs: Mapping[str, Array], copy: bool) -> dict[str, Array]:
        api = library()
        for name, given in inputs.items():
            array = _readable(given)
            _check(api.graft_context_bind(self._context, name.encode(), _describe(name, array), array.ctypes.data))
            self._bound[name] = array
        _check(api.graft_context_run(self._context))
        outputs = {}
        for name in self.output_names:
            desc, data = Desc(), ctypes.c_void_p()
            _check(api.graft_context_output(self._context, name.encode(), ctypes.byref(desc), ctypes.byref(data)))
            view = _view(name, desc, data.value, self)
            outputs[name] = view.copy() if copy else view
        return outputs


def load(path: str | os.PathLike[str], engine: str = "cpu") -> Model:
    """`engine` is "cpu", "gpu[:N]", or a backend's name."""
    return Model(path, engine)
