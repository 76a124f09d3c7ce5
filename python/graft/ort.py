"""graft as an execution provider of ONNX Runtime.

graft.ort.register()
session = onnxruntime.InferenceSession("model.onnx", providers=["GraftExecutionProvider"])
"""

import ctypes
from pathlib import Path

from graft._abi import library

_NAME = "GraftExecutionProvider"


def get_library_path() -> str:
    """The provider lies beside libgraft."""
    found = (ctypes.c_char_p * 4)()  # a Dl_info, whose first field is the file
    ctypes.CDLL(None).dladdr(library().graft_version, found)
    return str(Path((found[0] or b"").decode(errors="surrogateescape")).resolve().with_name("libgraft-ort.so"))


def get_ep_name() -> str:
    return _NAME


def get_ep_names() -> list[str]:
    return [_NAME]


def register() -> None:
    """Makes the provider known to ONNX Runtime, unless it is already."""
    import onnxruntime

    if not any(device.ep_name == _NAME for device in onnxruntime.get_ep_devices()):
        onnxruntime.register_execution_provider_library(_NAME, get_library_path())
