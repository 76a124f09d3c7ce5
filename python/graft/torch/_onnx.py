"""Writes an ONNX model whose tensors stay where they are."""

import struct
from collections.abc import Iterable, Sequence

import torch

OPSET = 23
ELEMENTS = {
    torch.float32: 1,
    torch.uint8: 2,
    torch.int8: 3,
    torch.int32: 6,
    torch.int64: 7,
    torch.bool: 9,
    torch.float16: 10,
    torch.bfloat16: 16,
}
Attribute = int | float | str | Sequence[int]


def _varint(number: int) -> bytes:
    number, low = number % (1 << 64), bytearray()
    while number > 127:
        low.append(number & 127 | 128)
        number >>= 7
    return bytes([*low, number])


def _field(number: int, value: int | float | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _fields(number: int, values: Iterable[int | str | bytes]) -> bytes:
    return b"".join(_field(number, each) for each in values)


def _attribute(name: str, value: Attribute) -> bytes:
    if isinstance(value, int | float | str):
        place, kind = (3, 2) if isinstance(value, int) else (2, 1) if isinstance(value, float) else (4, 3)
        return _field(1, name) + _field(place, value) + _field(20, kind)
    return _field(1, name) + _fields(8, value) + _field(20, 7)


def node(kind: str, name: str, inputs: Sequence[str], output: str, attributes: dict[str, Attribute]) -> bytes:
    listed = _fields(5, (_attribute(*each) for each in attributes.items()))
    return _field(1, _fields(1, inputs) + _field(2, output) + _field(3, name) + _field(4, kind) + listed)


def _initializer(name: str, dtype: torch.dtype, shape: Sequence[int], data: bytes) -> bytes:
    return _field(5, _fields(1, shape) + _field(2, ELEMENTS[dtype]) + _field(8, name) + data)


def constant(name: str, dtype: torch.dtype, shape: Sequence[int], raw: bytes) -> bytes:
    return _initializer(name, dtype, shape, _field(9, raw))


def external(name: str, dtype: torch.dtype, shape: Sequence[int]) -> bytes:
    """Its location is its name."""
    return _initializer(name, dtype, shape, _field(13, _field(1, "location") + _field(2, name)) + _field(14, 1))


def port(is_output: bool, name: str, dtype: torch.dtype, shape: Sequence[int | str] | None = None) -> bytes:
    dims = (
        b""
        if shape is None
        else _field(2, _fields(1, (_field(1 if isinstance(each, int) else 2, each) for each in shape)))
    )
    return _field(11 + is_output, _field(1, name) + _field(2, _field(1, _field(1, ELEMENTS[dtype]) + dims)))


def model(parts: Iterable[bytes]) -> bytes:
    """`parts` are from the functions above."""
    return _field(1, 11) + _field(7, b"".join(parts)) + _field(8, _field(2, OPSET))
