"""Embeds the lines of a text file with Ray Data, on two workers, and compares that with one process.

usage: python embed_with_ray.py TEXTS.txt      (after: pip install 'ray[data]' onnxruntime transformers)

The workers hold ordinary ONNX Runtime sessions. With RAY_ADDRESS set, they run on that cluster."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
import ray
from huggingface_hub import hf_hub_download
from transformers import AutoTokenizer

import graft.ort

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


class Embedder:
    def __init__(self) -> None:
        graft.ort.register()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        path = hf_hub_download(REPOSITORY, "onnx/model.onnx")
        self.session = onnxruntime.InferenceSession(path, options, providers=["GraftExecutionProvider"])
        self.tokenizer = AutoTokenizer.from_pretrained(REPOSITORY)

    def __call__(self, batch: dict[str, graft.Array]) -> dict[str, graft.Array]:
        tokens = self.tokenizer(
            list(batch["text"]), padding=True, truncation=True, return_token_type_ids=True, return_tensors="np"
        )
        [states] = self.session.run(None, dict(tokens))
        sums = (states * tokens["attention_mask"][..., None]).sum(1)
        return batch | {"embedding": sums / np.linalg.norm(sums, axis=1, keepdims=True)}


def main() -> None:
    texts = [line for line in Path(sys.argv[1]).read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    dataset = ray.data.from_items([{"line": i, "text": text} for i, text in enumerate(texts)])
    embedded = dataset.map_batches(Embedder, batch_size=16, compute=ray.data.ActorPoolStrategy(size=2))
    found = np.stack([row["embedding"] for row in sorted(embedded.take_all(), key=lambda row: row["line"])])
    serial = Embedder()
    expected = np.concatenate([serial({"text": np.array([text])})["embedding"] for text in texts])
    np.testing.assert_allclose(found, expected, atol=1e-5)  # other batches sum in another order
    print(f"{len(found)} embeddings, which differ from the serial ones by {np.abs(found - expected).max():.0e} at most")


if __name__ == "__main__":
    main()
