"""A distribution that is on no disk."""

from __future__ import annotations

import importlib.metadata
from pathlib import Path
from typing import Any


class StandInDistribution(importlib.metadata.Distribution):
    def __init__(self, package: str, version: str) -> None:
        fields = {
            "Metadata-Version": "2.1",
            "Name": package.replace("_", "-"),
            "Version": version,
            "Summary": f"anyattn's stand-in for {package}",
        }
        self._package = package
        self._texts = {
            "METADATA": "".join(f"{field}: {value}\n" for field, value in fields.items()),
            "top_level.txt": f"{package}\n",
            "RECORD": "",
        }

    @property
    def _normalized_name(self) -> str:
        """The package's name, which the backport importlib_metadata asks for, and Python has only from 3.10."""
        return self._package

    def read_text(self, filename: str) -> str | None:
        return self._texts.get(filename)

    def locate_file(self, path: Any) -> Any:
        return Path(__file__).parent / path
