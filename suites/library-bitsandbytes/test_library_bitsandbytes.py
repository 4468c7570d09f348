import torch

from suitekit import best_device, require, require_gpu, shapes_suffice
from suitekit.models import assert_near, usual_dtype


@shapes_suffice
def test_nf4_layer():
    require("bitsandbytes")
    import bitsandbytes

    torch.manual_seed(0)
    plain, tokens = torch.nn.Linear(128, 64), torch.randn(8, 128)
    layer = bitsandbytes.nn.Linear4bit(128, 64, compute_dtype=usual_dtype(), quant_type="nf4")
    layer.load_state_dict(plain.state_dict())
    layer = layer.to(best_device())  # the move quantizes it
    if layer.weight.dtype != torch.uint8:
        require_gpu("this release quantizes only there")
    assert layer.weight.dtype == torch.uint8, "the weights were not quantized"
    for batch in (tokens, tokens[:1]):  # a single token has a kernel of its own
        assert_near(layer(batch.to(best_device(), usual_dtype())), plain(batch), share=0.2)
