"""A model's inputs and outputs, as it declares them."""

from dataclasses import dataclass

from graft._abi import DTYPES, Desc

_NAMES = {number: name for name, number in DTYPES.items()}


@dataclass(frozen=True)
class Port:
    name: str
    dtype: str  # as NumPy or ml_dtypes calls it
    shape: tuple[int | str | None, ...] | None  # an open size is its symbol, or None; so is an open rank
    is_sequence: bool = False  # of such tensors
    is_optional: bool = False  # it may be None


def describe_port(name: str, form: str, desc: Desc) -> Port:
    """`form` is as in "sequence(s64[batch,3])"."""
    symbols = form[form.find("[") + 1 :].partition("]")[0].split(",")
    sizes = [
        size if size >= 0 else None if symbols[i] == "?" else symbols[i]
        for i, size in enumerate(desc.dims[: max(desc.rank, 0)])
    ]
    return Port(
        name,
        _NAMES.get(desc.dtype, "undefined"),
        tuple(sizes) if desc.rank >= 0 else None,
        form.removeprefix("optional(").startswith("sequence("),
        form.startswith("optional("),
    )
