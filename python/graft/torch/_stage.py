"""Nodes that run as one program."""

import logging
import weakref
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import sympy
import torch
from torch.fx import Graph, GraphModule, Node

from graft._handles import Error
from graft._program import check_choices
from graft.torch import _onnx
from graft.torch._convert import Builder, Value, describe, size_of
from graft.torch._program import Program, shared_engine
from graft.torch._weights import WeightWatch

_log = logging.getLogger("graft.torch")
_FEW_RUNS, _MOST_CHANGES = 2, 3  # a weight that changes that soon, so often, is no longer packed


@dataclass(frozen=True)
class Settings:
    engine: str = "cpu"
    math: str | None = None
    shapes: str = "auto"

    @classmethod
    def of(cls, options: Mapping[str, str]) -> Self:
        known = [each.name for each in fields(cls)]
        if unknown := options.keys() - known:
            raise Error("invalid argument", f"there is no option {min(unknown)!r}, but {', '.join(known)}")
        settings = cls(**options)
        shared_engine(settings.engine, torch.get_num_threads())
        check_choices(settings.shapes, settings.math)
        return settings


def _memory_order(tensor: torch.Tensor) -> list[int]:
    """The axes from the outermost in."""
    strides = [each.node.hint if isinstance(each, torch.SymInt) else each for each in tensor.stride()]
    return sorted(range(tensor.ndim), key=lambda axis: -strides[axis])


def _inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _can_be_packed(weight: torch.Tensor) -> bool:
    """A tensor of inference mode has no version, and a buffer may well be written."""
    is_watched = not weight.is_inference() or isinstance(weight, torch.nn.Parameter)
    return bool(is_watched and weight.permute(_memory_order(weight)).is_contiguous())


def _in_pytorch(nodes: Sequence[Node], arguments: Sequence[Node], outputs: Sequence[Node]) -> GraphModule:
    """A size that the nodes read is worked out again from the symbols."""
    graph = Graph()
    copies = {each: graph.placeholder(each.name) for each in arguments}
    symbols = {
        size_of(each.meta["val"]): copies[each] for each in arguments if isinstance(each.meta["val"], torch.SymInt)
    }

    def copy_of(read: Node) -> Any:
        size = None if read in copies else size_of(read.meta["val"])
        if size is None or isinstance(size, int):
            return copies.get(read, size)
        names = list(symbols)

        def evaluate(*numbers: int) -> int:
            return int(size.subs(zip(names, numbers, strict=True)))

        return graph.call_function(evaluate, tuple(symbols.values()))

    for node in nodes:
        copies[node] = graph.node_copy(node, copy_of)
    graph.output([copies[each] for each in outputs])
    return GraphModule(torch.nn.Module(), graph)


@dataclass
class _Loaded:
    program: Program
    watch: WeightWatch
    packed: list[int]  # the arguments that it has as weights
    given: list[int]  # and those that it has as inputs
    runs: int = 0


class Stage:
    def __init__(
        self,
        nodes: Sequence[Node],
        outputs: Sequence[Node],
        weights: set[Node],
        symbols: Mapping[Any, Node],
        settings: Settings,
    ) -> None:
        self._settings = settings
        self._inputs: dict[Node, Value] = {}
        self._sizes_at_hand: dict[Any, tuple[Value, int]] = {}
        values: dict[Node, Any] = dict.fromkeys(nodes)
        for read in (read for node in nodes for read in node.all_input_nodes):
            if read not in values and isinstance(read.meta["val"], torch.Tensor):
                values[read] = self._inputs[read] = describe(read.name, read.meta["val"])
                self._sizes_at_hand = {
                    size: (values[read], i) for i, size in enumerate(values[read].shape)
                } | self._sizes_at_hand
        self._symbols = symbols
        builder = Builder(self._find_symbol)
        for node in nodes:
            values[node] = builder.convert(
                node, lambda read: values[read] if read in values else size_of(read.meta["val"])
            )
        self._outputs = dict(
            self._write_output(builder, i, values[each], each.meta["val"]) for i, each in enumerate(outputs)
        )
        self._parts = builder.parts
        self.arguments = [*self._inputs, *(each for each in symbols.values() if each not in self._inputs)]
        self._names = [each.name.encode() for each in self._inputs.values()]
        self._ports = list(self._inputs.values())
        self._weights = [
            i
            for i, (node, value) in enumerate(self._inputs.items())
            if node in weights and all(isinstance(each, int) and each for each in value.shape)
        ]
        self._fallback = _in_pytorch(nodes, self.arguments, outputs)
        self._is_refused = False
        self._loaded: dict[tuple[int, ...], _Loaded] = {}  # by the weights' addresses, as layers may share one graph
        self._changes = Counter[int]()

    def _find_symbol(self, builder: Builder, symbol: sympy.Symbol) -> str:
        """The length of an input's axis can have a range. Any other is passed as a number."""
        if symbol in self._sizes_at_hand:
            value, axis = self._sizes_at_hand[symbol]
            return builder.op("Shape", value, start=axis, end=axis + 1)
        node = self._symbols[symbol]
        return self._inputs.setdefault(node, Value(node.name, torch.int64, (1,))).name

    @staticmethod
    def _write_output(builder: Builder, number: int, value: Value, example: torch.Tensor) -> tuple[bytes, list[int]]:
        """It gets the layout that PyTorch has planned with."""
        name, order = f"output {number}", _memory_order(example)
        builder.parts.append(
            _onnx.node("Transpose" if order else "Identity", name, [value.name], name, {"perm": order} if order else {})
        )
        builder.parts.append(_onnx.port(True, name, value.dtype))
        return name.encode(), _inverse(order)

    def _pack_only(self, weights: list[int]) -> None:
        if weights != self._weights:
            self._weights, self._loaded = weights, {}

    def _note_change(self, key: tuple[int, ...], weights: set[int]) -> None:
        if (old := self._loaded.pop(key, None)) and old.runs <= _FEW_RUNS:
            self._changes.update(old.packed[i] for i in weights)
            self._pack_only([i for i in self._weights if self._changes[i] < _MOST_CHANGES])

    def _key(self, arguments: Sequence[Any]) -> tuple[int, ...]:
        return (torch.get_num_threads(), *[arguments[i].data_ptr() for i in self._weights])

    def _load(self, arguments: Sequence[Any]) -> _Loaded:
        self._pack_only([i for i in self._weights if _can_be_packed(arguments[i])])
        key, packed, parts, lent = self._key(arguments), self._weights, list(self._parts), {}
        given = sorted({*range(len(self._ports))} - {*packed})
        for port in (self._ports[i] for i in given):
            shape = [each if isinstance(each, int) else str(each) for each in port.shape]
            parts.append(_onnx.port(False, port.name, port.dtype, shape))
        for port, weight in ((self._ports[i], arguments[i]) for i in packed):
            name = port.name if weight.is_contiguous() else f"{port.name} as stored"
            lent[name] = weight if weight.is_contiguous() else weight.permute(_memory_order(weight))
            parts.append(_onnx.external(name, port.dtype, lent[name].shape))
            if name != port.name:
                parts.append(
                    _onnx.node("Transpose", name, [name], port.name, {"perm": _inverse(_memory_order(weight))})
                )
        owner, settings = weakref.ref(self), self._settings

        def on_freed(weight: int, _: object) -> None:
            if stage := owner():
                stage._note_change(key, {weight})

        program = Program(
            _onnx.model(parts), lent, shared_engine(settings.engine, key[0]), settings.shapes, settings.math
        )
        loaded = _Loaded(program, WeightWatch([arguments[i] for i in packed], on_freed), packed, given)
        self._loaded[key] = loaded
        return loaded

    def _run(self, arguments: Sequence[Any]) -> list[torch.Tensor]:
        key = self._key(arguments)
        loaded = self._loaded.get(key)
        if loaded and (changed := loaded.watch.changed([arguments[i] for i in loaded.packed])):
            self._note_change(key, changed)
            loaded = None
        loaded = loaded or self._load(arguments)
        loaded.runs += 1
        inputs = {
            self._names[i]: torch.tensor([arguments[i]], device="cpu")
            if isinstance(arguments[i], int)
            else arguments[i]
            for i in loaded.given
        }
        return loaded.program.run(inputs, self._outputs)

    def as_function(self) -> Callable[..., Sequence[torch.Tensor]]:
        def graft_stage(*arguments: Any) -> Sequence[torch.Tensor]:
            """PyTorch runs what graft refuses, and has its own words for bad input."""
            if not self._is_refused:
                try:
                    return self._run(arguments)
                except Error as error:
                    _log.info("PyTorch runs a stage: %s", error)
                    self._is_refused = error.status == "unsupported"
            return self._fallback(*arguments)  # type: ignore[no-any-return]

        return graft_stage
