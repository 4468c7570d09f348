"""Prints this interpreter's system, its torch's build and its compiled extensions. It imports no torch."""

from __future__ import annotations

import json
import platform
import re
import sys
from importlib import metadata, util
from pathlib import Path

_STRING_ASSIGNMENT = re.compile(r"^(\w+)[^=\n]*= *['\"](.+)['\"]", re.MULTILINE)
_BUILD_LABEL = re.compile(r"\+(cu\d+|cpu|rocm[\d.]*\d|xpu)")
_REQUIRES_TORCH = re.compile(r"torch(?![\w.-])(?!.*extra *==)")
_COMPILED_MODULE = re.compile(r"(\.cpython-[\w-]+\.so|\.abi3\.so|\.pyd),")


def torch_build() -> str | None:
    """The default index's wheels have no label in their metadata, but torch's own file has it."""
    spec = util.find_spec("torch")
    path = Path(spec.origin).with_name("version.py") if spec and spec.origin else None
    if not path or not path.is_file():
        return None
    values = dict(_STRING_ASSIGNMENT.findall(path.read_text(encoding="utf-8")))
    if label := _BUILD_LABEL.search(values.get("__version__", "")):
        return label[1]
    if "hip" in values:
        return "rocm" + ".".join(values["hip"].split(".")[:2])
    if "cuda" in values:
        return "cu" + "".join(values["cuda"].split(".")[:2])
    return "cpu"


def extensions() -> list[str]:
    """Those that require torch and have a compiled Python module."""
    names = set()
    for distribution in metadata.distributions():
        requires_torch = any(map(_REQUIRES_TORCH.match, distribution.requires or ()))
        if requires_torch and _COMPILED_MODULE.search(distribution.read_text("RECORD") or ""):
            names.add(re.sub(r"[-_.]+", "-", distribution.metadata["Name"]).lower())
    return sorted(names)


if __name__ == "__main__":
    found = {"os": sys.platform, "processor": platform.machine(), "build": torch_build(), "extensions": extensions()}
    print(json.dumps(found))
