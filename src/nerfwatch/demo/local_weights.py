"""Download the demo's model, and convert it for CTranslate2 at full or reduced precision."""

import json
import shutil
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  Teaches numpy bfloat16, in which the weights are published.
import numpy as np
from ctranslate2.specs import Activation, TransformerDecoderModelSpec
from filelock import FileLock
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from platformdirs import user_cache_path
from safetensors.numpy import load_file

from nerfwatch.errors import NerfwatchError

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
END_OF_TURN = "<|im_end|>"
_BLOCK = 16


def converted_model(name: str, bits: int | None) -> Path:
    """The model's folder in the cache, made on first use."""
    folder = user_cache_path("nerfwatch") / "models" / REVISION[:12] / name
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                partial = folder.with_suffix(".partial")
                partial.mkdir(exist_ok=True)
                _convert(partial, bits)
                partial.rename(folder)
    except OSError as error:
        raise NerfwatchError(
            f"{folder}: cannot write the demo's model ({error}). It needs 1 GB of free space."
        ) from error
    return folder


def round_to_bits(weights: NDArray[np.float32], bits: int) -> NDArray[np.float32]:
    """Round each weight to the nearest of 2**bits even levels that span its block."""
    blocks = weights.reshape(-1, _BLOCK)
    low = blocks.min(axis=1, keepdims=True)
    step = np.maximum(np.ptp(blocks, axis=1, keepdims=True) / (2**bits - 1), 1e-12)
    rounded: NDArray[np.float32] = low + np.rint((blocks - low) / step) * step
    return rounded.reshape(weights.shape)


def _download(filename: str) -> Path:
    try:
        return Path(hf_hub_download(REPOSITORY, filename, revision=REVISION))
    except Exception as error:  # The hub's client raises its own, its transport's and the OS's.
        raise NerfwatchError(
            f"Cannot download {REPOSITORY} ({type(error).__name__}). "
            "Check that huggingface.co can be reached, and try again."
        ) from error


def _convert(folder: Path, bits: int | None) -> None:
    config = json.loads(_download("config.json").read_bytes())
    tokenizer = shutil.copyfile(_download("tokenizer.json"), folder / "tokenizer.json")
    vocabulary = json.loads(tokenizer.read_bytes())["model"]["vocab"]
    spec = _spec(config, load_file(_download("model.safetensors")), bits)
    spec.register_vocabulary(sorted(vocabulary, key=vocabulary.get))
    spec.config.bos_token = "<|im_start|>"
    spec.config.eos_token = END_OF_TURN
    spec.config.unk_token = "<|endoftext|>"
    spec.config.layer_norm_epsilon = config["rms_norm_eps"]
    spec.validate()
    spec.optimize(quantization="float16")  # On disk only, at half the size.
    spec.save(str(folder))


def _spec(config: dict[str, Any], tensors: dict[str, Any], bits: int | None) -> Any:
    def full(name: str) -> Any:
        return tensors[f"model.{name}.weight"].astype(np.float32)

    def linear(*names: str) -> Any:
        weights = np.concatenate([full(name) for name in names])
        return round_to_bits(weights, bits) if bits else weights

    spec = TransformerDecoderModelSpec.from_config(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        num_heads_kv=config["num_key_value_heads"],
        activation=Activation.SWISH,
        ffn_glu=True,
        rms_norm=True,
        rotary_dim=0,
        rotary_interleave=False,
        rotary_base=config["rope_theta"],
    )
    decoder = spec.decoder
    decoder.scale_embeddings = False
    decoder.embeddings.weight = decoder.projection.weight = full("embed_tokens")
    decoder.layer_norm.gamma = full("norm")
    for index, layer in enumerate(decoder.layer):
        name, attention, ffn = f"layers.{index}", layer.self_attention, layer.ffn
        attention.layer_norm.gamma = full(f"{name}.input_layernorm")
        attention.linear[0].weight = linear(*(f"{name}.self_attn.{part}_proj" for part in "qkv"))
        attention.linear[1].weight = linear(f"{name}.self_attn.o_proj")
        ffn.layer_norm.gamma = full(f"{name}.post_attention_layernorm")
        ffn.linear_0.weight = linear(f"{name}.mlp.gate_proj")
        ffn.linear_0_noact.weight = linear(f"{name}.mlp.up_proj")
        ffn.linear_1.weight = linear(f"{name}.mlp.down_proj")
    return spec
