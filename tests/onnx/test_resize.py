"""Resize picks the pixels that PyTorch does."""

from fractions import Fraction

import numpy as np
import pytest

import graft
from conftest import on_the_cpu

NEAREST = 'coordinate_transformation_mode="asymmetric", nearest_mode="floor"'
EXACT = 'coordinate_transformation_mode="half_pixel", nearest_mode="round_prefer_ceil"'
CORNERS = 'mode="linear", coordinate_transformation_mode="align_corners"'


def resized(run, attributes, line, scale=None, size=None):
    weights = {"s": np.float32([1, 1, 1, scale]) if scale else np.int64([1, 1, 1, size])}
    nodes = f"y = Resize<{attributes}>(x, , {'s' if scale else ', s'})"
    return run(nodes, weights=weights, x=np.reshape(line, (1, 1, 1, -1))).ravel().tolist()


@on_the_cpu
@pytest.mark.parametrize("scale", ["1/3", "4/5", "3/5", "3/10", "1/7", "6/5", "12/5", "224/513"])
@pytest.mark.parametrize(("attributes", "shift"), [(NEAREST, 0), (EXACT, Fraction(1, 2))])
def test_a_scale_that_f32_cannot_hold(run, scale, attributes, shift):
    scale, length = Fraction(scale), 1030
    right = [int((i + shift) / scale) for i in range(int(length * scale))]
    assert resized(run, attributes, np.arange(length, dtype=np.float32), float(scale)) == right


def test_a_long_signal(write):
    path = write(f"(float[N] x) => (float[M] y) {{ y = Resize<{NEAREST}>(x, , s) }}", s=np.float32([0.8]))
    found = graft.load(path).run({"x": np.arange(10**7, dtype=np.float32)})["y"]
    np.testing.assert_array_equal(found, np.arange(8 * 10**6) * 5 // 4)


@pytest.mark.parametrize(("length", "scale", "count"), [(7, 0.5, 3), (5, 1.5, 7), (3, 0.5, 1)])
def test_corners_meet_at_a_whole_length(run, length, scale, count):
    found = resized(run, CORNERS, np.arange(length, dtype=np.float32), scale)
    np.testing.assert_allclose(found, np.linspace(0, length - 1, count), rtol=2.0**-22)


def test_a_scale_that_keeps_the_shape(run):
    assert resized(run, NEAREST, np.float32([5, 6, 7]), 1.2) == [5, 6, 7]


@pytest.mark.parametrize(
    ("line", "right"),
    [
        (np.uint8([40, 203]), [40, 81, 162, 203]),
        (np.int8([-128, 127]), [-128, -64, 63, 127]),
        (np.int32([2**30 + 1, 2**30 + 5]), [2**30 + 1, 2**30 + 2, 2**30 + 4, 2**30 + 5]),
    ],
)
def test_integers_are_weighed_and_rounded(run, line, right):
    assert resized(run, 'mode="linear"', line, size=4) == right


def test_cubic_bytes_saturate(run):
    assert resized(run, 'mode="cubic"', np.uint8([0, 0, 255, 255]), size=8) == [0, 0, 0, 58, 197, 255, 255, 255]
