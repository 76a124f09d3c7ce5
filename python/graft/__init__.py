"""Runs ONNX models and JSON graphs on NumPy arrays: graft.load("model.onnx").run({"input_ids": ids})."""

import ctypes
import os
import threading
import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graft._abi import DTYPES, Desc, ProgramInfo, library

__all__ = ["Array", "Error", "Model", "load"]

Array = NDArray[Any]


class Error(Exception):
    """A failure of graft, with the name of its status."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status


def _check(status: int) -> None:
    if status:
        raise Error(library().graft_status_name(status).decode(), library().graft_last_error().decode(errors="replace"))


def _describe(name: str, array: Array) -> Desc:
    if array.dtype.name not in DTYPES:
        raise Error("invalid type", f"input {name} is {array.dtype.name}, which graft does not have")
    desc: Desc = library().graft_desc_dense(0, DTYPES[array.dtype.name], array.ndim, array.ctypes.shape)
    if not array.flags.c_contiguous:
        desc.strides[: array.ndim] = [stride // array.itemsize for stride in array.strides]
    return desc


def _readable(given: Array) -> Array:
    """The array itself, unless it is reversed, misaligned or in the other byte order."""
    array = np.asarray(given)
    if array.dtype.isnative and array.flags.aligned and all(stride >= 0 for stride in array.strides):
        return array
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def _numpy_type(name: str, desc: Desc) -> np.dtype[Any]:
    try:
        return np.dtype(next(known for known, number in DTYPES.items() if number == desc.dtype))
    except (StopIteration, TypeError):
        raise Error("invalid type", f"NumPy lacks the type of output {name}; ml_dtypes adds bf16 and f8") from None


def _view(dtype: np.dtype[Any], desc: Desc, address: int, owner: object) -> Array:
    shape = tuple(desc.dims[: desc.rank])
    memory = (ctypes.c_char * (int(np.prod(shape)) * dtype.itemsize)).from_address(address)
    memory.owner = owner  # type: ignore[attr-defined]  # so that the array keeps the model alive
    return np.frombuffer(memoryview(memory), dtype).reshape(shape)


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
            view = _view(_numpy_type(name, desc), desc, data.value or 0, self)
            outputs[name] = view.copy() if copy else view
        return outputs


def load(path: str | os.PathLike[str], engine: str = "cpu") -> Model:
    """`engine` is "cpu", "gpu[:N]", or a backend's name."""
    return Model(path, engine)
