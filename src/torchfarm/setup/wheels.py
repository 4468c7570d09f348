"""The wheels that `setup` packs itself, so that installing them needs no build and no index."""

import re
import sysconfig
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from packaging.version import Version

from torchfarm.support import bundled

LABEL = "torchfarm"
"""The wheels' local version label. No public index takes one, so no stranger's package can replace them."""

_COMPILED = "repository_extensions"
_FINDER = '''"""Supplies the modules that building the repository makes, and that its own folders lack."""

import os
import sys
from importlib.machinery import PathFinder


class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        folder = os.path.join(os.path.dirname(__file__), "built", *name.split(".")[:-1])
        spec = PathFinder.find_spec(name, [folder])
        return spec if spec and spec.origin else None


sys.meta_path.append(Finder)
'''


@dataclass(frozen=True)
class Wheel:
    name: str
    version: str
    files: Mapping[str, bytes] = field(repr=False)
    tag: str = "py3-none-any"
    entry_points: str = ""

    @property
    def pin(self) -> str:
        return f"{self.name}=={self.version}+{LABEL}"

    def write(self, folder: Path) -> Path:
        version = f"{self.version}+{LABEL}"
        stem = f"{self.name.replace('-', '_')}-{version}"
        info = f"{stem}.dist-info"
        files = {**self.files, f"{info}/entry_points.txt": self.entry_points.encode()}
        files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {self.name}\nVersion: {version}\n".encode()
        files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {self.tag}\n".encode()
        files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"]).encode()
        path = folder / f"{stem}-{self.tag}.whl"
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return path


def anyattn_wheel() -> Wheel:
    found = re.search(r'__version__ = "(.+)"', (bundled.ANYATTN / "__init__.py").read_text("utf-8"))
    assert found is not None
    sources = (
        path for path in sorted(bundled.ANYATTN.rglob("*")) if path.is_file() and "__pycache__" not in path.parts
    )
    files = {path.relative_to(bundled.ANYATTN.parent).as_posix(): path.read_bytes() for path in sources}
    return Wheel("anyattn", found[1], files)


def compiled_wheel(made: Mapping[str, bytes], python: str) -> Wheel:
    """Packs the modules that a build made, with a finder that adds them to the repository's own packages."""
    files = {f"{_COMPILED}/built/{name}": content for name, content in made.items()}
    files |= {f"{_COMPILED}/__init__.py": _FINDER.encode(), f"{_COMPILED}.pth": f"import {_COMPILED}\n".encode()}
    return Wheel(_COMPILED, "0", files, _tag_for(python))


def repacked(name: str, site_packages: Path, python: str) -> Wheel:
    """Packs a package that was built here, so that no other machine has to build it."""
    installed = next(iter(metadata.distributions(name=name, path=[str(site_packages)])))
    files = {
        file.as_posix(): file.read_binary()
        for file in installed.files or ()
        if file.parts[0] != ".." and not file.parts[0].endswith(".dist-info")
    }
    version = Version(installed.version).public
    return Wheel(name, version, files, _tag_for(python), installed.read_text("entry_points.txt") or "")


def _tag_for(python: str) -> str:
    return f"cp{python.replace('.', '')}-none-{re.sub(r'[-.]', '_', sysconfig.get_platform())}"
