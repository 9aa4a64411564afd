"""Turns a dense Granite 4.0 checkpoint into the 8-bit GGUF file that llama.cpp loads."""

import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Config = dict[str, Any]
Tensors = Iterator[tuple[str, NDArray[np.float32]]]

_EIGHT_BIT = gguf.GGMLQuantizationType.Q8_0
_OUTER_NAMES = {"model.embed_tokens": "token_embd", "model.norm": "output_norm", "lm_head": "output"}
_LAYER_NAMES = {
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "shared_mlp.output_linear": "ffn_down",
}


def write_gguf(checkpoint: Path, target: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_bytes())
    if set(config["layer_types"]) != {"attention"} or config["num_local_experts"]:
        raise ValueError("only a dense model with attention in every layer is supported")
    writer = gguf.GGUFWriter(target, arch="granite")
    try:
        _describe_network(writer, config)
        _describe_tokenizer(writer, config, checkpoint)
        for name, values in _in_gguf_layout(_read_safetensors(checkpoint / "model.safetensors"), config):
            if values.ndim == 1:  # llama.cpp takes the norms at full precision only
                writer.add_tensor(f"{name}.weight", values)
            else:
                writer.add_tensor(f"{name}.weight", gguf.quantize(values, _EIGHT_BIT), raw_dtype=_EIGHT_BIT)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _describe_network(writer: gguf.GGUFWriter, config: Config) -> None:
    for add, key in (
        (writer.add_vocab_size, "vocab_size"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "shared_intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
        (writer.add_embedding_scale, "embedding_multiplier"),
        (writer.add_attention_scale, "attention_multiplier"),
        (writer.add_residual_scale, "residual_multiplier"),
        (writer.add_logit_scale, "logits_scaling"),
    ):
        add(config[key])
    writer.add_rope_dimension_count(_head_size(config))
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)


def _describe_tokenizer(writer: gguf.GGUFWriter, config: Config, checkpoint: Path) -> None:
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    texts = [f"<unused {number}>" for number in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(texts)
    for text, number in tokenizer["model"]["vocab"].items():
        texts[number], kinds[number] = text, gguf.TokenType.NORMAL
    for token in tokenizer["added_tokens"]:
        texts[token["id"]] = token["content"]
        kinds[token["id"]] = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
    merges = tokenizer["model"]["merges"]

    writer.add_tokenizer_model("gpt2")  # byte-level BPE
    writer.add_tokenizer_pre("dbrx")  # llama.cpp's name for the pattern that splits this model's text
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) if isinstance(pair, list) else pair for pair in merges])
    writer.add_add_bos_token(False)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template((checkpoint / "chat_template.jinja").read_text(encoding="utf-8"))


def _read_safetensors(path: Path) -> Tensors:
    """numpy has no bfloat16, which is the upper half of a float32."""
    with path.open("rb") as file:
        (header_size,) = struct.unpack("<Q", file.read(8))
        header = json.loads(file.read(header_size))
        header.pop("__metadata__", None)
        data_start = file.tell()
        for name, entry in header.items():
            if entry["dtype"] != "BF16":
                raise ValueError(f"{name} is {entry['dtype']}, and only BF16 is supported")
            start, end = entry["data_offsets"]
            file.seek(data_start + start)
            halves = np.frombuffer(file.read(end - start), dtype="<u2").reshape(entry["shape"])
            yield name.removesuffix(".weight"), np.left_shift(halves, 16, dtype=np.uint32).view(np.float32)


def _in_gguf_layout(tensors: Tensors, config: Config) -> Tensors:
    for name, values in tensors:
        if name in _OUTER_NAMES:
            yield _OUTER_NAMES[name], values
            continue
        layer, _, part = name.removeprefix("model.layers.").partition(".")
        match part:
            case "self_attn.q_proj":
                yield f"blk.{layer}.attn_q", _pair_rotary_rows(values, _head_size(config))
            case "self_attn.k_proj":
                yield f"blk.{layer}.attn_k", _pair_rotary_rows(values, _head_size(config))
            case "shared_mlp.input_linear":  # two matrices, one above the other
                middle = len(values) // 2
                yield f"blk.{layer}.ffn_gate", values[:middle]
                yield f"blk.{layer}.ffn_up", values[middle:]
            case _:
                yield f"blk.{layer}.{_LAYER_NAMES[part]}", values


def _pair_rotary_rows(matrix: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """The checkpoint rotates row i of a head with row i + head_size / 2; llama.cpp rotates neighbours."""
    order = [row for low in range(head_size // 2) for row in (low, low + head_size // 2)]
    return matrix[[head + row for head in range(0, len(matrix), head_size) for row in order]]


def _head_size(config: Config) -> int:
    return int(config["hidden_size"] // config["num_attention_heads"])
