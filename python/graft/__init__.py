"""Runs ONNX models and JSON graphs on NumPy arrays: graft.load("model.onnx").run({"input_ids": ids}).

graft.ort puts graft inside ONNX Runtime, and graft.torch behind torch.compile."""

from graft._abi import library
from graft._arrays import Array
from graft._handles import Error
from graft._model import Model, load
from graft._ports import Port

__all__ = ["Array", "Error", "Model", "Port", "load"]
__version__: str


def __getattr__(name: str) -> str:
    if name == "__version__":
        return str(library().graft_version().decode())
    raise AttributeError(f"module 'graft' has no attribute {name!r}")
