"""What the tests run on. The runner knows any device but this machine's own only through this class."""

from __future__ import annotations

import importlib
import os
import shutil
import subprocess
import sys

from torchfarm_cell.runner import system
from torchfarm_cell.runner.events import Event, Inventory, Outcome, Send
from torchfarm_cell.runner.system.records import Channel, Ending, Limits, Work

MODULE_VARIABLE = "TORCHFARM_DEVICE"
"""The environment variable that names a module whose `DEVICE` takes the place of this machine's."""

# NVIDIA's, WSL's and AMD's, and NVIDIA's driver for Windows.
_DEVICE_FILES = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd", os.path.expandvars(r"${SYSTEMROOT}\System32\nvcuda.dll"))


class Device:
    pytest_plugins: tuple[str, ...] = ()

    def become(self, description: str, caches: str) -> None:
        """Switches this process and its children to one of the job's targets. `caches` is that target's folder."""
        raise NotImplementedError("this machine's own device has no other targets")

    def can_fork(self) -> bool:
        """Tells whether it is safe to fork. A child cannot use CUDA once its parent has."""
        cuda = getattr(sys.modules.get("torch"), "cuda", None)
        return not (cuda and cuda.is_initialized()) and system.can_fork()

    def isolate(self, work: Work, receive: Send, limits: Limits, fresh: bool = False) -> Ending:
        return system.isolate(work, receive, limits, fresh)

    def excuse(self, outcome: Outcome) -> Outcome | None:
        """Returns the outcome to report instead, if a limit of the device itself caused this one."""
        return None

    def take_peak_memory(self) -> int:
        """Returns the most bytes that a process has had on the device since the last call, or 0 if not measured."""
        return 0

    def gpu(self) -> dict[str, str | None] | None:
        """Describes the real GPU that this cell's torch can use, if there is one."""
        answers: list[Event] = []
        if any(map(os.path.exists, _DEVICE_FILES)):
            self.isolate(_ask_torch, answers.append, Limits(seconds=300))
        return next((answer.gpu for answer in answers if isinstance(answer, Inventory)), None)


_module = os.environ.get(MODULE_VARIABLE)  # at once, since a test may empty the environment


def current() -> Device:
    return importlib.import_module(_module).DEVICE if _module else Device()


def _ask_torch(channel: Channel) -> None:
    import torch

    if torch.cuda.is_available():
        capability = None if torch.version.hip else "{}.{}".format(*torch.cuda.get_device_capability(0))
        gpu = {"name": torch.cuda.get_device_name(0), "driver": _driver(), "capability": capability}
        channel.send(Inventory(installed={}, gpu=gpu, places={}))


def _driver() -> str | None:
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True).stdout
    of_first_gpu = answer.partition("\n")[0]
    return of_first_gpu.strip() or None
