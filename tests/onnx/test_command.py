"""The command's inputs, its guesses of sizes, and its page."""

import html
import json
import os
import pty
import re
import shutil
import subprocess
import zipfile

import numpy as np
import onnx
import pytest

from conftest import CPU_BACKEND, command, random, skip_aloud

SWITCH = """(float[N,2] x, bool[1] flips, int64[] counts) => (float[N,2] y, int64[] same) {
    minus = Neg(x)  y = Where(flips, minus, x)  same = Identity(counts) }"""


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_archives_and_literals(write, tmp_path, save):
    feeds, out = tmp_path / "a=b.npz", tmp_path / "new" / "out.npz"
    save(feeds, x=np.asfortranarray(random(3, 2)), flips=[False])
    result = command(
        "run",
        write(SWITCH),
        "--input",
        feeds,
        "--input",
        "flips=True",
        "--input",
        f"counts=[[1],[{2**60 + 1}]]",
        "--output",
        out,
        "--threads",
        1,
    )
    assert result.returncode == 0, result.stderr
    assert {name: array.tolist() for name, array in np.load(out).items()} == {
        "y": (-random(3, 2)).tolist(),
        "same": [[1], [2**60 + 1]],
    }


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("counts=1.5", "cannot hold 1.5"),
        ("counts=[[1],[2,3]]", "differ in length"),
        ("counts=[1,", "no list"),
        ("flips=2", "cannot hold 2"),
        ("extra.npz", 'no input named "z"'),
        ("damaged.npz", "x.npy: CRC"),
        ("text.npz", "Not a zip"),
        ("x=extra.npz", "write --input extra.npz"),
    ],
)
def test_a_bad_input_is_named(write, tmp_path, monkeypatch, given, message):
    monkeypatch.chdir(tmp_path)
    np.savez("extra.npz", z=1)
    np.savez("damaged.npz", x=np.full((1, 2), 7, np.float32))
    (tmp_path / "damaged.npz").write_bytes(
        (tmp_path / "damaged.npz").read_bytes().replace(np.float32(7).tobytes(), b"0000")
    )
    (tmp_path / "text.npz").write_text("some text that is long enough")
    result = command("run", write(SWITCH), "--input", given, "--seed", 1)
    assert result.returncode == 3 and message in result.stderr


def with_axes(path, **shapes):
    proto = onnx.load(path)
    for port in proto.graph.input:
        port.CopyFrom(onnx.helper.make_tensor_value_info(port.name, port.type.tensor_type.elem_type, shapes[port.name]))
    onnx.save(proto, path)
    return path


def guesses(path, *options):
    result = command("run", path, "--json", *options)
    assert result.returncode == 0, result.stdout
    report = json.loads(result.stdout)
    return report["guessed_sizes"], report["outputs"][0]["shape"]


@pytest.mark.parametrize("total", ["past_length + length", "total_length", "2*length+past_length - length"])
def test_sizes_are_solved_from_the_models_expressions(write, total):
    path = write(
        "(float[] x, float[] past, float[] mask) => (float[] y) { all = Concat<axis=1>(past, x)  y = Add(all, mask) }"
    )
    with_axes(path, x=["batch", "length"], past=["batch", "past_length"], mask=["batch", total])
    assert guesses(path) == ({"batch": 1, "length": 128, "past_length": 0}, [1, 128])
    assert guesses(path, "--shape", "length=5", "--shape", "past_length=7") == ({"batch": 1}, [1, 12])
    assert guesses(path, "--shape", "x=2x3", "--shape", "mask=2x10") == ({}, [2, 10])


def test_an_image_gets_the_usual_sizes(write):
    path = write("(float[n,c,h,w] x) => (float[] y) { y = Conv(x, filters) }", filters=random(2, 3, 7, 7))
    assert guesses(path) == ({"n": 1, "c": 3, "h": 224, "w": 224}, [1, 2, 218, 218])


def test_a_guess_that_fails_is_named(write):
    path = write("(float[rows,depth] x) => (float[] y) { y = MatMul(x, w) }", w=random(7, 2))
    result = command("bench", path)
    assert result.returncode == 3 and "--shape NAME=N gives others: rows=1, depth=128" in result.stderr
    assert "guessed sizes, which --shape NAME=N changes: rows=1\n" in command("run", path, "--shape", "depth=7").stdout


@pytest.mark.parametrize("name", ["model.onnx", "model"])
@pytest.mark.parametrize("kind", ["GGUF", "safetensors", ".npz", "ZIP"])
def test_a_file_of_another_format_is_called_by_its_name(tmp_path, name, kind):
    with open(tmp_path / name, "wb") as file:
        if kind == ".npz":
            np.savez(file, x=1)
        elif kind == "ZIP":
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr("archive/data.pkl", "")
        else:
            file.write(b"GGUF\3\0\0\0" if kind == "GGUF" else b'\x08\0\0\0\0\0\0\0{"a": 1}')
    result = command("run", tmp_path / name)
    assert result.returncode == 3 and re.search(f"this is an? {kind}", result.stderr)


def test_long_work_shows_progress_on_a_terminal_only(write):
    call, (terminal, end) = (
        ["bench", str(write(SWITCH)), "--shape", "counts=1", "--shape", "N=500000", "--seconds", "1.5"],
        pty.openpty(),
    )
    subprocess.run(["graft", *call], stdout=subprocess.DEVNULL, stderr=end, check=True)
    os.close(end)
    shown = os.read(terminal, 1 << 16).decode()
    assert "\rtiming " in shown and shown.endswith("\r\033[K")
    assert not command(*call).stderr


def test_the_page_in_a_browser(write, tmp_path):
    if not shutil.which("chromium"):
        skip_aloud("the test of the page needs chromium")
    name = "</code><script>document.title='taken'</script><img src=x>&amp;$"
    layers = " ".join(f"h{i} = MatMul(x{i or ''}, w)  x{i + 1} = Softmax(h{i})" for i in range(6))
    path, page = (
        write(
            f"(float[64,64] x) => (double[64,64] y) {{ {layers} d = Cast<to=11>(x6)  y = Sin(d) }}", w=random(64, 64)
        ),
        tmp_path / "page.html",
    )
    proto = onnx.load(path)
    proto.graph.node[0].name = name
    onnx.save(proto, path)
    report = json.loads(command("explain", path, "--html", page, "--seconds", 0, "--json").stdout)
    assert 0 < report["floor_ms"] <= report["ms"]
    call = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}", "--dump-dom", page.as_uri()]
    shown = subprocess.run(call, capture_output=True, text=True, timeout=120, check=True).stdout
    assert html.escape(name, quote=False) in shown and not re.search("<script|<img|<link|https?:", shown)
    assert (
        re.search(r"repeats? \d times", shown)
        and shown.count("<details>") < 8
        and all(f"<code>h{i}</code>" in shown for i in range(1, 6))
    )
    assert (
        '<tr class="b1"><td><b>reference</b>' in shown and f"{CPU_BACKEND} declined: it has no kernels for f64" in shown
    )


def test_check_allows_for_what_a_softmax_magnifies_and_no_more(write):
    text = "(float[64,512] x) => (float[64,64] y) { s = MatMul(x, w)  y = Softmax(s) }"
    path = write(text, w=random(512, 1) * 300 + random(512, 64) / 8)
    [result] = json.loads(command("check", path, "--json").stdout)["results"]
    assert result["passed"] and 1e-4 < result["worst_error"] < result["allowed"] < 0.5
