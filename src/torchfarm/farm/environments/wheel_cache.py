"""Installs locks through uv's cache, notices damaged wheels in it, and drops single ones to free the disk."""

import os
import re
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from torchfarm.facts.findings import InstallFailed
from torchfarm.facts.locks import Pin
from torchfarm.farm.environments.backend import Recipe
from torchfarm.farm.resolve import reasons
from torchfarm.farm.resolve.uv import Uv, is_trouble, trouble
from torchfarm.farm.resolve.uv_cache import forget_missing_wheels, linked_archive
from torchfarm.support.files import (
    digest,
    disk_usage,
    read_cached,
    remove_tree,
    size_on_disk,
    stat_tree,
    temporary_folder,
    write_atomically,
    write_lines,
)
from torchfarm.support.home import Home
from torchfarm.support.layout import python_of, site_packages_of

_BAD_PACKAGE = re.compile(
    r"wheel is invalid|Failed to build|invalid package format|requires Python|Wheel (package|version)"
)
_FAILED_PACKAGE = re.compile(r"Failed to (?:install:|download|build|read)[^`(]*[`(]([^`)\s]+)")
_BYTECODE_SHARE = 0.05


class Seal(BaseModel):
    """A record of an unpacked wheel as it arrived. Environments link to its files, so a test can change them."""

    archive: Path
    """The folder in uv's cache that holds the wheel's files."""
    fingerprint: str
    size: int
    packages: list[str]
    """The wheel's top-level folders."""


class WheelCache:
    def __init__(self, home: Home, scratch: Path) -> None:
        self.home = home
        self.scratch = scratch
        self._seals: dict[str, Seal] = {}
        self._downloading = threading.Lock()
        self._strays: dict[str, int] | None = None
        self._checking = threading.Lock()
        self._found_intact: set[Path] = set()

    def install(self, pins: Sequence[Pin], recipe: Recipe, venv: Path) -> dict[str, Seal]:
        """Installs the pins, and returns the seals of the wheels that it linked, by the key of each pin."""
        indexed = [pin for pin in pins if pin.name not in recipe.wheels]
        local = [f"{pin.name} @ {recipe.wheels[pin.name].as_uri()}" for pin in pins if pin.name in recipe.wheels]
        uv = self._with_undamaged_cache(indexed, recipe.uv)
        seals = self._link(indexed, uv, venv) if indexed else {}
        if local:
            _install(uv, [*_pip_install(venv), "--no-cache", "--no-index", "--link-mode=copy", *local])
        return seals

    def is_still_intact(self, seal: Seal) -> bool:
        """Checks a wheel after a cell's tests. So one check before its first use serves all the cells of a run."""
        if is_intact(seal):
            return True
        self._found_intact.discard(seal.archive)
        return False

    def needs(self, pins: Iterable[Pin]) -> dict[str, int]:
        return {pin.key: _with_bytecode(pin.size) for pin in pins}

    def stored(self) -> dict[str, int]:
        """Returns the size of each stored wheel, by its pin's key, or by its path if it has no seal."""
        seals = self._own_seals()
        return self._stray_archives(seals.values()) | {key: _with_bytecode(seal.size) for key, seal in seals.items()}

    def drop(self, pieces: Iterable[str]) -> None:
        """Removes these wheels from torchfarm's own cache, and never from the user's."""
        with self.home.locked("wheels"):
            seals = self._own_seals()
            pieces = list(pieces)
            # Two Pythons may have different pins for one wheel.
            kept = {str(seal.archive) for key, seal in seals.items() if key not in pieces}
            for piece in pieces:
                seal = seals.get(piece)
                if seal and str(seal.archive) in kept:
                    self._remove_seal(piece)
                elif seal:
                    self._remove_wheel(piece, seal)
                elif self._strays and piece in self._strays and piece not in kept:
                    self._remove_archive(Path(piece))
            forget_missing_wheels(self.home.own_uv_cache)

    def _link(self, pins: list[Pin], uv: Uv, venv: Path) -> dict[str, Seal]:
        with temporary_folder(self.scratch) as folder, self.home.locked("wheels", shared=True):
            requirements = write_lines(folder / "lock.txt", [pin.requirement for pin in pins])
            command = [*_pip_install(venv), "--link-mode=hardlink", "-r", str(requirements)]
            command += [f"--only-binary={pin.name}" for pin in pins if not pin.url]
            if uv.attempt(*command, "--offline").returncode:
                with self._downloading:  # so that two cells do not both fetch one torch
                    _install(uv, command)
            return {pin.key: seal for pin in pins if (seal := self._seal_of_installed(pin, uv.cache, venv))}

    def _stray_archives(self, seals: Iterable[Seal]) -> dict[str, int]:
        """Returns the sizes of the wheels that a killed run or a build left without a seal.

        It looks once, since any that appear later are downloads under way.
        """
        recorded = {str(seal.archive) for seal in seals}
        if self._strays is None:
            archives = self.home.own_uv_cache.glob("archive-v*/*")
            self._strays = {str(archive): disk_usage(archive) for archive in archives if str(archive) not in recorded}
        return {path: size for path, size in self._strays.items() if path not in recorded and os.path.exists(path)}

    def _with_undamaged_cache(self, pins: list[Pin], uv: Uv) -> Uv:
        """Returns a uv with a sound cache: ours without its damaged wheels, if need be in place of the user's."""
        damaged = self._damaged(pins, uv.cache)
        if not damaged:
            return uv
        if uv.cache == self.home.own_uv_cache:
            with self.home.locked("wheels"):
                for pin in pins:
                    if pin.key in damaged:
                        self._remove_if_damaged(pin)
                forget_missing_wheels(uv.cache)
            return uv
        if any(seal and seal.archive.exists() for seal in damaged.values()):
            return self._with_undamaged_cache(pins, replace(uv, cache=self.home.own_uv_cache))
        for key in damaged:  # the wheels are only gone: the user has cleaned their cache
            self._seal_path(uv.cache, key).unlink(missing_ok=True)
        return uv

    def _damaged(self, pins: list[Pin], cache: Path) -> dict[str, Seal | None]:
        """The seals of wheels that have changed or gone, by key. None stands for a seal that cannot be read."""
        damaged = {}
        for pin in pins:
            path = self._seal_path(cache, pin.key)
            if not path.exists():
                continue
            seal = read_cached(path, Seal)
            if seal is None or not self._was_intact(seal):
                damaged[pin.key] = seal
        return damaged

    def _remove_if_damaged(self, pin: Pin) -> None:
        """Removes a pin's wheel if it is still damaged. Another cell may have mended it meanwhile."""
        path = self._seal_path(self.home.own_uv_cache, pin.key)
        seal = read_cached(path, Seal)
        if seal:
            if not is_intact(seal):
                self._remove_wheel(pin.key, seal)
        elif path.exists():  # nothing says which archive it was, or what that held
            for archive in _archives_of(pin, self.home.own_uv_cache):
                self._remove_archive(archive)
            remove_tree(self.home.bytecode / pin.key)
            path.unlink()

    def _was_intact(self, seal: Seal) -> bool:
        with self._checking:
            if seal.archive not in self._found_intact and is_intact(seal):
                self._found_intact.add(seal.archive)
            return seal.archive in self._found_intact and seal.archive.exists()

    def _seal_of_installed(self, pin: Pin, cache: Path, venv: Path) -> Seal | None:
        """Returns the seal of the wheel that the venv got for a pin, and writes one if the wheel is new."""
        path = self._seal_path(cache, pin.key)
        seal = read_cached(path, Seal)
        if seal and _is_installed(seal.archive, venv):
            return seal
        for archive in _archives_of(pin, cache):
            if _is_installed(archive, venv):
                seal = _seal_now(archive)
                write_atomically(path, seal.model_dump_json())
                self._seals.pop(pin.key, None)
                return seal
        return None

    def _own_seals(self) -> dict[str, Seal]:
        """Returns the seals of torchfarm's own cache, by key, oldest first. Each is read once."""
        paths = {path.stem: path for path in self._seal_folder(self.home.own_uv_cache).glob("*.json")}
        known = {key: seal for key, seal in self._seals.copy().items() if key in paths}
        unread = [path for key, path in paths.items() if key not in known]
        for path in sorted(unread, key=_last_use):
            if seal := read_cached(path, Seal):
                known[path.stem] = seal
        self._seals = known
        return known

    def _seal_folder(self, cache: Path) -> Path:
        return self.home.seals / digest(str(cache))[:8]

    def _seal_path(self, cache: Path, key: str) -> Path:
        return self._seal_folder(cache) / f"{key}.json"

    def _remove_wheel(self, key: str, seal: Seal) -> None:
        latest = read_cached(self._seal_path(self.home.own_uv_cache, key), Seal) or seal
        self._remove_archive(latest.archive)
        self._remove_seal(key)

    def _remove_seal(self, key: str) -> None:
        remove_tree(self.home.bytecode / key)
        self._seal_path(self.home.own_uv_cache, key).unlink(missing_ok=True)
        self._seals.pop(key, None)

    def _remove_archive(self, archive: Path) -> None:
        """Removes an unpacked wheel by moving it away first, since uv would trust one that is half removed."""
        if archive.is_relative_to(self.home.own_uv_cache) and archive.exists():
            with temporary_folder(self.scratch) as trash:
                archive.rename(trash / "archive")


def is_intact(seal: Seal) -> bool:
    return _fingerprint(stat_tree(seal.archive)) == seal.fingerprint


def _seal_now(archive: Path) -> Seal:
    packages = [entry.name for entry in archive.iterdir() if entry.name.isidentifier() and entry.is_dir()]
    files = list(stat_tree(archive))
    size = sum(size_on_disk(status) for _, status in files)
    return Seal(archive=archive, fingerprint=_fingerprint(files), size=size, packages=packages)


def _fingerprint(files: Iterable[tuple[str, os.stat_result]]) -> str:
    return digest([f"{path} {status.st_size} {status.st_mtime_ns}" for path, status in sorted(files)])


def _with_bytecode(size: int) -> int:
    return int(size * (1 + _BYTECODE_SHARE))


def _archives_of(pin: Pin, cache: Path) -> list[Path]:
    """Finds a pin's unpacked wheels by the links that uv keeps to them. uv has no command for that."""
    folders = [*cache.glob(f"wheels-v*/*/{pin.name}"), *cache.glob(f"wheels-v*/*/*/{pin.name}")]
    links = [link for folder in folders for link in folder.glob(f"{pin.version}-*")]
    return [archive for link in links if (archive := linked_archive(link, cache))]


def _is_installed(archive: Path, venv: Path) -> bool:
    for original in archive.glob("*.dist-info/WHEEL"):
        installed = site_packages_of(venv) / original.parent.name / "WHEEL"
        if installed.exists() and _came_from(original, installed):
            return True
    return False


def _came_from(original: Path, installed: Path) -> bool:
    """Tells whether an installed file is a link to the original or, with the cache on another disk, a copy."""
    if installed.samefile(original):
        return True
    return installed.stat().st_nlink == 1 and installed.read_bytes() == original.read_bytes()


def _last_use(path: Path) -> float:
    try:
        return os.path.getmtime(path)
    except FileNotFoundError:
        return 0


def _pip_install(venv: Path) -> list[str]:
    return ["pip", "install", "--python", str(python_of(venv)), "--no-deps"]


def _install(uv: Uv, arguments: list[str]) -> None:
    answer = uv.attempt(*arguments)
    if not answer.returncode:
        return
    if is_trouble(answer.stderr) or not _BAD_PACKAGE.search(answer.stderr):
        raise trouble(answer.stderr)
    package = "a package"
    if named := _FAILED_PACKAGE.search(answer.stderr):
        package = named[1].replace("==", " ")
    raise InstallFailed(reasons.from_build(f"{package} cannot be installed", answer.stderr), answer.stderr)
