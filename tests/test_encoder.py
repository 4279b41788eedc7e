"""Our own walk through an encoder's layers, and the fused adapter, against transformers and PEFT."""

import copy

import pytest
import torch
import transformers
from peft import LoraConfig, get_peft_model

from legible.models.encoder import as_bias, distance_embeddings, is_supported, run_layer
from legible.models.linear import fuse_adapter

SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
DEBERTA = {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "share_att_key": True}
DEBERTA |= {"norm_rel_ebd": "layer_norm", "position_biased_input": False}
FAMILIES = [
    ("bert", {}),
    ("xlm-roberta", {}),
    ("electra", {"embedding_size": 16}),
    ("deberta-v2", DEBERTA | {"position_buckets": 256}),
    ("deberta-v2", DEBERTA | {"position_buckets": 8}),  # so that far distances share an embedding
]


def configured(family, vocabulary=50, **settings):
    torch.manual_seed(0)
    sizes = SIZES | {"vocab_size": vocabulary, "initializer_range": 0.5}
    return transformers.AutoConfig.for_model(family, **sizes | settings)


@pytest.mark.parametrize(("family", "settings"), FAMILIES)
def test_the_layers_give_what_transformers_does(family, settings):
    network = transformers.AutoModel.from_config(configured(family, **settings)).eval()
    ids, real = torch.randint(2, 50, (3, 21)), torch.arange(21) < torch.tensor([[21], [9], [2]])
    plain = network(input_ids=ids, attention_mask=real.long())[0]
    bias, distances = as_bias(real[:, None], torch.float32), distance_embeddings(network.encoder, 21)
    first, last = network.encoder.layer
    states = run_layer(first, network.embeddings(input_ids=ids), bias, distances)
    assert is_supported(network.config)
    assert torch.allclose(run_layer(last, states, bias, distances)[real], plain[real], atol=1e-4)
    assert torch.allclose(run_layer(last, states, bias, distances, slice(1)), plain[:, :1], atol=1e-4)


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("deberta-v2", DEBERTA | {"conv_kernel_size": 3}),
        ("electra", {"embedding_size": 8}),
        ("distilbert", {}),
    ],
)
def test_an_encoder_with_other_parts_is_not_supported(family, settings):
    assert not is_supported(configured(family, **settings))


def test_a_fused_adapter_has_pefts_outputs_and_gradients():
    network = transformers.AutoModel.from_config(configured("bert"))
    config = LoraConfig(r=2, lora_alpha=6, target_modules="all-linear", init_lora_weights=False)
    plain = get_peft_model(network, config).eval()
    fused, ids = fuse_adapter(copy.deepcopy(plain)), torch.randint(50, (2, 5))
    outputs = [model(input_ids=ids).pooler_output for model in (plain, fused)]
    sum(output.square().sum() for output in outputs).backward()
    assert torch.allclose(*outputs, atol=1e-4)
    for theirs, ours in zip(plain.parameters(), fused.parameters(), strict=True):
        assert (
            ours.grad is None if theirs.grad is None else torch.allclose(theirs.grad, ours.grad, 1e-3, 1e-3)
        )
