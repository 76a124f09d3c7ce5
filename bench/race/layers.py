"""The layers that workloads are made of. Each runtime has a class that turns them into its own kind of graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

Activation = Literal["relu", "relu6", "gelu", "silu"]
Mask = Literal["causal", "added"]


@dataclass(frozen=True)
class Value:
    """An image has the shape (batch, channels, height, width), wherever its runtime keeps the channels."""

    number: int
    shape: tuple[int, ...]
    dtype: str


class Unsupported(Exception):
    """The runtime has no fair way to run this workload."""


class Layers(Protocol):
    """Weights are constants. A layer on u8 dequantizes its input and its weights, and gives f32."""

    def input(self, dtype: str, *shape: int) -> Value: ...
    def dense(self, x: Value, columns: int, has_bias: bool = True) -> Value: ...
    def dense_of_4_bits(self, x: Value, columns: int, group: int) -> Value: ...
    def convolve(self, x: Value, channels: int, kernel: int, stride: int = 1, groups: int = 1) -> Value: ...
    def max_pool(self, x: Value, kernel: int, stride: int) -> Value: ...
    def activate(self, x: Value, kind: Activation) -> Value: ...
    def add(self, a: Value, b: Value) -> Value: ...
    def multiply(self, a: Value, b: Value) -> Value: ...
    def normalise(self, x: Value) -> Value: ...
    def quantize(self, x: Value) -> Value: ...
    def reshape(self, x: Value, *shape: int) -> Value: ...
    def transpose(self, x: Value, *order: int) -> Value: ...
    def attend(self, queries: Value, keys: Value, values: Value, mask: Mask) -> Value: ...


def slid(shape: Sequence[int], kernel: int, stride: int, channels: int) -> tuple[int, ...]:
    """The shape after a window that is padded by half its size."""
    height, width = ((size + kernel // 2 * 2 - kernel) // stride + 1 for size in shape[2:])
    return shape[0], channels, height, width
