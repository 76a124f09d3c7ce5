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

from graft._abi import CONSTANT, DTYPES, MAX_RANK, Desc, ProgramInfo, library

__all__ = ["Array", "Error", "Model", "load"]

Array = NDArray[Any]
_Dims = ctypes.c_int64 * MAX_RANK


class Error(Exception):
    """A failure of graft, with the name of its status."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.status, *self.args), self.__dict__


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


class _Handle:
    """An object of the library's, which ends with this one. At exit it is left alone, as daemon threads may use it."""

    def __init__(self, destroy: Any, create: Any, *arguments: Any) -> None:
        self.pointer = ctypes.c_void_p()
        _check(create(*arguments, ctypes.byref(self.pointer)))
        self._end = weakref.finalize(self, destroy, self.pointer)
        self._end.atexit = False

    def abandon(self) -> None:
        self._end.detach()


class _Memory:
    """An output as NumPy sees it. The array that is made from it keeps the owner alive."""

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


def _encode(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def _decode(names: list[bytes]) -> list[str]:
    return [name.decode(errors="surrogateescape") for name in names]


class _Context:
    """What runs need besides the program. One thread uses it at a time."""

    def __init__(self, program: _Handle) -> None:
        self.handle = _Handle(library().graft_context_destroy, library().graft_context_create, program.pointer)
        self._names: set[str] = set()  # of the inputs that the library has bound

    def run(self, inputs: Mapping[str, Array]) -> None:
        api, pointer = library(), self.handle.pointer
        arrays = {name: _readable(given) for name, given in inputs.items()}
        for name in self._names - arrays.keys():
            api.graft_context_unbind(pointer, _encode(name))
            self._names.remove(name)
        self._names.update(arrays)
        for name, array in arrays.items():
            _check(api.graft_context_bind(pointer, _encode(name), _describe(name, array), array.ctypes.data))
        _check(api.graft_context_run(pointer))

    def output(self, name: str, copy: bool) -> Array:
        api, desc, data = library(), Desc(), ctypes.c_void_p()
        _check(api.graft_context_output(self.handle.pointer, _encode(name), ctypes.byref(desc), ctypes.byref(data)))
        if copy:
            return _view(name, desc, data.value, None).copy()
        kept = _Handle(api.graft_result_destroy, api.graft_context_keep_output, self.handle.pointer, _encode(name))
        return _view(name, desc, data.value, kept)


class Model:
    """A loaded model. Its runs take turns, so load one for each thread that should run side by side."""

    def __init__(self, path: str | os.PathLike[str], engine: str = "cpu") -> None:
        api, info = library(), ProgramInfo(ctypes.sizeof(ProgramInfo))
        opened = _Handle(api.graft_engine_destroy, api.graft_engine_open, engine.encode())
        self._program = _Handle(api.graft_program_destroy, api.graft_program_load, os.fsencode(path), opened.pointer)
        _check(api.graft_program_describe(self._program.pointer, ctypes.byref(info)))
        view = info.view.contents
        names = _decode(info.input_names[: view.input_count + info.optional_input_count])
        self.input_names = names[: view.input_count]
        self.optional_input_names = names[view.input_count :]
        self.output_names = _decode(info.output_names[: view.output_count])
        self._constants = {name for i, name in enumerate(names) if view.tensors[view.inputs[i]].property == CONSTANT}
        self._bound: dict[str, Array] = {}
        self._context: _Context | None = None
        self._lock = threading.Lock()
        _models.add(self)

    def bind(self, name: str, array: Array) -> None:
        """Gives an input to all later runs that leave it out. They read the array in place, unless the graph calls the
        input constant: that is copied now, and packed once."""
        array = _readable(array)
        if name in self._constants:
            array = array.copy(order="K")
        with self._lock:
            desc = _describe(name, array)
            _check(library().graft_program_bind(self._program.pointer, _encode(name), desc, array.ctypes.data))
            self._bound[name] = array

    def run(self, inputs: Mapping[str, Array], copy: bool = True) -> dict[str, Array]:
        """Gives the outputs by name. Without `copy`, they are in graft's memory, which is theirs while they live."""
        with self._lock:
            context = self._context = self._context or _Context(self._program)
            context.run(inputs)
            return {name: context.output(name, copy) for name in self.output_names}

    def _enter_child(self) -> None:
        """A thread that the fork left behind may have been in the middle of a run."""
        if self._lock.locked():
            if self._context:
                self._context.handle.abandon()
            self._context, self._lock = None, threading.Lock()


_models: weakref.WeakSet[Model] = weakref.WeakSet()


def _enter_child() -> None:
    for model in _models:
        model._enter_child()


os.register_at_fork(after_in_child=_enter_child)


def load(path: str | os.PathLike[str], engine: str = "cpu") -> Model:
    """`engine` is "cpu", "gpu[:N]", or a backend's name."""
    return Model(path, engine)
