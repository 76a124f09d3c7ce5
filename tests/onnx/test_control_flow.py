"""Models that an interpreter runs in parts."""

import threading

import numpy as np
import pytest

import graft
from conftest import assert_like_peer, command, in_new_process, random, traced

ENDLESS = """(float[2] x, bool go) => (float[2] y) {
    y = Loop("", go, x) <body = g (int64 i, bool on, float[2] s) => (bool still, float[2] t) {
        still = Identity(on)
        t = Neg(s) }> }"""

DETECTOR = """(float[N,8] x) => (float[?,5] y) {
    scores = ReduceSum <keepdims = 0> (x, one)
    chosen = Greater(scores, zero)
    places = NonZero(chosen)
    flat = Squeeze(places, first)
    rows = Gather(x, flat)
    y = MatMul(rows, w) }"""
DETECTOR_WEIGHTS = {"one": [1], "first": [0], "zero": np.float32(0), "w": random(8, 5)}


def test_an_endless_loop_can_be_cancelled(write):
    model, x, has_ended = graft.load(write(ENDLESS)), random(2), threading.Event()
    model.run({"x": x, "go": np.array(False)})

    def cancel():
        while not has_ended.wait(0.01):
            model.cancel()

    thread = threading.Thread(target=cancel)
    thread.start()
    with pytest.raises(graft.Error) as caught:
        model.run({"x": x, "go": np.array(True)})
    has_ended.set()
    thread.join()
    assert caught.value.status == "cancelled"
    np.testing.assert_array_equal(model.run({"x": x, "go": np.array(False)})["y"], x)


def test_a_count_that_depends_on_values_stops_compiling(write):
    model, generator = graft.load(write(DETECTOR, **DETECTOR_WEIGHTS)), np.random.default_rng(0)
    compiling, counts = 0, set()
    for _ in range(100):
        x = generator.integers(-9, 10, (200, 8)).astype(np.float32)
        with traced() as events:
            y = model.run({"x": x})["y"]
        np.testing.assert_allclose(y, x[x.sum(1) > 0] @ DETECTOR_WEIGHTS["w"], atol=1e-4)
        compiling += "compile" in events
        counts.add(len(y))
    assert compiling <= 3 < 15 < len(counts)


def test_a_selection_may_be_empty(write, engine):
    model = graft.load(write(DETECTOR, **DETECTOR_WEIGHTS), engine)
    for sign, count in (1, 4), (-1, 0):
        y = model.run({"x": np.full((4, 8), sign, np.float32)})["y"]
        np.testing.assert_allclose(y, np.tile(DETECTOR_WEIGHTS["w"].sum(0), (count, 1)), atol=1e-5, strict=True)


def test_an_inner_graph_reads_from_two_graphs_out(write):
    text = """(float[N] x, int64 n) => (float[N] y) {
        twice = Add(x, x)
        y = Loop(n, "", x) <body = g (int64 i, bool on, float[N] s) => (bool still, float[N] t) {
            still = Identity(on)
            sum = ReduceSum <keepdims = 0> (s)
            is_low = Less(sum, limit)
            t = If(is_low) <then_branch = a () => (float[N] u) { u = Add(s, twice) },
                            else_branch = b () => (float[N] v) { v = Sub(s, x) }> }> }"""
    runs = [{"x": np.arange(size, dtype=np.float32), "n": np.array(count)} for size, count in ((3, 9), (5, 0), (4, 6))]
    assert_like_peer(write(text, limit=np.float32(20)), *runs)


def test_results_that_are_kept_do_not_change(write):
    model = graft.load(write(DETECTOR, **DETECTOR_WEIGHTS))
    kept = model.run({"x": np.ones((4, 8), np.float32)}, copy=False)["y"]
    before = kept.copy()
    for _ in range(3):
        model.run({"x": np.full((4, 8), 2, np.float32)}, copy=False)
    np.testing.assert_array_equal(kept, before)


def test_a_long_loop_keeps_only_its_state(write):
    script = """
        import resource, sys, numpy, graft
        model, peaks = graft.load(sys.argv[1]), []
        for rounds in 10, 2000:
            model.run({"x": numpy.ones(65536, "f"), "n": numpy.array(rounds)})
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        print(peaks[1] - peaks[0])"""
    text = ENDLESS.replace("[2]", "[65536]").replace("bool go", "int64 n").replace('"", go', 'n, ""')
    assert int(in_new_process(script, write(text))) < 50 * 256  # KiB, a fortieth of all the rounds' states


def test_sequences_and_optionals_are_lists_and_none(write):
    text = """(seq(float[?]) items, optional(float[?]) extra) => (seq(float[?]) all) {
        has = OptionalHasElement(extra)
        all = If(has) <then_branch = a () => (seq(float[?]) more) {
                           given = OptionalGetElement(extra)
                           more = SequenceInsert(items, given) },
                       else_branch = b () => (seq(float[?]) same) { same = Identity(items) }> }"""
    model, items = graft.load(write(text)), [np.float32([1]), np.float32([2, 3])]
    for given, extra, right in (
        (items, np.float32([4]), [[1], [2, 3], [4]]),
        (items, None, [[1], [2, 3]]),
        ([], None, []),
    ):
        assert [each.tolist() for each in model.run({"items": given, "extra": extra})["all"]] == right


def test_a_fault_between_parts_names_its_node(write):
    model = graft.load(
        write("(float[N] x, int64 i) => (float[?] y) { all = SplitToSequence(x) [pick] y = SequenceAt(all, i) }")
    )
    with pytest.raises(graft.Error, match=r'node "pick" \(SequenceAt\).*7'):
        model.run({"x": random(3), "i": np.array(7)})
    assert model.run({"x": np.float32([4, 5]), "i": np.array(-1)})["y"].tolist() == [5]


@pytest.mark.parametrize("verb", ["run", "explain", "check", "bench"])
def test_the_command_takes_such_models(write, tmp_path, verb):
    options = ["--output", tmp_path] if verb == "run" else []
    result = command(verb, write(DETECTOR, **DETECTOR_WEIGHTS), "--shape", "N=20", *options)
    assert result.returncode == 0, result.stdout + result.stderr


def test_all_that_is_unsupported_is_named_at_load(write):
    text = """(float[N,2,2] x, string[1] words) => (float[N] y, complex64[N,2,2] z, string[1] said) {
        [first] y = Det(x)
        [second] z = Cast <to = 14> (x)
        said = StringConcat(words, words) }"""
    with pytest.raises(graft.Error) as caught:
        graft.load(write(text))
    for words in 'Det (1 node, "first")', "StringConcat", '"second" (Cast)', "complex64", "scope", "x: float[N,2,2]":
        assert words in str(caught.value)
