"""Fetches the benchmark's models from Hugging Face, and leaves each as an ONNX file in a folder.

usage: export_models.py FOLDER [NAME...]     (needs requirements.txt; minilm, only huggingface_hub)

Without names, it makes those of models.py. gpu.py asks for the others.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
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


def minilm(file: str, path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}.onnx"), path)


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


def product(path: Path) -> None:
    import numpy as np
    import onnx
    from onnx import helper, numpy_helper

    weights = np.random.default_rng(1).standard_normal((1024, 1024), np.float32)
    ports = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, weights.shape) for name in "xy"]
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    graph = helper.make_graph([node], "product", ports[:1], ports[1:], [numpy_helper.from_array(weights, "w")])
    onnx.save(helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)]), path)


def by_optimum(name: str, task: str, file: str, path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        command = sys.executable, "-m", "optimum.exporters.onnx", "--model", name, "--task", task, folder
        subprocess.run(command, check=True)
        Path(folder, f"{file}.onnx").rename(path)


def in_f16(source: str, path: Path) -> None:
    import onnx
    from onnxruntime.transformers.onnx_model import OnnxModel  # type: ignore[import-untyped]

    model = OnnxModel(onnx.load(made(path.parent, source)))
    model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    model.save_model_to_file(str(path))


def in_int4(source: str, path: Path) -> None:
    import onnx
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer  # type: ignore[import-untyped]

    quantizer = MatMulNBitsQuantizer(str(made(path.parent, source)), block_size=32, is_symmetric=True)
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def in_qdq(source: str, path: Path) -> None:
    """Its ranges come from noise, which serves for timing."""
    import numpy as np
    import onnx
    from onnxruntime.quantization import quantize_static  # type: ignore[import-untyped]

    original = made(path.parent, source)
    images = np.random.default_rng(0).standard_normal((4, 1, 3, 224, 224), np.float32)
    name = onnx.load(original).graph.input[0].name
    feeds = ({name: image} for image in images)
    quantize_static(original, path, SimpleNamespace(get_next=lambda: next(feeds, None)), per_channel=True)


whisper = partial(by_optimum, "openai/whisper-tiny", "automatic-speech-recognition-with-past")
MODELS: dict[str, Callable[[Path], None]] = {
    "minilm": partial(minilm, "model"),
    "resnet50": lambda path: classifier("microsoft/resnet-50", path),
    "vit": lambda path: classifier("google/vit-base-patch16-224", path),
    "distilgpt2": distilgpt2,
}
FOR_GPUS: dict[str, Callable[[Path], None]] = {
    "product": product,
    "minilm_fp16": partial(in_f16, "minilm"),
    "minilm_quantized": partial(minilm, "model_quantized"),
    "minilm_q4": partial(in_int4, "minilm"),
    "resnet50_qdq": partial(in_qdq, "resnet50"),
    "smollm2_optimum": partial(by_optimum, "HuggingFaceTB/SmolLM2-135M-Instruct", "text-generation-with-past", "model"),
    "smollm2_q4": partial(in_int4, "smollm2_optimum"),
    "whisper_encoder": partial(whisper, "encoder_model"),
    "whisper_decoder": partial(whisper, "decoder_model_merged"),
}


def made(folder: Path, name: str) -> Path:
    """The file NAME/model.onnx or NAME.onnx, which is made if there is neither."""
    if (nested := folder / name / "model.onnx").exists():
        return nested
    path = folder / f"{name}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        (MODELS | FOR_GPUS)[name](unfinished)
        unfinished.rename(path)
    return path


def main(arguments: list[str]) -> None:
    if not arguments or any(name not in MODELS | FOR_GPUS for name in arguments[1:]):
        sys.exit(f"{__doc__}names: {' '.join(MODELS | FOR_GPUS)}")
    for name in arguments[1:] or MODELS:
        print(made(Path(arguments[0]), name))


if __name__ == "__main__":
    main(sys.argv[1:])
