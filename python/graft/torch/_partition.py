"""Cuts a graph into stages. graft's are even and PyTorch's odd, and no node comes before what it reads.

A view belongs to no stage: each side that reads it makes it for itself. So only whole tensors cross, and what PyTorch
sees keeps its strides and its aliases."""

import logging
import operator
from collections import defaultdict
from typing import Any

import sympy
import torch
from torch.fx import Graph, GraphModule, Node

from graft.torch._convert import Builder, Unsupported, describe, require, size_of
from graft.torch._stage import Settings, Stage

_log = logging.getLogger("graft.torch")
_aten = torch.ops.aten
_PRODUCTS = {
    _aten.mm.default,
    _aten.bmm.default,
    _aten.addmm.default,
    _aten.convolution.default,
    _aten._scaled_dot_product_flash_attention_for_cpu.default,
}
_LEAST_OPS = 4  # without a product, fewer do not make up for the crossing


def _is_size(node: Node) -> bool:
    return isinstance(node.meta.get("val"), torch.SymInt | int)


def _is_view(node: Node) -> bool:
    target = node.args[0].target if node.target is operator.getitem else node.target
    return getattr(target, "is_view", False) or target is _aten._unsafe_view.default


def _tensors_read(node: Node) -> list[Node]:
    return [each for each in node.all_input_nodes if not _is_size(each)]


class _Partitioner:
    def __init__(self, module: GraphModule, weights: set[Node], settings: Settings) -> None:
        self._weights, self._settings = weights, settings
        self._nodes = [each for each in module.graph.nodes if each.target is not _aten._assert_tensor_metadata.default]
        self._order = {node: i for i, node in enumerate(self._nodes)}
        self._symbols = {
            size_of(each.meta["val"]): each for each in self._nodes if each.op == "placeholder" and _is_size(each)
        }
        self._taken: set[Node] = set()
        for node in self._nodes:
            if node.op == "call_function" and self._converts(node):
                self._taken.add(node)
        self._stages = self._find_stages()

    def _converts(self, node: Node) -> bool:
        def find_symbol(_: Builder, symbol: sympy.Symbol) -> str:
            require(symbol in self._symbols)
            return ""

        def stand_in(read: Node) -> Any:
            example = read.meta.get("val")
            return size_of(example) if _is_size(read) else describe(read.name, example)

        if node.target is operator.getitem:
            return node.args[0] in self._taken
        try:
            builder = Builder(find_symbol)
            builder.convert(node, stand_in)
            for shape in builder.result.shape, *(stand_in(each).shape for each in _tensors_read(node)):
                builder.sizes(shape)
        except Unsupported:
            if not _is_size(node):
                _log.info("PyTorch runs %s (%s)", node.name, node.target)
            return False
        return True

    def _find_stages(self) -> dict[Node, int]:
        """PyTorch's nodes keep their order, for the sake of random numbers."""
        stages: dict[Node, int] = {}
        last_of_host = -1
        for node in self._nodes:
            is_taken = node in self._taken
            stage = max(
                (stages[each] for each in (_tensors_read(node) if is_taken else node.all_input_nodes)), default=-1
            )
            if is_taken and not _is_view(node):
                stage += stage % 2
            elif not is_taken and node.op in ("call_function", "output") and not _is_size(node):
                stage = last_of_host = max(stage | 1, last_of_host)
            stages[node] = stage
        return stages

    def _groups(self) -> dict[int, list[Node]]:
        groups = defaultdict(list)
        for node in self._nodes:
            if node in self._taken and not _is_view(node):
                groups[self._stages[node]].append(node)
        return {
            stage: nodes
            for stage, nodes in groups.items()
            if len(nodes) >= _LEAST_OPS or any(each.target in _PRODUCTS for each in nodes)
        }

    def _with_views(self, nodes: list[Node]) -> list[Node]:
        found, pending = set(nodes), list(nodes)
        while pending:
            for read in _tensors_read(pending.pop()):
                if read not in found and read in self._taken and _is_view(read):
                    found.add(read)
                    pending.append(read)
        return sorted(found, key=self._order.__getitem__)

    def build(self) -> Graph:
        groups = {stage: self._with_views(nodes) for stage, nodes in self._groups().items()}
        fused = {each for nodes in groups.values() for each in nodes if not _is_view(each)}
        crossing = {
            read
            for nodes in groups.values()
            for inner in [set(nodes)]
            for each in nodes
            for read in _tensors_read(each)
            if read not in inner
        }
        kept: set[Node] = set()
        for node in reversed(self._nodes):
            if node not in fused and (node in crossing or node.is_impure()):
                kept.add(node)
                crossing.update(node.all_input_nodes)
        graph = Graph()
        copies: dict[Node, Node] = {}
        for node in sorted(self._nodes, key=lambda each: (each.op == "output", self._stages[each])):
            if node in kept:
                copies[node] = graph.node_copy(node, copies.__getitem__)
            elif node in fused and (nodes := groups.pop(self._stages[node], None)):
                outputs = [each for each in nodes if each in crossing and each in fused]
                stage = Stage(nodes, outputs, self._weights, self._symbols, self._settings)
                call = graph.call_function(stage.as_function(), tuple(copies[each] for each in stage.arguments))
                copies.update(
                    (each, graph.call_function(operator.getitem, (call, i))) for i, each in enumerate(outputs)
                )
        return graph


def partition(module: GraphModule, weights: set[Node], settings: Settings) -> GraphModule:
    module.graph.eliminate_dead_code()
    return GraphModule(module, _Partitioner(module, weights, settings).build())
