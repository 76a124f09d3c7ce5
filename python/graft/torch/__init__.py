"""A backend for inference: torch.compile(model, backend="graft").

It takes options={"engine": ..., "math": ..., "shapes": ...}, as graft.load() does."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from functorch.compile import make_boxed_func
from torch._decomp import core_aten_decompositions
from torch._dynamo.backends import registry
from torch._dynamo.backends.common import aot_autograd
from torch._guards import TracingContext

from graft.torch import _layers, _moves, _pointwise  # noqa: F401  (they register their converters)
from graft.torch._convert import CONVERTERS
from graft.torch._partition import partition
from graft.torch._stage import Settings

__all__ = ["backend"]


def _find_weights(graph: torch.fx.Graph) -> set[torch.fx.Node]:
    facts = TracingContext.get().fw_metadata
    inputs = graph.find_nodes(op="placeholder")
    weights = {inputs[i] for i in facts.static_input_indices if i not in facts.mutated_inp_runtime_indices}
    return weights | set(graph.find_nodes(op="get_attr"))


def backend(
    module: torch.fx.GraphModule,
    examples: Sequence[Any],
    *,
    options: Mapping[str, str] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """What needs gradients stays with PyTorch. Inductor's `mode` has no meaning here."""
    settings = Settings.of(options or {})
    if torch.is_grad_enabled() and any(getattr(each, "requires_grad", False) for each in examples):
        return module.forward  # type: ignore[no-any-return]
    compiler = aot_autograd(
        fw_compiler=lambda traced, _: make_boxed_func(traced.forward),
        inference_compiler=lambda traced, _: make_boxed_func(
            partition(traced, _find_weights(traced.graph), settings).forward
        ),
        decompositions={op: rule for op, rule in core_aten_decompositions().items() if op not in CONVERTERS},
    )
    return compiler(module, examples)  # type: ignore[no-any-return]


if "graft" not in registry._COMPILER_FNS:
    registry.register_backend(backend, name="graft")
