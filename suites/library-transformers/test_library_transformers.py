import torch

from suitekit import best_device, require
from suitekit.models import assert_trains, tiny_llama

PRELOAD = ("transformers.models.llama.modeling_llama", "transformers.models.auto.modeling_auto")


def test_llama(tmp_path):
    require("transformers")
    from transformers import AutoModelForCausalLM

    tiny_llama().save_pretrained(tmp_path)
    model, tokens = AutoModelForCausalLM.from_pretrained(tmp_path), torch.randint(3, 96, (2, 12))
    assert_trains(model, lambda each, device: each(tokens.to(device)).logits)

    prompt = tokens.to(best_device())
    options = {"min_new_tokens": 4, "max_new_tokens": 4, "do_sample": False}
    generated = model.generate(prompt, attention_mask=torch.ones_like(prompt), **options)
    assert generated.shape == (2, 16) and torch.equal(generated[:, :12], prompt)
