"""Prints this interpreter's system, its torch's build, and what its packages are. It imports no torch."""

from __future__ import annotations

import json
import platform
import re
import sys
from importlib import metadata, util
from pathlib import Path

_STRING_ASSIGNMENT = re.compile(r"^(\w+)[^=\n]*= *['\"](.+)['\"]", re.MULTILINE)
_BUILD_LABEL = re.compile(r"\+(cu\d+|cpu|rocm[\d.]*\d|xpu)")
_REQUIRES_TORCH = re.compile(r"torch(?![\w.-])")
_COMPILED_MODULE = re.compile(r"(\.cpython-[\w-]+\.so|\.abi3\.so|\.pyd),")
_TOP_MODULE = re.compile(r"^(\w+)(?:/__init__)?\.py,", re.MULTILINE)
_OF_AN_EXTRA = re.compile(r";.*\bextra\b")


def torch_build() -> str | None:
    """Returns the build, such as cu121, from torch's version.py: the default index's wheels have no label."""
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


def packages() -> dict[str, object]:
    """Lists what each package requires and holds. An extension requires torch, and has a compiled Python module."""
    requirements: dict[str, list[str]] = {}
    modules: dict[str, str] = {}
    extensions, not_from_an_index = [], []
    for distribution in metadata.distributions():
        name = re.sub(r"[-_.]+", "-", distribution.metadata["Name"] or "").lower()
        if name in requirements:  # an earlier one on the path hides it
            continue
        requirements[name] = [line for line in distribution.requires or () if not _OF_AN_EXTRA.search(line)]
        files = distribution.read_text("RECORD") or ""
        for module in _TOP_MODULE.findall(files):
            modules.setdefault(module, name)
        if any(map(_REQUIRES_TORCH.match, requirements[name])) and _COMPILED_MODULE.search(files):
            extensions.append(name)
        # conda's packages name the folder that they were built in.
        if distribution.read_text("direct_url.json") and (distribution.read_text("INSTALLER") or "").strip() != "conda":
            not_from_an_index.append(name)
    return {
        "requirements": requirements,
        "modules": modules,
        "extensions": extensions,
        "not_from_an_index": not_from_an_index,
    }


if __name__ == "__main__":
    print(json.dumps({"os": sys.platform, "processor": platform.machine(), "build": torch_build(), **packages()}))
