import math

import pytest
import torch

from suitekit import assert_close, best_device, require

PRELOAD = ("torchaudio",)


def test_probe_torchaudio_operators_compute():
    require("torchaudio")
    from torchaudio.functional import lfilter, rnnt_loss

    # lfilter falls back to Python where the library did not load, and rnnt_loss cannot.
    # Two frames and one label have two alignments, each of three even choices.
    labels = torch.zeros(1, 1, dtype=torch.int32)
    frames = torch.tensor([2], dtype=torch.int32)
    loss = rnnt_loss(torch.zeros(1, 2, 2, 2), labels, frames, torch.ones_like(frames))
    assert loss.item() == pytest.approx(-math.log(2 / 8))

    impulse = torch.tensor([1.0, 0, 0, 0], device=best_device())
    feedback = torch.tensor([1.0, -0.5], device=best_device())
    echo = lfilter(impulse, feedback, torch.tensor([1.0, 0], device=best_device()))
    assert_close(echo, torch.tensor([1, 0.5, 0.25, 0.125], dtype=torch.float64))
