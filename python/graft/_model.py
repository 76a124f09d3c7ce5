"""A loaded model."""

import ctypes
import functools
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from graft._abi import CONSTANT, LoadOptions, ProgramInfo, library
from graft._arrays import as_tensor
from graft._context import Context
from graft._contexts import Contexts
from graft._handles import Error, Handle, check, decode, encode
from graft._ports import Port, describe_port
from graft._program import is_host, open_engine, open_program

Source = str | os.PathLike[str] | bytes | bytearray | memoryview
Shapes = Literal["auto", "exact", "ranges"]


def _open(source: Source, engine: Handle, shapes: Shapes, math: str | None) -> Handle:
    if not isinstance(source, bytes | bytearray | memoryview) or (isinstance(source, bytes) and _is_path(source)):
        return open_program(os.fsencode(source), engine, LoadOptions(), shapes, math)
    content = bytes(source)
    return open_program(
        b"the given bytes", engine, LoadOptions(content=content, content_bytes=len(content)), shapes, math
    )


def _is_path(given: bytes) -> bool:
    return len(given) < 4096 and b"\0" not in given and os.path.exists(given)


class Model:
    """Threads may share one, and then run side by side on the same weights."""

    def __init__(
        self,
        path: Source,
        engine: str = "cpu",
        shapes: Shapes = "auto",
        math: str | None = None,
        threads: int | None = None,
        fallback: bool = True,
    ) -> None:
        opened, info = open_engine(engine, threads, fallback=fallback), ProgramInfo(ctypes.sizeof(ProgramInfo))
        program = _open(path, opened, shapes, math)
        check(library().graft_program_describe(program.pointer, ctypes.byref(info)))
        view = info.view.contents
        descs = [view.tensors[i] for i in view.inputs[: view.input_count + info.optional_input_count]]
        inputs = list(
            map(describe_port, decode(info.input_names[: len(descs)]), decode(info.input_forms[: len(descs)]), descs)
        )
        self.input_names = [each.name for each in inputs[: view.input_count]]
        self.optional_input_names = [each.name for each in inputs[view.input_count :]]
        self.output_names = decode(info.output_names[: view.output_count])
        self.inputs: list[Port] = inputs[: view.input_count]
        self.optional_inputs: list[Port] = inputs[view.input_count :]
        self.outputs: list[Port] = [
            describe_port(name, form, view.tensors[view.outputs[i]])
            for i, (name, form) in enumerate(
                zip(self.output_names, decode(info.output_forms[: view.output_count]), strict=True)
            )
        ]
        count = info.metadata_count
        self.metadata = dict(zip(decode(info.metadata_keys[:count]), decode(info.metadata_values[:count]), strict=True))
        self._program: Handle | None = program
        self._inputs = {each.name: each for each in inputs}
        self._constants = {each.name for each, desc in zip(inputs, descs, strict=True) if desc.property == CONSTANT}
        self._optionals = [each.name for each in inputs if each.is_optional]
        self._gives_only_tensors = not any(each.is_sequence or each.is_optional for each in self.outputs)
        self._bound: dict[str, object] = {}
        self._contexts = Contexts(functools.partial(Context, program, self._inputs, self.output_names, is_host(opened)))

    def bind(self, name: str, array: Any) -> None:
        """Gives an input to all later runs that leave it out. They read the array in place, unless the graph calls the
        input constant: that is copied now, and packed once."""
        program, port = self._program, self._inputs.get(name)
        if not program:
            raise Error("invalid argument", "the model is closed")
        desc, address, owner = as_tensor(name, array, port.dtype if port else None, copy=name in self._constants)
        with self._contexts.lock:
            check(library().graft_program_bind(program.pointer, encode(name), desc, address))
            self._contexts.hold_for_runs(self._bound.get(name))
            self._bound[name] = owner

    def run(
        self,
        inputs: Mapping[str, Any],
        copy: bool = True,
        *,
        outputs: Sequence[str] | None = None,
        timeout: float | None = None,
    ) -> dict[str, Any]:
        """Gives the outputs by name: all, or those that `outputs` lists. An input is an array, nested lists or a DLPack
        tensor. A sequence is a list of those, and an optional may be None.

        Without `copy`, the outputs are in graft's memory, which is theirs while they live. A KV cache that is then fed
        back grows there. After `timeout` seconds, the run raises with the status "cancelled"."""
        if not isinstance(inputs, Mapping) or isinstance(outputs, str) or isinstance(copy, list | tuple):
            raise Error("invalid argument", "run takes a dict of inputs, and perhaps outputs=[NAME, ...]")
        if self._optionals:
            inputs = {name: given for name, given in inputs.items() if given is not None or name not in self._optionals}
        with self._contexts.lend() as context:
            context.select(outputs or ())
            context.run(inputs, timeout)
            if self._gives_only_tensors:
                found: dict[str, Any] = context.outputs(copy)
            else:
                wanted = [each for each in self.outputs if not outputs or each.name in outputs]
                found = {each.name: context.any_output(each.name, each.is_sequence) for each in wanted}
        return {name: found[name] for name in outputs} if outputs else found

    def seed(self, seed: int) -> None:
        """The same seed gives the same numbers to the random ops of the runs that follow."""
        self._contexts.seed(seed)

    def cancel(self) -> None:
        """From another thread: the runs that are under way raise, with the status "cancelled"."""
        self._contexts.cancel()

    def close(self) -> None:
        """Frees the weights, once the runs that are under way have ended. Outputs stay valid."""
        with self._contexts.lock:
            self._contexts.hold_for_runs(self._bound)
            self._contexts.close()
            self._program, self._bound = None, {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def load(
    path: Source,
    engine: str = "cpu",
    shapes: Shapes = "auto",
    math: str | None = None,
    threads: int | None = None,
    fallback: bool = True,
) -> Model:
    """Loads a file, or its bytes. `engine` is "cpu", "gpu[:N]", "npu[:N]", or a backend's name. `shapes` says whether
    one compilation serves "ranges" of lengths or "exact" ones; by default a length gets a range once it has changed.
    `math` is the lowest precision of an ONNX model's products, such as "bf16" or "int8", and strict by default.
    `threads` is the most that a run uses on the CPU. Without `fallback`, an op that a device declines is an error."""
    return Model(path, engine, shapes, math, threads, fallback)
