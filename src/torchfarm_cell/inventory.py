"""What this cell holds: its packages and its GPU."""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
import sys
from importlib import metadata

from torchfarm_cell.isolation import Limits, Message, Send, isolate


def installed(borrowed: str | None) -> dict[str, str]:
    """`borrowed` is a folder of packages that the farm lends to an environment, and so not part of it."""
    found: dict[str, str] = {}
    for distribution in metadata.distributions(path=[entry for entry in sys.path if entry != borrowed]):
        header = (distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or "").partition("\n\n")[0]
        fields = dict(re.findall(r"^(Name|Version): *(\S+)", header, re.MULTILINE))
        if len(fields) == 2:
            found.setdefault(re.sub(r"[-_.]+", "-", fields["Name"]).lower(), fields["Version"])
    return {"python": platform.python_version(), **dict(sorted(found.items()))}


def gpu() -> Message | None:
    """The GPU that this cell's torch can use."""
    if not any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd"))):
        return None

    def ask_torch(send: Send) -> None:
        import torch

        if torch.cuda.is_available():
            send({"name": torch.cuda.get_device_name(0), "driver": _driver()})

    answers: list[Message] = []
    isolate(ask_torch, answers.append, Limits(seconds=300))
    return answers[0] if answers else None


def _driver() -> str | None:
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    return subprocess.run(query, capture_output=True, text=True).stdout.partition("\n")[0].strip() or None
