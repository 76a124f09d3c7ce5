"""Chats with a language model that has a KV cache. usage: chat.py FOLDER, with model.onnx and its tokenizer."""

import sys

import numpy as np
from transformers import AutoConfig, AutoTokenizer

import graft

MOST_TOKENS = 500  # of an answer
model = graft.load(f"{sys.argv[1]}/model.onnx")
config, tokenizer = AutoConfig.from_pretrained(sys.argv[1]), AutoTokenizer.from_pretrained(sys.argv[1])
empty = np.zeros((1, config.num_key_value_heads, 0, config.head_dim), np.float32)
cache = {name: empty for name in model.input_names if name.startswith("past_key_values.")}
messages: list[dict[str, str]] = []
seen: list[int] = []  # the tokens in the cache

for line in sys.stdin:
    messages.append({"role": "user", "content": line.strip()})
    tokens = tokenizer.encode(tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False))
    start, shown = len(tokens), ""
    kept = next((i for i, (old, new) in enumerate(zip(seen, tokens, strict=False)) if old != new), len(seen))
    cache = {name: rows[:, :, :kept] for name, rows in cache.items()}
    while len(tokens) < start + MOST_TOKENS and (len(tokens) == start or tokens[-1] != tokenizer.eos_token_id):
        feeds = {"input_ids": np.array([tokens[kept:]]), "attention_mask": np.ones((1, len(tokens)), np.int64)}
        if "position_ids" in model.input_names:
            feeds["position_ids"] = np.arange(kept, len(tokens))[None]
        outputs = model.run(feeds | cache, copy=False)
        cache = {name: outputs[name.replace("past_key_values", "present")] for name in cache}
        kept, seen, tokens = len(tokens), tokens, [*tokens, int(outputs["logits"][0, -1].argmax())]
        text = tokenizer.decode(tokens[start:], skip_special_tokens=True).rstrip("\ufffd")
        print(text[len(shown) :], end="", flush=True)
        shown = text
    messages.append({"role": "assistant", "content": shown})
    print()
