"""LoRA adapters for encoder-decoder models: adding, saving and loading them, and those that the package ships."""

import warnings
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model, get_peft_model_state_dict
from safetensors.torch import save_file
from transformers import AutoModelForSeq2SeqLM

from legible.models.device import choose_precision, processes
from legible.models.hub import ModelError
from legible.models.linear import pack
from legible.models.loading import load_model

SHIPPED = Path(__file__).resolve().parents[1] / "adapters"
_MATRICES = r"\.(q|v|o|wi|wi_1|wo|q_proj|v_proj|out_proj|fc1|fc2)"  # T5's names, then BART's


def load_seq2seq(model: Path, precision: str = "auto") -> Any:
    # On a CPU, plain attention is up to twice as fast as the fused kernel.
    attention = "eager" if processes().device.type == "cpu" else None
    dtype = getattr(torch, choose_precision(precision))
    return load_model(model, AutoModelForSeq2SeqLM, dtype, attn_implementation=attention)


def add_adapter(network: Any, rank: int, seed: int, decoder_only: bool = False) -> Any:
    """Freezes the network, and gives its attention and feed-forward matrices a trainable low-rank change."""
    torch.manual_seed(seed)
    matrices = (".*decoder.*" if decoder_only else ".*") + _MATRICES
    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=matrices, task_type="SEQ_2_SEQ_LM")
    return get_peft_model(network, config)


def save_adapter(network: Any, name: str, adapter: Path) -> Path:
    """In PEFT's format and bfloat16, with the base model's `name` in place of its folder on this machine."""
    if processes().is_main_process:
        config = network.peft_config["default"]
        config.base_model_name_or_path, _, revision = name.partition("@")
        config.revision = revision or None
        config.save_pretrained(adapter)
        weights = get_peft_model_state_dict(network, save_embedding_layers=False)
        halved = {key: weight.bfloat16() for key, weight in weights.items()}
        save_file(halved, adapter / "adapter_model.safetensors")
    processes().wait_for_everyone()
    return adapter


def load_adapter(network: Any, adapter: Path, trainable: bool = False) -> Any:
    with warnings.catch_warnings(action="ignore"):  # PEFT's advice on tied weights would ruin Flan-T5
        return PeftModel.from_pretrained(network, adapter, is_trainable=trainable)


def load_merged(model: Path, adapter: Path | None, precision: str = "auto") -> Any:
    """A model for decoding, with any adapter's change added into its weights."""
    network = load_seq2seq(model, precision)
    network = load_adapter(network, adapter).merge_and_unload() if adapter else network
    return pack(network.requires_grad_(False))


def find_adapter(name: str | Path) -> Path:
    shipped = sorted(folder.name for folder in SHIPPED.iterdir() if folder.name != "ours")
    folder = SHIPPED / name if name in shipped else Path(name).expanduser()
    if not (folder / "adapter_config.json").is_file():
        raise ModelError(f"{name} is neither an adapter's folder nor one of: {', '.join(shipped)}.")
    return folder


def base_name(adapter: Path) -> str:
    """The model that an adapter was trained on, as `fetch_model` takes it."""
    config = LoraConfig.from_pretrained(str(adapter))
    return "@".join(filter(None, [config.base_model_name_or_path, config.revision]))


def is_decoder_only(adapter: Path) -> bool:
    return "decoder" in str(LoraConfig.from_pretrained(str(adapter)).target_modules)
