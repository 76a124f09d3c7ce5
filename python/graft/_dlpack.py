"""Reading another library's tensor in place, through DLPack. NumPy's own reader lacks bf16 and f8."""

import ctypes
from typing import Any

from graft._abi import DTYPES, MAX_RANK, Desc, library
from graft._handles import Error

_ON_HOST = (1, 3, 11)  # kDLCPU, kDLCUDAHost, kDLROCMHost
_FAMILIES = {0: "int{}", 1: "uint{}", 2: "float{}", 4: "bfloat{}", 6: "bool", 10: "float8_e4m3fn", 12: "float8_e5m2"}
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("family", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("dims", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("offset", ctypes.c_uint64),
    )


def read_dlpack(name: str, given: Any) -> tuple[Desc, int, object]:
    """The description, the address, and what keeps that valid."""
    if given.__dlpack_device__()[0] not in _ON_HOST:
        raise Error("invalid argument", f"input {name} is on a device; copy it to the host first")
    capsule = (given.detach() if getattr(given, "requires_grad", False) else given).__dlpack__()
    tensor = _Tensor.from_address(_pointer_in(capsule, b"dltensor"))
    dtype = DTYPES.get(_FAMILIES.get(tensor.family, "").format(tensor.bits))
    if dtype is None or tensor.lanes != 1:
        raise Error(
            "invalid type", f"input {name} is {getattr(given, 'dtype', 'of a type')}, which graft does not have"
        )
    desc: Desc = library().graft_desc_dense(0, dtype, tensor.rank, tensor.dims)
    if tensor.strides and tensor.rank <= MAX_RANK:
        desc.strides[: tensor.rank] = tensor.strides[: tensor.rank]
    return desc, tensor.data + tensor.offset, capsule
