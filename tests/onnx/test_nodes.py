"""ONNX's own node tests: each passes or is refused by name, and none gives a wrong result."""

import re
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import graft
from conftest import SOURCES, skip_aloud

PACKAGED = Path(onnx.__file__).parent / "backend/test/data/node"
DEBIAN = Path("/usr/share/libonnx-testdata/data/node")
MANUAL = (SOURCES / "docs/onnx.md").read_text()
LISTED = set(re.findall(r"`(\w+)`", MANUAL.split("## Ops")[1].split("\n## ")[0]))
# A listed op may be refused only for what the manual says that graft lacks.
LIMITS = re.compile(r"the type \w+ is not supported|is no tensor|opsets 7 to 26|training mode|output number|diagonal")
NIBBLES = (onnx.TensorProto.INT4, onnx.TensorProto.UINT4)


def read(folder, prefix):
    files = sorted(folder.glob(f"{prefix}_*.pb"), key=lambda file: int(file.stem.split("_")[1]))
    arrays = [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]
    # Older tests store bfloat16 as its bits.
    return [array.view(ml_dtypes.bfloat16) if array.dtype == np.uint16 else array for array in arrays]


def run_through_files(path, names, inputs, engine, scratch):
    """The module has no 4-bit arrays. The command takes them as int8, and the small floats as float32."""
    command = ["graft", "run", str(path), "--engine", engine, "--output", str(scratch)]
    for name, array in zip(names, inputs, strict=True):
        is_small_float = "float" in array.dtype.name and array.dtype.kind != "f"
        carrier = np.int8 if "int4" in array.dtype.name else np.float32 if is_small_float else array.dtype
        np.save(scratch / f"in-{name}.npy", array.astype(carrier))
        command += ["--input", f"{name}={scratch}/in-{name}.npy"]
    subprocess.run(command, check=True, capture_output=True)
    return {output.name: np.load(scratch / f"{output.name}.npy") for output in onnx.load(path).graph.output}


def check_outputs(found, expected):
    for result, right in zip(found, expected, strict=True):
        assert result.shape == right.shape
        if "float" not in right.dtype.name:
            np.testing.assert_array_equal(result.astype(np.int64), right.astype(np.int64))
            continue
            # ONNX's own tolerance. Its f16 results were rounded op by op, and its older bfloat16 ones were truncated.
        relative = {"float16": 2 * 2.0**-10, "bfloat16": 2.0**-7}.get(right.dtype.name, 1e-3)

        np.testing.assert_allclose(result.astype(np.float64), right.astype(np.float64), rtol=relative, atol=1e-7)


def run_case(case, engine, scratch):
    model = graft.load(case / "model.onnx", engine)
    graph = onnx.load(case / "model.onnx").graph
    has_nibbles = any(port.type.tensor_type.elem_type in NIBBLES for port in [*graph.input, *graph.output])
    for data in sorted(case.glob("test_data_set_*")):
        inputs = read(data, "input")
        if "castlike" in case.name and inputs[1].size == 1:  # older ones give only the type, against their declaration
            inputs[1] = np.resize(inputs[1], [size.dim_value for size in graph.input[1].type.tensor_type.shape.dim])
        if has_nibbles:
            outputs = run_through_files(case / "model.onnx", model.input_names, inputs, engine, scratch)
        else:
            outputs = model.run(dict(zip(model.input_names, inputs, strict=True)))
        check_outputs(outputs.values(), read(data, "output"))


def is_fair_refusal(error):
    missing = re.search(r"these ops are not supported: (.*)", str(error))
    if missing:
        return not LISTED & set(re.findall(r"(?:^| )(\w+) \(", missing[1]))
    return error.status == "unsupported" and LIMITS.search(str(error))


def count_passes(folder, engine, scratch):
    if not folder.is_dir():
        skip_aloud(f"the node tests need {folder}")
    passed, faults = 0, []
    for case in sorted(folder.iterdir()):
        try:
            run_case(case, engine, scratch)
            passed += 1
        except graft.Error as error:
            faults += [] if is_fair_refusal(error) else [f"{case.name}: {error}"]
        except (AssertionError, subprocess.CalledProcessError) as error:
            faults.append(f"{case.name}: {' '.join(str(error).split())[:300]}")
    assert not faults, "\n".join(faults)
    return passed


@pytest.mark.parametrize("engine", ["cpu", "reference"])
def test_onnx_package(engine, tmp_path):
    passed = count_passes(PACKAGED, engine, tmp_path)
    assert passed >= 800
    if onnx.__version__.startswith("1.21"):
        assert f"{passed} of the {len(list(PACKAGED.iterdir()))} node tests" in MANUAL


def test_debian_package(tmp_path):
    assert count_passes(DEBIAN, "cpu", tmp_path) >= 500
