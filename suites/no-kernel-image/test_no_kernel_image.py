import importlib.util

import pytest

from torchfarm_cell import is_simulated, needs_gpu
from torchfarm_cell.simulator.library import launches_without_code

# Not imported up here, since this suite also joins matrices that have no torch.
PRELOAD = ("torch",)


def kernels_run():
    """Most releases raise where they do not. torch 1.13 swallows the error."""
    if importlib.util.find_spec("torch") is None:
        pytest.skip("torch is not installed")
    import torch

    if not torch.cuda.is_available() and not is_simulated():
        needs_gpu("the GPU's generation decides it")
    twos = torch.ones(8, device="cuda").add(1)
    torch.cuda.synchronize()
    if is_simulated():  # the gate must answer with torch 1.12 too, which gets no values
        return launches_without_code() == 0
    return twos.tolist() == [2] * 8


def test_repro():
    if not kernels_run():
        import torch

        # This backward launches through thrust, whose error does get out.
        embedding = torch.nn.Embedding(16, 128).cuda()
        embedding(torch.zeros(32, 1024, dtype=torch.long, device="cuda")).sum().backward()


def test_probe_torch_can_use_the_gpu():
    """Any other error in the repro's way counts against the combination too."""
    if not kernels_run():
        pytest.fail("torch's kernels do not run on this GPU, and it raises no error")
