"""A model's runs."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from graft._abi import MAX_RANK, NOT_FOUND, Desc, library
from graft._arrays import Array, as_tensor, view
from graft._handles import Handle, check, encode
from graft._interrupt import run_context
from graft._ports import Port


class _Cache(NamedTuple):
    """The memory in which a KV cache grows. Each run's output is a slice of it."""

    address: int
    whole: Array


class Context:
    """What runs need besides the program. One thread uses it at a time.

    A decoder has dozens of caches, and a call of the library for each would cost a tenth of a token's time."""

    def __init__(self, program: Handle, inputs: Mapping[str, Port], output_names: list[str], is_on_host: bool) -> None:
        self.handle = Handle(library().graft_context_destroy, library().graft_context_create, program.pointer)
        check(library().graft_context_allow_gaps(self.handle.pointer))
        self._output_names, self._is_on_host, self._inputs = output_names, is_on_host, inputs
        self._selected: frozenset[str] = frozenset()  # all, if it is empty
        self._descs, self._addresses = (Desc * len(output_names))(), (ctypes.c_void_p * len(output_names))()
        words = np.frombuffer(memoryview(self._descs), np.int64).reshape(-1, ctypes.sizeof(Desc) // 8)
        self._shapes = words[:, Desc.dims.offset // 8 :]
        self._names: set[str] = set()  # of the inputs that the library has a value for
        self._caches: dict[str, _Cache] = {}  # by output
        self._latest: dict[str, Array] = {}  # the last run's slices of those
        self._carried: dict[str, str] = {}  # for an input that was given such a slice, its output

    def _bind(self, name: str, given: Any, outputs_by_id: dict[int, str]) -> object:
        port = self._inputs.get(name)
        if port and port.is_sequence:
            return self._bind_sequence(port, given)
        api, pointer, (desc, address, owner) = (
            library(),
            self.handle.pointer,
            as_tensor(name, given, port.dtype if port else None),
        )
        check(api.graft_context_bind(pointer, encode(name), desc, address))
        output = outputs_by_id.get(id(given))
        if output is not None and not api.graft_context_carry(pointer, encode(output), encode(name)):
            self._carried[name] = output
        return owner

    def _bind_sequence(self, port: Port, given: Sequence[Any]) -> object:
        tensors = [as_tensor(port.name, each, port.dtype) for each in given]
        descs = (Desc * len(tensors))(*(desc for desc, _, _ in tensors))
        addresses = (ctypes.c_void_p * len(tensors))(*(address for _, address, _ in tensors))
        check(
            library().graft_context_bind_sequence(
                self.handle.pointer, encode(port.name), len(tensors), descs, addresses
            )
        )
        return tensors

    def select(self, names: Sequence[str]) -> None:
        if self._selected != frozenset(names):
            listed = (ctypes.c_char_p * len(names))(*map(encode, names))
            check(library().graft_context_select_outputs(self.handle.pointer, listed, len(names)))
            self._selected = frozenset(names)

    def run(self, inputs: Mapping[str, Any], timeout: float | None) -> None:
        latest, self._latest = self._latest, {}
        for name in self._names - inputs.keys():
            library().graft_context_unbind(self.handle.pointer, encode(name))
        self._names = {*inputs, *self._carried}
        outputs_by_id = {id(array): name for name, array in latest.items()}
        owners = [
            self._bind(name, given, outputs_by_id)
            for name, given in inputs.items()
            if outputs_by_id.get(id(given), 0) != self._carried.get(name)
        ]
        run_context(self.handle, timeout)
        del owners  # the run has read them

    def _keep(self, name: str, desc: Desc, address: int) -> Array | None:
        """The output, unless it is a cache, which is then noted."""
        api, capacity = library(), Desc()
        kept = Handle(api.graft_result_destroy, api.graft_context_keep_output, self.handle.pointer, encode(name))
        self._caches.pop(name, None)
        if api.graft_result_capacity(kept.pointer, ctypes.byref(capacity)):
            return view(name, desc, address, kept)
        self._caches[name] = _Cache(address, view(name, capacity, address, kept))
        self._caches[name].whole.flags.writeable = self._is_on_host  # a device would not see the change
        return None

    def outputs(self, copy: bool) -> dict[str, Array]:
        check(library().graft_context_outputs(self.handle.pointer, self._descs, self._addresses))
        names, addresses, found = self._output_names, self._addresses[:], {}
        wanted = [(i, name) for i, name in enumerate(names) if not self._selected or name in self._selected]
        if copy:
            return {name: view(name, self._descs[i], addresses[i], None).copy() for i, name in wanted}
        shapes, last_shape, front = self._shapes[:, :MAX_RANK].tolist(), None, tuple[slice, ...]()
        for i, name in wanted:
            cache, address, shape = self._caches.get(name), addresses[i] or 0, shapes[i]
            array = None if cache and cache.address == address else self._keep(name, self._descs[i], address)
            if array is None:
                whole = self._caches[name].whole
                if shape != last_shape or len(front) != whole.ndim:
                    last_shape, front = shape, tuple(map(slice, shape[: whole.ndim]))
                array = self._latest[name] = whole[front]
            found[name] = array
        return found

    def _item(self, name: str, index: int) -> Array:
        desc, address = Desc(), ctypes.c_void_p()
        call = library().graft_context_output_sequence
        check(call(self.handle.pointer, encode(name), index, None, ctypes.byref(desc), ctypes.byref(address)))
        return view(name, desc, address.value, None).copy()

    def any_output(self, name: str, is_sequence: bool) -> Array | list[Array] | None:
        """A copy of one that may be a sequence, or an optional without a value."""
        api, pointer = library(), self.handle.pointer
        count, desc, address = ctypes.c_size_t(), Desc(), ctypes.c_void_p()
        if is_sequence:
            status = api.graft_context_output_sequence(pointer, encode(name), 0, ctypes.byref(count), None, None)
        else:
            status = api.graft_context_output(pointer, encode(name), ctypes.byref(desc), ctypes.byref(address))
        if status == NOT_FOUND:
            return None
        check(status)
        if is_sequence:
            return [self._item(name, i) for i in range(count.value)]
        return view(name, desc, address.value, None).copy()
