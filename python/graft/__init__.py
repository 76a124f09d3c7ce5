"""Runs ONNX models and JSON graphs on NumPy arrays: graft.load("model.onnx").run({"input_ids": ids})."""

import ctypes
import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

from graft._abi import CONSTANT, CPU, SHAPE_POLICIES, EngineInfo, ProgramInfo, library
from graft._arrays import Array, as_tensor
from graft._context import Context
from graft._handles import Error, Handle, check, decode, encode

__all__ = ["Array", "Error", "Model", "load"]

Shapes = Literal["auto", "exact", "ranges"]
Math = Literal["strict", "bf16", "f16", "any", "tf32", "int8"]  # in the order of graft_math_mode


def _is_sequence(form: str) -> bool:
    return form.removeprefix("optional(").startswith("sequence(")


class Model:
    """A loaded model. Its runs take turns, so load one for each thread that should run side by side."""

    def __init__(
        self, path: str | os.PathLike[str], engine: str = "cpu", shapes: Shapes = "auto", math: Math | None = None
    ) -> None:
        api, info, place = library(), ProgramInfo(ctypes.sizeof(ProgramInfo)), EngineInfo(ctypes.sizeof(EngineInfo))
        if shapes not in SHAPE_POLICIES:
            raise Error("invalid argument", f"shapes is {shapes!r}, and must be one of {', '.join(SHAPE_POLICIES)}")
        if math is not None and math not in get_args(Math):
            raise Error("invalid argument", f"math is {math!r}, and must be one of {', '.join(get_args(Math))}")
        opened = Handle(api.graft_engine_destroy, api.graft_engine_open, engine.encode())
        self._program = Handle(api.graft_program_destroy, api.graft_program_load, os.fsencode(path), opened.pointer)
        check(api.graft_program_set_shape_policy(self._program.pointer, SHAPE_POLICIES.index(shapes)))
        if math is not None:
            check(api.graft_program_set_math_mode(self._program.pointer, get_args(Math).index(math)))
        check(api.graft_engine_describe(opened.pointer, ctypes.byref(place)))
        self._is_on_host = place.kind == CPU
        check(api.graft_program_describe(self._program.pointer, ctypes.byref(info)))
        view = info.view.contents
        names = decode(info.input_names[: view.input_count + info.optional_input_count])
        self.input_names = names[: view.input_count]
        self.optional_input_names = names[view.input_count :]
        self.output_names = decode(info.output_names[: view.output_count])
        self._constants = {name for i, name in enumerate(names) if view.tensors[view.inputs[i]].property == CONSTANT}
        forms = decode(info.input_forms[: len(names)])
        self._sequences = {name for name, form in zip(names, forms, strict=True) if _is_sequence(form)}
        self._optionals = [name for name, form in zip(names, forms, strict=True) if form.startswith("optional(")]
        self._output_forms = decode(info.output_forms[: view.output_count])
        self._gives_only_tensors = not any(form.startswith(("sequence(", "optional(")) for form in self._output_forms)
        self._bound: dict[str, Array] = {}
        self._context: Context | None = None
        self._lock = threading.Lock()
        _models.add(self)

    def bind(self, name: str, array: Array) -> None:
        """Gives an input to all later runs that leave it out. They read the array in place, unless the graph calls the
        input constant: that is copied now, and packed once."""
        desc, array = as_tensor(name, array, copy=name in self._constants)
        with self._lock:
            check(library().graft_program_bind(self._program.pointer, encode(name), desc, array.ctypes.data))
            self._bound[name] = array

    def _own_context(self) -> Context:
        self._context = self._context or Context(self._program, self.output_names, self._is_on_host, self._sequences)
        return self._context

    def run(self, inputs: Mapping[str, Array | Sequence[Array] | None], copy: bool = True) -> dict[str, Any]:
        """Gives the outputs by name. Without `copy`, they are in graft's memory, which is theirs while they live. A
        KV cache that is then fed back grows there, and is not copied. A sequence is a list of arrays, and an optional
        may be None."""
        if self._optionals:
            inputs = {name: given for name, given in inputs.items() if given is not None or name not in self._optionals}
        with self._lock:
            context = self._own_context()
            context.run(inputs)
            if self._gives_only_tensors:
                return context.outputs(copy)
            ports = zip(self.output_names, self._output_forms, strict=True)
            return {name: context.any_output(name, _is_sequence(form)) for name, form in ports}

    def seed(self, seed: int) -> None:
        """The same seed gives the same numbers to the random ops of the runs that follow."""
        with self._lock:
            check(library().graft_context_seed(self._own_context().handle.pointer, seed))

    def cancel(self) -> None:
        """From another thread: a run that is in a loop raises, with the status "cancelled"."""
        if context := self._context:
            check(library().graft_context_cancel(context.handle.pointer))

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


def load(path: str | os.PathLike[str], engine: str = "cpu", shapes: Shapes = "auto", math: Math | None = None) -> Model:
    """`engine` is "cpu", "gpu[:N]", or a backend's name. `shapes` says whether one compilation serves "ranges" of
    lengths or "exact" ones; by default a length gets a range once it has changed. `math` is the lowest precision of
    an ONNX model's products, and strict by default."""
    return Model(path, engine, shapes, math)
