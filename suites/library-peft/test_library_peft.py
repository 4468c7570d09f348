import torch

from suitekit import assert_close, best_device, require
from suitekit.models import assert_trains, tiny_llama, usual_dtype

PRELOAD = ("transformers.models.llama.modeling_llama", "peft")


def test_lora():
    require("peft", "transformers")
    from peft import LoraConfig, get_peft_model

    # A LoRA starts at zero unless told otherwise, and would then change nothing.
    config = LoraConfig(r=4, target_modules=["q_proj", "v_proj"], init_lora_weights=False, task_type="CAUSAL_LM")
    model, tokens = get_peft_model(tiny_llama(), config), torch.randint(3, 96, (2, 12))
    assert_trains(model, lambda each, device: each(input_ids=tokens.to(device)).logits)

    tokens = tokens.to(best_device())
    adapted = model(input_ids=tokens).logits
    assert_close(model.merge_and_unload()(tokens).logits, adapted.double(), usual_dtype())
