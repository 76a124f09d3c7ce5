"""Runs ONNX models and JSON graphs on NumPy arrays: graft.load("model.onnx").run({"input_ids": ids})."""

import ctypes
import functools
import os
import threading
import weakref
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graft._abi import CONSTANT, CPU, DTYPES, MAX_RANK, SHAPE_POLICIES, Desc, EngineInfo, ProgramInfo, library

__all__ = ["Array", "Error", "Model", "load"]

Array = NDArray[Any]
Shapes = Literal["auto", "exact", "ranges"]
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

    def __init__(self, desc: Desc, item_bytes: int, address: int, owner: object) -> None:
        self.__array_interface__ = {
            "version": 3,
            "shape": tuple(desc.dims[: desc.rank]),
            "strides": tuple(stride * item_bytes for stride in desc.strides[: desc.rank]),
            "typestr": f"u{item_bytes}",
            "data": (address, False),
        }
        self.owner = owner


def _view(name: str, desc: Desc, address: int | None, owner: object) -> Array:
    try:
        dtype = _numpy_type(desc.dtype)
    except (StopIteration, TypeError):
        raise Error("invalid type", f"NumPy lacks the type of output {name}; ml_dtypes adds bf16 and f8") from None
    if not address:
        return np.empty(desc.dims[: desc.rank], dtype)
    return np.asarray(_Memory(desc, dtype.itemsize, address, owner)).view(dtype)


def _encode(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def _decode(names: list[bytes]) -> list[str]:
    return [name.decode(errors="surrogateescape") for name in names]


class _Cache(NamedTuple):
    """The memory in which a KV cache grows. Each run's output is a slice of it."""

    address: int
    whole: Array


class _Context:
    """What runs need besides the program. One thread uses it at a time.

    A decoder has dozens of caches, and a call of the library for each would cost a tenth of a token's time."""

    def __init__(self, program: _Handle, output_names: list[str], is_on_host: bool) -> None:
        self.handle = _Handle(library().graft_context_destroy, library().graft_context_create, program.pointer)
        _check(library().graft_context_allow_gaps(self.handle.pointer))
        self._output_names, self._is_on_host = output_names, is_on_host
        self._descs, self._addresses = (Desc * len(output_names))(), (ctypes.c_void_p * len(output_names))()
        self._shapes = np.frombuffer(self._descs, np.int64).reshape(-1, ctypes.sizeof(Desc) // 8)[
            :, Desc.dims.offset // 8 :
        ]
        self._names: set[str] = set()  # of the inputs that the library has a value for
        self._caches: dict[str, _Cache] = {}  # by output
        self._latest: dict[str, Array] = {}  # the last run's slices of those
        self._carried: dict[str, str] = {}  # for an input that was given such a slice, its output

    def _bind(self, name: str, given: Array, outputs_by_id: dict[int, str]) -> Array:
        api, pointer, array = library(), self.handle.pointer, _readable(given)
        _check(api.graft_context_bind(pointer, _encode(name), _describe(name, array), array.ctypes.data))
        output = outputs_by_id.get(id(given))
        if output is not None and not api.graft_context_carry(pointer, _encode(output), _encode(name)):
            self._carried[name] = output
        return array

    def run(self, inputs: Mapping[str, Array]) -> None:
        latest, self._latest = self._latest, {}
        for name in self._names - inputs.keys():
            library().graft_context_unbind(self.handle.pointer, _encode(name))
        self._names = {*inputs, *self._carried}
        outputs_by_id = {id(array): name for name, array in latest.items()}
        arrays = [
            self._bind(name, given, outputs_by_id)
            for name, given in inputs.items()
            if outputs_by_id.get(id(given), 0) != self._carried.get(name)
        ]
        _check(library().graft_context_run(self.handle.pointer))
        del arrays  # the run has read them

    def _keep(self, name: str, desc: Desc, address: int) -> Array | None:
        """The output, unless it is a cache, which is then noted."""
        api, capacity = library(), Desc()
        kept = _Handle(api.graft_result_destroy, api.graft_context_keep_output, self.handle.pointer, _encode(name))
        self._caches.pop(name, None)
        if api.graft_result_capacity(kept.pointer, ctypes.byref(capacity)):
            return _view(name, desc, address, kept)
        self._caches[name] = _Cache(address, _view(name, capacity, address, kept))
        self._caches[name].whole.flags.writeable = self._is_on_host  # a device would not see the change
        return None

    def outputs(self, copy: bool) -> dict[str, Array]:
        _check(library().graft_context_outputs(self.handle.pointer, self._descs, self._addresses))
        names, addresses, found = self._output_names, self._addresses[:], {}
        if copy:
            return {name: _view(name, self._descs[i], addresses[i], None).copy() for i, name in enumerate(names)}
        last_shape, front = None, tuple[slice, ...]()
        for i, (name, shape) in enumerate(zip(names, self._shapes[:, :MAX_RANK].tolist(), strict=True)):
            cache = self._caches.get(name)
            array = None if cache and cache.address == addresses[i] else self._keep(name, self._descs[i], addresses[i])
            if array is None:
                whole = self._caches[name].whole
                if shape != last_shape or len(front) != whole.ndim:
                    last_shape, front = shape, tuple(map(slice, shape[: whole.ndim]))
                array = self._latest[name] = whole[front]
            found[name] = array
        return found


class Model:
    """A loaded model. Its runs take turns, so load one for each thread that should run side by side."""

    def __init__(self, path: str | os.PathLike[str], engine: str = "cpu", shapes: Shapes = "auto") -> None:
        api, info, place = library(), ProgramInfo(ctypes.sizeof(ProgramInfo)), EngineInfo(ctypes.sizeof(EngineInfo))
        if shapes not in SHAPE_POLICIES:
            raise Error("invalid argument", f"shapes is {shapes!r}, and must be one of {', '.join(SHAPE_POLICIES)}")
        opened = _Handle(api.graft_engine_destroy, api.graft_engine_open, engine.encode())
        self._program = _Handle(api.graft_program_destroy, api.graft_program_load, os.fsencode(path), opened.pointer)
        _check(api.graft_program_set_shape_policy(self._program.pointer, SHAPE_POLICIES.index(shapes)))
        _check(api.graft_engine_describe(opened.pointer, ctypes.byref(place)))
        self._is_on_host = place.kind == CPU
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
        """Gives the outputs by name. Without `copy`, they are in graft's memory, which is theirs while they live. A
        KV cache that is then fed back grows there, and is not copied."""
        with self._lock:
            context = self._context = self._context or _Context(self._program, self.output_names, self._is_on_host)
            context.run(inputs)
            return context.outputs(copy)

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


def load(path: str | os.PathLike[str], engine: str = "cpu", shapes: Shapes = "auto") -> Model:
    """`engine` is "cpu", "gpu[:N]", or a backend's name. `shapes` says whether one compilation serves "ranges" of lengths
    or "exact" ones; by default a length gets a range once it has changed."""
    return Model(path, engine, shapes)
