"""Fetches the benchmark's models from Hugging Face, and leaves each as an ONNX file in a folder.

usage: export_models.py FOLDER [NAME...]     (needs torch, transformers 4.48 and onnx; minilm, only huggingface_hub)
"""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

OPSET = 17


def export(model: Any, inputs: dict[str, Any], outputs: list[str], axes: dict[str, dict[int, str]], path: Path) -> None:
    import torch

    with torch.no_grad():
        torch.onnx.export(
            model.eval(),
            tuple(inputs.values()),
            str(path),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )


def minilm(path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


def classifier(name: str, path: Path) -> None:
    import torch
    from transformers import AutoModelForImageClassification

    model = AutoModelForImageClassification.from_pretrained(name, return_dict=False)
    axes = {"pixel_values": {0: "batch"}, "logits": {0: "batch"}}
    export(model, {"pixel_values": torch.zeros(1, 3, 224, 224)}, ["logits"], axes, path)


def distilgpt2(path: Path) -> None:
    import torch
    from transformers import AutoModelForCausalLM

    class Step(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2", attn_implementation="eager")

        def forward(self, ids: Any, mask: Any, positions: Any, *past: Any) -> tuple[Any, ...]:
            cache = tuple(zip(past[::2], past[1::2], strict=True))
            result = self.model(ids, past_key_values=cache, attention_mask=mask, position_ids=positions, use_cache=True)
            return result.logits, *(part for layer in result.past_key_values for part in layer)

    step = Step()
    config = step.model.config
    parts = [f"{layer}.{part}" for layer in range(config.n_layer) for part in ("key", "value")]
    inputs = {
        "input_ids": torch.ones(1, 3, dtype=torch.int64),
        "attention_mask": torch.ones(1, 5, dtype=torch.int64),
        "position_ids": torch.arange(2, 5)[None],
    }
    axes = {name: {0: "batch", 1: "length"} for name in ("input_ids", "position_ids", "logits")}
    axes["attention_mask"] = {0: "batch", 1: "total_length"}
    for part in parts:
        inputs[f"past_key_values.{part}"] = torch.zeros(1, config.n_head, 2, config.n_embd // config.n_head)
        axes[f"past_key_values.{part}"] = {0: "batch", 2: "past_length"}
        axes[f"present.{part}"] = {0: "batch", 2: "total_length"}
    export(step, inputs, ["logits", *(f"present.{part}" for part in parts)], axes, path)


MODELS: dict[str, Callable[[Path], None]] = {
    "minilm": minilm,
    "resnet50": lambda path: classifier("microsoft/resnet-50", path),
    "vit": lambda path: classifier("google/vit-base-patch16-224", path),
    "distilgpt2": distilgpt2,
}


def main(arguments: list[str]) -> None:
    if not arguments or any(name not in MODELS for name in arguments[1:]):
        sys.exit(f"{__doc__}names: {' '.join(MODELS)}")
    folder = Path(arguments[0])
    folder.mkdir(parents=True, exist_ok=True)
    for name in arguments[1:] or MODELS:
        path = folder / f"{name}.onnx"
        if not path.exists():
            partial = path.with_suffix(".part")
            MODELS[name](partial)
            partial.rename(path)
        print(path)


if __name__ == "__main__":
    main(sys.argv[1:])
