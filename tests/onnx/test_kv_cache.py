"""Decoders, whose cache is fed back."""

import re
import subprocess

import numpy as np
import pytest

import graft
from conftest import assert_near, command, in_new_process, open_peer, traced
from decoders import CACHES, FORMS, GROUPS, SIZE, WORDS, step, write_decoder

each_form = pytest.mark.parametrize("form", FORMS)


def tokens(*shape):
    return np.random.default_rng(shape).integers(0, WORDS, shape)


def run_checked(model, peer, inputs):
    found = model.run(inputs, copy=False)
    for result, right in zip(
        found.values(), peer.run(None, {name: x.copy() for name, x in inputs.items()}), strict=True
    ):
        assert_near(result, right)
    return found


def copies(events):
    """Those of a whole cache: by the context, or as a kernel."""
    sizes = (re.fullmatch(r"copy (\d+)(?:x(\d+))?", name) for name in events)
    large = [size for size in sizes if size and int(size[1]) * int(size[2] or 1) >= 128 * GROUPS * SIZE]
    return events.count("copy of a cache") + len(large)


@each_form
def test_1024_tokens_take_few_compilations_and_copy_only_to_grow(write, form):
    path = write_decoder(write, form)
    model, peer = graft.load(path), open_peer(path)
    outputs, compiling, copying = run_checked(model, peer, step(tokens(1, 5))), [], []
    for length, token in enumerate(tokens(1024), 6):
        with traced() as events:
            outputs = run_checked(model, peer, step(token, outputs))
        compiling += [length] * ("compile" in events)
        copying += [length] * (copies(events) > 0)
    assert compiling == copying == [6, 257, 513, 1025]


def test_the_cache_stays_in_place_on_each_backend(write, engine):
    path = write_decoder(write, "builder")
    model, peer = graft.load(path, engine, shapes="ranges", fallback=False), open_peer(path)
    outputs = dict(zip(model.output_names, peer.run(None, step(tokens(1, 5))), strict=True))
    outputs = run_checked(model, peer, step(3, outputs))
    with traced() as events:
        for token in tokens(3):
            outputs = run_checked(model, peer, step(token, outputs))
    assert "compile" not in events
    assert copies(events) == 0


@each_form
@pytest.mark.parametrize("engine", ["cpu", "reference"])
def test_rewinds_and_beams_leave_other_arrays_alone(write, form, engine):
    path = write_decoder(write, form)
    model, peer = graft.load(path, engine), open_peer(path)
    random = np.random.default_rng(0)
    held = [run_checked(model, peer, step(tokens(3, 4)))]
    values = [{name: array.copy() for name, array in held[0].items()}]
    for _ in range(60):
        outputs = held[random.choice([-1, -1, -1, random.integers(len(held))])]
        change = random.choice(["none", "none", "none", "shorter", "reordered", "swapped"])
        if change == "shorter":
            outputs = {name: array[:, :, :-1] if array.shape[2] > 2 else array for name, array in outputs.items()}
        elif change == "reordered":
            outputs = {name: array[[2, 0, 0]] for name, array in outputs.items()}
        elif change == "swapped":
            outputs = outputs | {"present.0.key": outputs["present.1.key"], "present.1.key": outputs["present.0.key"]}
        count = 1 if form == "builder" else random.choice([1, 1, 1, 3])  # ONNX Runtime's takes only one in a batch
        held.append(run_checked(model, peer, step(random.integers(0, WORDS, (3, count)), outputs)))
        values.append({name: array.copy() for name, array in held[-1].items()})
    for arrays, kept in zip(held, values, strict=True):
        np.testing.assert_equal(arrays, kept)


@each_form
def test_a_second_prompt_follows_the_cache(write, form):
    path = write_decoder(write, form)
    model, peer, outputs = graft.load(path), open_peer(path), None
    for count in 7, 1, 1, 40, 1, 5, 33, 1, 200, 1, 2:
        outputs = run_checked(model, peer, step(tokens(1, count), outputs))


@pytest.mark.parametrize("engine", ["cpu", "reference", "gpu_ocl"], indirect=True)
def test_sequences_of_unequal_length(write, engine):
    """Each gives what it gives alone."""
    path = write_decoder(write, "builder")
    model, peer, lengths = graft.load(path, engine, shapes="ranges"), open_peer(path), np.array([6, 2, 4])
    inputs = step(tokens(3, 6)) | {"attention_mask": np.int64(np.arange(6) < lengths[:, None])}
    names = model.output_names
    outputs = dict(zip(names, peer.run(None, inputs), strict=True))
    alone = [dict(zip(names, peer.run(None, step(tokens(3, 6)[i, :n])), strict=True)) for i, n in enumerate(lengths)]
    for done, ids in enumerate(tokens(3, 3, 1), 1):
        mask = np.int64(np.arange(6 + done) < lengths[:, None] + done)
        outputs = model.run(step(ids, outputs) | {"attention_mask": mask}, copy=False)
        for i, length in enumerate(lengths + done):
            alone[i] = dict(zip(names, peer.run(None, step(ids[i], alone[i])), strict=True))
            assert_near(outputs["logits"][i], alone[i]["logits"][0])
            assert_near(outputs["present.1.value"][i, :, :length], alone[i]["present.1.value"][0])


def test_a_failed_run_and_a_forgotten_cache_lose_nothing(write):
    path = write_decoder(write, "spelled out")
    model, peer, outputs = graft.load(path), open_peer(path), None
    for count in 4, 1, 1, 1:
        outputs = run_checked(model, peer, step(tokens(1, count), outputs))
    with pytest.raises(graft.Error, match=f"index 77 is out of range for an axis of {WORDS}"):
        model.run(step(77, outputs), copy=False)
    for _ in range(3):
        outputs = run_checked(model, peer, step(2, outputs))
    inputs = step(2, outputs)
    del inputs["past_key_values.1.key"]
    with pytest.raises(graft.Error, match=r"past_key_values\.1\.key is not bound"):
        model.run(inputs, copy=False)
    run_checked(model, peer, step(2, outputs))


@each_form
def test_explain_shows_the_range(write, form):
    printed = command("explain", write_decoder(write, form), "--shape=S=20", "--shape=P=300", "--shape=T=320").stdout
    assert "S: a range from 17 to 32\n" in printed
    assert "P: a range from 225 to 480\n" in printed
    assert "B: pinned to 1" in printed


def test_explain_names_the_node_that_pinned_a_size(write):
    path = write(
        "(float[N,L] x) => (float[N,?] y) { [flip] y = Slice(x, last, first, axes, last) }",
        last=[-1],
        first=[-99],
        axes=[1],
    )
    printed = command("explain", path, "--shape=N=3", "--shape=L=9").stdout
    assert 'N: a range from 2 to 4\nL: pinned to 9 by node "flip" (Slice)\n' in printed


def test_what_a_program_keeps_is_bounded(write):
    script = """
        import sys, graft, numpy as np
        from conftest import traced
        model = graft.load(sys.argv[1], shapes="exact")
        for _ in range(2):
            with traced() as events:
                for length in range(1, 9):
                    model.run({"x": np.ones(length, np.float32)})
        print(events.count("compile"))"""
    chain = " ".join(f"x{i + 1} = Abs(x{i})" for i in range(100)).replace("x0", "x")
    path = write(f"(float[L] x) => (float[L] x100) {{ {chain} }}")
    assert in_new_process(script, path) == "0"
    assert in_new_process(script, path, GRAFT_PROGRAM_CAPACITY="1") == "8"


@pytest.mark.parametrize(
    ("form", "engine"), [*((form, "cpu") for form in FORMS), ("builder", "gpu_ocl")], indirect=["engine"]
)
def test_a_context_in_c_carries_resets_and_truncates(write, form, engine):
    """The program prints the logits' largest element after each command."""
    path = write_decoder(write, form)
    peer, seen = open_peer(path), []
    commands = ["4", "9", "1", "30", "cut=3", "8", "8", "cut=9", "2", "reset", "5", "6", "7"]
    printed = subprocess.check_output(["tests/carry", path, engine, *commands], text=True).splitlines()
    for word, line in zip(commands, printed, strict=True):
        if word == "cut=9":
            assert line == f"input past_key_values.{CACHES[0]} has the length 5, and cannot be cut to 9"
        elif word.isdigit():
            seen.append(int(word))
            assert_near(np.float32(line), peer.run(["logits"], step(seen))[0][0, -1].max())
        else:
            del seen[0 if word == "reset" else 3 :]
