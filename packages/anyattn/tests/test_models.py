"""Real models from transformers, with random weights, against their own plain attention."""

import copy

import pytest
import torch
import transformers
from transformers.masking_utils import eager_mask

import anyattn

SIZES = {"hidden_size": 96, "num_attention_heads": 4, "num_hidden_layers": 3, "intermediate_size": 192}


def through_xformers_interface(module, query, key, value, mask, scaling=None, dropout=0.0, **unused):
    tensors = (tensor.transpose(1, 2) for tensor in (query, key, value))
    return anyattn.memory_efficient_attention(*tensors, mask, dropout, scaling), None


def through_torch_interface(module, query, key, value, mask, scaling=None, dropout=0.0, **unused):
    output = anyattn.scaled_dot_product_attention(query, key, value, mask, dropout, scale=scaling)
    return output.transpose(1, 2).contiguous(), None


def vision_transformer():
    model = transformers.ViTModel(transformers.ViTConfig(**SIZES, initializer_range=0.1), add_pooling_layer=False)
    return model, {"pixel_values": torch.randn(2, 3, 224, 224)}


def clip_text_tower():
    config = transformers.CLIPTextConfig(**SIZES, vocab_size=100, bos_token_id=1, eos_token_id=2)
    padding = (torch.arange(77) < torch.tensor([[77], [20]])).long()
    return transformers.CLIPTextModel(config), {"input_ids": torch.randint(100, (2, 77)), "attention_mask": padding}


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("attention", [through_xformers_interface, through_torch_interface])
@pytest.mark.parametrize("build", [vision_transformer, clip_text_tower])
def test_outputs_and_gradients_match_plain_attention(build, attention, autocast):
    calls = []

    def counted(*arguments, **options):
        calls.append(arguments[0])
        return attention(*arguments, **options)

    transformers.AttentionInterface.register("anyattn", counted)
    transformers.AttentionMaskInterface.register("anyattn", eager_mask)
    plain, inputs = build()
    results = []
    for name, model in (("anyattn", copy.deepcopy(plain)), ("eager", plain)):
        model.set_attn_implementation(name)
        with torch.autocast("cpu", enabled=autocast):
            output = model(**inputs).last_hidden_state.float()
        output.sin().sum().backward()
        gradients = [weight.grad.flatten() for weight in model.parameters() if weight.grad is not None]
        results.append((output, torch.cat(gradients)))

    assert len(calls) == SIZES["num_hidden_layers"]
    for got, wanted in zip(*results):
        assert (got - wanted).norm() / wanted.norm() < (3e-2 if autocast else 1e-5)
