import torch

from suitekit import best_device, require
from suitekit.models import assert_near, usual_dtype

PRELOAD = ("torchao.quantization",)


def quantize(model):
    """Quantizes in the way that the installed release documents."""
    from torchao.quantization import quant_api

    if hasattr(quant_api, "Int8WeightOnlyConfig"):
        quant_api.quantize_(model, quant_api.Int8WeightOnlyConfig())
    elif hasattr(quant_api, "quantize_"):
        quant_api.quantize_(model, quant_api.int8_weight_only())
    else:
        quant_api.change_linear_weights_to_int8_woqtensors(model)


def test_int8_weights():
    require("torchao")
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(128, 64), torch.nn.ReLU(), torch.nn.Linear(64, 32))
    tokens = torch.randn(8, 128)
    expected = model(tokens)
    quantize(model.to(best_device(), usual_dtype()))
    assert type(model[0].weight) is not torch.nn.Parameter, "the weights were not quantized"
    with torch.no_grad():
        assert_near(model(tokens.to(best_device(), usual_dtype())), expected, share=0.03)
