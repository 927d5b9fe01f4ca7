"""Converting a Llama checkpoint of SmolLM2's make to a 4-bit GGUF file."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy the bfloat16 type)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from ..host.console import progress_meter

_Type = gguf.GGMLQuantizationType
_OTHER_MAKE = "only checkpoints of SmolLM2's make can be converted; name a GGUF file of this model instead"


def convert(fetch: Callable[[str], Path], out: Path, check: Callable[[], None]) -> None:
    """`fetch` gives the checkpoint's files by name. ValueError if they are of another make, or damaged."""

    def load(name: str) -> Any:
        return json.loads(fetch(name).read_bytes())

    writer = gguf.GGUFWriter(out, "llama", use_temp_file=True)
    try:
        config = load("config.json")
        if config["model_type"] != "llama" or config.get("rope_scaling"):
            raise ValueError(_OTHER_MAKE)
        _describe_network(writer, config)
        _describe_tokenizer(writer, config, load("tokenizer.json"))
        writer.add_chat_template(load("tokenizer_config.json")["chat_template"])
        _add_weights(writer, config, fetch("model.safetensors"), check)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    except (KeyError, TypeError, gguf.QuantError) as error:
        raise ValueError(_OTHER_MAKE) from error
    except SafetensorError as error:
        raise ValueError(f"its weights are damaged: {error}") from error
    finally:
        writer.close()


def _describe_network(writer: Any, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)


def _describe_tokenizer(writer: Any, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    if [step["type"] for step in tokenizer["pre_tokenizer"]["pretokenizers"]] != ["Digits", "ByteLevel"]:
        raise ValueError(_OTHER_MAKE)
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if token in special else kinds.NORMAL for token in tokens])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _add_weights(writer: Any, config: dict[str, Any], file: Path, check: Callable[[], None]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    with safe_open(file, "numpy") as weights, progress_meter("Converting to 4 bits") as show:
        keys = weights.keys()
        for done, key in enumerate(keys, 1):
            check()
            weight = weights.get_tensor(key).astype(np.float32)
            if (layer := key.removesuffix(".weight").rpartition(".")[2]) in heads:
                weight = _interleaved(weight, heads[layer])
            # Norms stay exact; the embedding, which is also the output layer, keeps 8 bits.
            kind = _Type.F32 if weight.ndim == 1 else _Type.Q8_0 if layer == "embed_tokens" else _Type.Q4_0
            name = names[key.removesuffix(".weight")] + ".weight"
            writer.add_tensor(name, gguf.quants.quantize(weight, kind), raw_dtype=kind)
            show(done / len(keys))


def _interleaved(weight: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Reorder each head's rows from two halves to the pairs that llama.cpp rotates."""
    rows, columns = weight.shape
    return weight.reshape(heads, 2, rows // heads // 2, columns).swapaxes(1, 2).reshape(rows, columns)
