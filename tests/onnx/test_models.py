"""Real models, from the folder that MODELS names: see bench/export_models.py."""

import os
import subprocess
from pathlib import Path

import numpy as np

from conftest import CPU_BACKEND, assert_like_peer, explain, open_peer, random, skip_aloud

MODELS = Path(os.environ.get("MODELS", "models"))


def test_minilm_at_three_lengths():
    path = MODELS / "minilm.onnx"
    if not path.exists():
        skip_aloud(f"{path} is missing")
    runs = []
    for batch, length in (1, 7), (2, 64), (1, 256):
        ids = np.random.default_rng(length).integers(0, 30000, (batch, length))
        mask = np.ones_like(ids)
        mask[1:, length // 2 :] = 0
        runs.append({"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2})
    assert_like_peer(path, *runs)
    backends, kinds = explain(path, "--shape", "sequence_length=64")
    assert backends == {CPU_BACKEND}
    assert (kinds.count("LayerNorm"), kinds.count("GELU")) == (13, 6)


def write_decoder(write):
    """One layer with two heads, and the ports of GPT-2."""
    return write(
        """(int64[1,L] input_ids, int64[1,T] attention_mask, int64[1,L] position_ids,
            float[1,2,P,8] "past_key_values.0.key") => (float[1,L,50] logits, float[1,2,T,8] "present.0.key") {
          word = Gather(words, input_ids)  place = Gather(places, position_ids)  x = Add(word, place)
          split = Reshape(x, by_heads)  fresh = Transpose<perm=[0,2,1,3]>(split)
          "present.0.key" = Concat<axis=2>("past_key_values.0.key", fresh)
          keys = Transpose<perm=[0,1,3,2]>("present.0.key")  scores = MatMul(fresh, keys)  negated = Neg(scores)
          shares = Softmax(negated)  mixed = MatMul(shares, "present.0.key")
          back = Transpose<perm=[0,2,1,3]>(mixed)  flat = Reshape(back, joined)  logits = MatMul(flat, head) }""",
        words=random(50, 16),
        places=random(60, 16),
        head=random(16, 50),
        by_heads=[1, -1, 2, 8],
        joined=[1, -1, 16],
    )


def greedy_tokens(peer, prompt, count):
    names = [port.name for port in peer.get_inputs()[3:]]
    cache = [np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32) for port in peer.get_inputs()[3:]]
    tokens, seen = list(prompt), 0
    for _ in range(count):
        rows = {
            "input_ids": tokens[seen:],
            "position_ids": range(seen, len(tokens)),
            "attention_mask": [1] * len(tokens),
        }
        inputs = {name: np.int64([row]) for name, row in rows.items()} | dict(zip(names, cache, strict=True))
        logits, *cache = peer.run(None, inputs)
        seen = len(tokens)
        tokens.append(int(logits[0, -1].argmax()))
    return tokens[len(prompt) :]


def test_the_example_generates_the_peers_tokens(write):
    """With distilgpt2 too, if it has been exported."""
    for path in filter(Path.exists, [write_decoder(write), MODELS / "distilgpt2.onnx"]):
        prompt = [40, 13, 7, 22]
        printed = subprocess.check_output(["examples/generate", path, "30", *map(str, prompt)])
        assert list(map(int, printed.split())) == greedy_tokens(open_peer(path), prompt, 30)
