import math

import numpy
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import anyattn

FLOATS = st.sampled_from([torch.float16, torch.bfloat16, torch.float32, torch.float64])


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=20), FLOATS, FLOATS)
def test_prepare_mask_keeps_finite_values_finite_and_in_order(values, source, target):
    mask = torch.tensor([sorted(values)] * 2, dtype=torch.float64).to(source)
    prepared = anyattn.prepare_mask(mask, target)
    assert prepared.dtype == target and prepared.stride(0) % 8 == 0 and prepared.stride(1) == 1
    assert torch.equal(prepared.isinf(), mask.isinf())
    assert (prepared[:, 1:] >= prepared[:, :-1]).all()
    ordinary = mask.abs() < 3e4
    assert torch.equal(prepared[ordinary], mask.to(target)[ordinary])


def test_prepare_mask_leaves_room_for_a_score():
    assert (anyattn.prepare_mask(torch.tensor([-1e9]), torch.float16) - 1000).isfinite().all()


def test_prepare_mask_takes_a_boolean_mask_and_a_query():
    mask = torch.tensor([True, False])
    assert anyattn.prepare_mask(mask, torch.float16).tolist() == [0, -math.inf]
    prepared = anyattn.prepare_mask(mask, torch.zeros(1, dtype=torch.bfloat16, device="meta"))
    assert (prepared.dtype, prepared.device.type) == (torch.bfloat16, "meta")


def test_prepare_mask_copies_no_more_than_it_must():
    prepared = anyattn.prepare_mask(torch.randn(196, 196).expand(25, 16, 196, 196), torch.float16)
    assert prepared.shape == (25, 16, 196, 196) and prepared.stride() == (0, 0, 200, 1)
    assert anyattn.prepare_mask(prepared, torch.float16) is prepared
    assert anyattn.prepare_mask(torch.zeros(2, 16)[:, 1:9], torch.float32).storage_offset() == 0


def test_prepare_mask_passes_gradients():
    mask = torch.randn(3, 5, requires_grad=True)
    anyattn.prepare_mask(mask, torch.float16).sum().backward()
    assert torch.equal(mask.grad, torch.ones(3, 5))


@pytest.mark.parametrize("bridge_works", [True, False])
@pytest.mark.parametrize(
    ("tensor", "dtype"),
    [
        (torch.tensor([[3e38, -1e-30], [1, 2]], dtype=torch.bfloat16, requires_grad=True).T, numpy.float32),
        (torch.tensor([448.0]).to(torch.float8_e4m3fn), numpy.float32),
        (torch.tensor(1.5, dtype=torch.float16), numpy.float16),
        (torch.tensor([1e300], dtype=torch.float64), numpy.float64),
        (torch.tensor([0, 2**60])[1:], numpy.int64),
        (torch.tensor([True, False]), numpy.bool_),
        (torch.tensor([1 + 2j]).conj(), numpy.complex64),
        (torch.zeros(0, 3), numpy.float32),
    ],
)
def test_to_numpy_keeps_every_value(tensor, dtype, bridge_works, monkeypatch):
    def broken(self):
        raise RuntimeError("Numpy is not available")

    if not bridge_works:
        monkeypatch.setattr(torch.Tensor, "numpy", broken)
    array = anyattn.to_numpy(tensor)
    assert (array.dtype, array.shape, array.tolist()) == (dtype, tensor.shape, tensor.tolist())
