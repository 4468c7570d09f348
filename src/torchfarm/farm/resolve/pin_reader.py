"""Reads uv's resolution (pylock.toml) into pins that say nothing about this machine or its index."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from packaging.pylock import (
    Package,
    PackageArchive,
    PackageSdist,
    PackageVcs,
    PackageWheel,
    Pylock,
    PylockValidationError,
)
from packaging.utils import parse_wheel_filename

from torchfarm.facts.locks import Pin
from torchfarm.farm.matrix.records import Cell
from torchfarm.farm.resolve.projects import contents_digest
from torchfarm.farm.resolve.wheel_size import size_of, unpacked_size
from torchfarm.farm.resolve.workspace import Workspace
from torchfarm.support.errors import FarmError
from torchfarm.support.files import file_digest, relative_path
from torchfarm.support.processes import map_in_threads
from torchfarm.support.requirement_files import local_path
from torchfarm.support.secrets.credentials import public_link

PackageTable = dict[str, Any]
"""One of the `[[packages]]` of a pylock.toml."""
LockedFile = PackageWheel | PackageSdist | PackageArchive


@dataclass
class PinReader:
    cell: Cell
    workspace: Workspace

    def pins(self, packages: list[PackageTable]) -> tuple[Pin, ...]:
        """Returns a pin for each package, in the same order."""
        pins = [self._pin_of_project(package) for package in packages if "directory" in package]
        others = [package for package in packages if "directory" not in package]
        pins += map_in_threads(self._pin, _validated(others))
        by_name = {pin.name: pin for pin in pins}
        for package in packages:
            if _is_built(package):
                update = {"build_constraints": self.cell.block.build_constraints}
                by_name[package["name"]] = by_name[package["name"]].model_copy(update=update)
        return tuple(by_name[package["name"]] for package in packages)

    def _pin(self, package: Package) -> Pin:
        version = str(package.version or "0")
        if package.vcs:
            return Pin(name=package.name, version=version, url=_link_to_commit(package.vcs))
        files = _files_of(package)
        address = self._address(files[0])
        path = url = None
        if package.archive:  # named by the user, and not found on an index
            if local_file := local_path(address):
                path = self._relative(local_file)
            else:
                url = public_link(address)
        return Pin(
            name=package.name,
            version=version,
            hashes=self._hashes(files),
            size=unpacked_size(
                self.workspace.index(self.cell.block), address, files[0].size, self.workspace.home.sizes
            ),
            source=not package.wheels and not package.archive,
            path=path,
            url=url,
        )

    def _pin_of_project(self, package: PackageTable) -> Pin:
        name = package["name"]
        project = (self.workspace.folder / package["directory"]["path"]).resolve()
        path = self._relative(project)
        if name in self.cell.block.from_source:
            version = package.get("version", "0")
            _, source_digest = self.workspace.local.copy_of(project)
            return Pin(name=name, version=version, hashes=(source_digest,), source=True, path=path)
        wheel = self.workspace.project_wheel(project, self.cell.python, self.cell.block)
        _, version, _, _ = parse_wheel_filename(wheel.name)
        hashes = (contents_digest(wheel),)
        return Pin(name=name, version=str(version), hashes=hashes, size=size_of(wheel) or 0, path=path)

    def _hashes(self, files: Sequence[LockedFile]) -> tuple[str, ...]:
        """Returns the hashes of all the files or of none, since uv refuses a file whose hash is not among them."""
        hashes = []
        for file in files:
            if sha256 := file.hashes.get("sha256"):
                hashes.append(sha256)
            elif path := local_path(self._address(file)):
                hashes.append(file_digest(path))
            else:
                return ()
        return tuple(sorted(hashes))

    def _address(self, file: LockedFile) -> str:
        return file.url or (self.workspace.folder / str(file.path)).as_uri()

    def _relative(self, path: Path) -> str:
        return relative_path(path, self.workspace.folder)


def versions_in(packages: list[PackageTable]) -> dict[str, str]:
    return {package["name"]: package["version"] for package in packages if "version" in package}


def _is_built(package: PackageTable) -> bool:
    archive = package.get("archive", {})
    address = archive.get("path") or urlsplit(archive.get("url", "")).path
    return "directory" in package or not (package.get("wheels") or address.endswith(".whl"))


def _validated(packages: list[PackageTable]) -> Sequence[Package]:
    try:
        return Pylock.from_dict({"lock-version": "1.0", "created-by": "uv", "packages": packages}).packages
    except PylockValidationError as error:
        raise FarmError(f"uv's resolution cannot be read ({error}). Check the index, then run again.") from None


def _files_of(package: Package) -> Sequence[LockedFile]:
    return package.wheels or [file for file in (package.archive, package.sdist) if file]


def _link_to_commit(vcs: PackageVcs) -> str:
    link = f"git+{public_link(str(vcs.url))}@{vcs.commit_id}"
    if vcs.subdirectory:
        link += f"#subdirectory={vcs.subdirectory}"
    return link
