"""Small decoders, as exporters write them: two layers, with four heads in two groups."""

import numpy as np

from conftest import random

LAYERS, HEADS, GROUPS, SIZE, WORDS = 2, 4, 2, 16, 50
WIDTH = HEADS * SIZE
CACHES = [f"{layer}.{kind}" for layer in range(LAYERS) for kind in ("key", "value")]

SPELLED_OUT_MASK = """
    seen = Shape<start=2, end=3>("past_key_values.0.key")  count = Shape<start=1>(input_ids)  total = Add(seen, count)
    first = Squeeze(seen)  end = Squeeze(total)  rows = Range(first, end, one)  columns = Range(zero, end, one)
    upright = Unsqueeze(rows, second)  causal = LessOrEqual(columns, upright)
    flags = Cast<to=9>(attention_mask)  spread = Unsqueeze(flags, middle)  both = And(causal, spread)
    mask = Where(both, nothing, never)  batch = Shape<end=1>(input_ids)
    repeated_shape = Concat<axis=0>(batch, repeats, total, size)
    heads_shape = Concat<axis=0>(batch, heads, total, size)
"""
SPELLED_OUT = """
    q@ = MatMul(x@, wq)  qr@ = Reshape(q@, by_heads)  qt@ = Transpose<perm=[0,2,1,3]>(qr@)  qs@ = Mul(qt@, root)
    k@ = MatMul(x@, wk)  kr@ = Reshape(k@, by_heads)  kt@ = Transpose<perm=[0,2,1,3]>(kr@)
    v@ = MatMul(x@, wv)  vr@ = Reshape(v@, by_heads)  vt@ = Transpose<perm=[0,2,1,3]>(vr@)
    "present.@.key" = Concat<axis=-2>("past_key_values.@.key", kt@)
    "present.@.value" = Concat<axis=-2>("past_key_values.@.value", vt@)
    ku@ = Unsqueeze("present.@.key", third)  ke@ = Expand(ku@, repeated_shape)  kh@ = Reshape(ke@, heads_shape)
    vu@ = Unsqueeze("present.@.value", third)  ve@ = Expand(vu@, repeated_shape)  vh@ = Reshape(ve@, heads_shape)
    kk@ = Transpose<perm=[0,1,3,2]>(kh@)  ks@ = Mul(kk@, root)  s@ = MatMul(qs@, ks@)  m@ = Add(s@, mask)
    p@ = Softmax(m@)  bad@ = IsNaN(p@)  w@ = Where(bad@, nothing, p@)  o@ = MatMul(w@, vh@)
    ot@ = Transpose<perm=[0,2,1,3]>(o@)  mixed@ = Reshape(ot@, joined)
"""
BUILDER_MASK = """
    sums = ReduceSum<keepdims=0>(attention_mask, second)  ends = Sub(sums, one)  last = Cast<to=6>(ends)
    shape = Shape(attention_mask)  length = Gather(shape, one)  total = Cast<to=6>(length)
"""
BUILDER = """
    qkv@ = MatMul(x@, wqkv)
    mixed@, "present.@.key", "present.@.value" = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2,
      do_rotary=1>(qkv@, "", "", "past_key_values.@.key", "past_key_values.@.value", last, total, cosines, sines)
"""
STANDARD = """
    q@ = MatMul(x@, wq)  k@ = MatMul(x@, wk)  v@ = MatMul(x@, wv)
    mixed@, "present.@.key", "present.@.value" = Attention<q_num_heads=4, kv_num_heads=2, is_causal=1>(
      q@, k@, v@, "", "past_key_values.@.key", "past_key_values.@.value")
"""
FORMS = {"spelled out": (SPELLED_OUT_MASK, SPELLED_OUT), "builder": (BUILDER_MASK, BUILDER), "standard": ("", STANDARD)}


def write_decoder(write, form):
    mask, layer = FORMS[form]
    pasts = ", ".join(f'float[B,{GROUPS},P,{SIZE}] "past_key_values.{name}"' for name in CACHES)
    presents = ", ".join(f'float[B,{GROUPS},T,{SIZE}] "present.{name}"' for name in CACHES)
    layers = "".join(f"{layer} x{i + 1} = Add(x@, mixed@)".replace("@", str(i)) for i in range(LAYERS))
    angles = np.arange(1100)[:, None] / 3.0 ** np.arange(SIZE // 2)
    packed = random(WIDTH, WIDTH + 2 * GROUPS * SIZE) / 8
    queries, keys, values = np.split(packed, [WIDTH, WIDTH + GROUPS * SIZE], axis=1)
    weights = {"words": random(WORDS, WIDTH), "head": random(WIDTH, WORDS), "wqkv": packed}
    weights |= {"wq": queries, "wk": keys, "wv": values, "root": np.float32(SIZE**-0.25)}
    weights |= {"cosines": np.float32(np.cos(angles)), "sines": np.float32(np.sin(angles))}
    weights |= {"zero": 0, "one": 1, "second": [1], "third": [2], "middle": [1, 2], "size": [SIZE], "heads": [HEADS]}
    weights |= {"repeats": [GROUPS, HEADS // GROUPS], "by_heads": [0, 0, -1, SIZE], "joined": [0, 0, -1]}
    return write(
        f"""(int64[B,S] input_ids, int64[B,T] attention_mask, {pasts}) => (float[B,S,{WORDS}] logits, {presents}) {{
          x0 = Gather(words, input_ids) {mask} {layers} logits = MatMul(x{LAYERS}, head) }}""",
        23,
        nothing=np.float32(0),
        never=np.float32(-np.inf),
        **weights,
    )


def step(ids, outputs=None):
    """The inputs for these tokens, after the run that gave `outputs`."""
    ids = np.atleast_2d(ids)
    empty = np.zeros((len(ids), GROUPS, 0, SIZE), np.float32)
    pasts = {f"past_key_values.{name}": outputs[f"present.{name}"] if outputs else empty for name in CACHES}
    length = pasts["past_key_values.0.key"].shape[2] + ids.shape[1]
    return {"input_ids": ids, "attention_mask": np.ones((len(ids), length), np.int64), **pasts}
