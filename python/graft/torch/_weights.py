"""Noticing that weights have changed since a program took them in."""

import functools
import weakref
from collections.abc import Callable, Sequence

import numpy as np
import torch

from graft._arrays import bytes_at

_SAMPLES = 16  # of each weight


def _versions(weights: Sequence[torch.Tensor]) -> list[int]:
    return [each._version for each in weights]


class WeightWatch:
    """A write through `.data` or NumPy leaves a tensor's version as it was, so some elements are compared too."""

    def __init__(self, weights: Sequence[torch.Tensor], on_freed: Callable[[int, object], None]) -> None:
        self._counted = [i for i, each in enumerate(weights) if not each.is_inference()]
        self._versions = _versions([weights[i] for i in self._counted])
        self._storages = [
            weakref.ref(each.untyped_storage(), functools.partial(on_freed, i)) for i, each in enumerate(weights)
        ]
        places = [
            each.data_ptr() + np.linspace(0, each.numel() - 1, _SAMPLES).astype(np.int64) * each.element_size()
            for each in weights
        ]
        words = (
            np.array(places, np.int64).reshape(-1, _SAMPLES) // 4
        )  # an aligned word lies within the page of its bytes
        first, last = (int(words.min()), int(words.max())) if weights else (1, 1)
        self._memory = bytes_at(4 * first, 4 * (last - first + 1), None).view(np.uint32)
        self._places = words - first
        self._samples = self._memory.take(self._places)

    def changed(self, weights: Sequence[torch.Tensor]) -> set[int]:
        """The weights have the addresses that they had."""
        versions, samples = _versions([weights[i] for i in self._counted]), self._memory.take(self._places)
        if versions == self._versions and np.array_equal(samples, self._samples):
            return set()
        by_version = {i for i, old, new in zip(self._counted, self._versions, versions, strict=True) if old != new}
        return by_version | set(np.flatnonzero((samples != self._samples).any(1)).tolist())
