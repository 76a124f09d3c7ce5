"""ONNX's own node tests: each passes or is refused by name, and none gives a wrong result."""

import functools
import re
import warnings

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

import graft
from conftest import SOURCES, command, open_peer

MANUAL = (SOURCES / "docs/onnx.md").read_text()
OPS = MANUAL.split("## Ops")[1].split("\n## ")[0].split("\n\n")
LISTED = set(re.findall(r"`(\w+)`", OPS[2]))
# A listed op may be refused only for what the manual says that graft lacks.
LIMITS = re.compile(r"the type \w+ is not|opsets 7 to 29|training mode|output number|of opset 8|3 spatial axes")
# ONNX leaves their numbers open. test_random_ops.py checks the distributions.
DRAWN = re.compile("bernoulli")

# Its stored result counts the overhang of ceil_mode as padding, against the op's text. ONNX Runtime's is used.
MISCOUNTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


@functools.cache
def all_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases(None)


def as_array(value):
    if value is None or isinstance(value, list):
        return value and [as_array(each) for each in value]
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def check_output(result, right, noise):
    if "float" not in right.dtype.name:
        np.testing.assert_array_equal(result.astype(np.int64), right.astype(np.int64))
        return
    # ONNX's own tolerance. Its 16-bit results were rounded op by op, so they are off by two spacings themselves.
    relative = {"float16": 2 * 2.0**-10, "bfloat16": 2 * 2.0**-7}.get(right.dtype.name, 1e-3)
    np.testing.assert_allclose(result.astype(np.float64), right.astype(np.float64), rtol=relative, atol=noise)


def defined_elements(case, inputs, right):
    """A cast of a float that is beyond an integer type's range has no defined result."""
    source = next(iter(inputs.values()), right)
    if not case.name.startswith("test_cast") or "int4" not in right.dtype.name or source.dtype.kind != "f":
        return ...
    return (source >= ml_dtypes.iinfo(right.dtype).min) & (source <= ml_dtypes.iinfo(right.dtype).max)


def check_value(case, inputs, result, right):
    assert type(result) is type(right)
    if isinstance(right, list):
        for pair in zip(result, right, strict=True):
            check_value(case, inputs, *pair)
    elif right is not None:
        assert (result.shape, result.dtype) == (right.shape, right.dtype)
        defined = np.zeros(right.shape, bool) if DRAWN.search(case.name) else defined_elements(case, inputs, right)
        is_noisy = case.name.startswith("test_dft_inverse")  # for 0, its stored results have NumPy's rounding
        check_output(result[defined], right[defined], np.spacing(np.abs(right).max()) if is_noisy else 1e-7)


def run_case(case, engine, scratch):
    path, graph = scratch / "model.onnx", case.model.graph
    onnx.save(case.model, path)
    model = graft.load(path, engine, fallback=False)
    for given, expected in case.data_sets:
        inputs = {port.name: as_array(value) for port, value in zip(graph.input, given, strict=True)}
        expected = open_peer(path).run(None, inputs) if case.name == MISCOUNTED else map(as_array, expected)
        for result, right in zip(model.run(inputs).values(), expected, strict=True):
            check_value(case, inputs, result, right)


def is_fair_refusal(error):
    missing = re.search(r"these ops are not supported: ([^;]*)", str(error))
    if missing:
        return not LISTED & set(re.findall(r"(?:^| )(\w+) \(", missing[1]))
    return error.status == "unsupported" and LIMITS.search(str(error))


@pytest.mark.parametrize("engine", ["cpu", "reference"])
def test_each_passes_or_is_refused(engine, tmp_path):
    passed, faults = 0, []
    for case in all_cases():
        try:
            run_case(case, engine, tmp_path)
            passed += 1
        except graft.Error as error:
            faults += [] if is_fair_refusal(error) else [f"{case.name}: {error}"]
        except AssertionError as error:
            faults.append(f"{case.name}: {' '.join(str(error).split())[:300]}")
    assert not faults, "\n".join(faults)
    assert f"{passed} of the {len(all_cases())} node tests" in MANUAL


def test_the_manual_lists_the_ops_that_the_command_does():
    microsoft = {f"com.microsoft.{name}" for name in re.findall(r"`(\w+)`", OPS[3])}
    assert set(command("ops", "--onnx").stdout.split()) == LISTED | microsoft
