"""Adds a layer to an image with `docker load`, which copies and hashes it fewer times than a build does."""

import hashlib
import json
import tarfile
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from torchfarm.farm.environments.docker.archives import END_OF_TAR, FolderArchive, padding

_CLASSIC_DRIVERS = ("overlay2", "fuse-overlayfs")


def loads_single_layers(info: dict[str, Any]) -> bool:
    """Tells whether the engine loads an archive without the layers that it has, as only the classic store does."""
    return info["Driver"] in _CLASSIC_DRIVERS and "containerd" not in str(info.get("DriverStatus"))


def image_archive(parent: dict[str, Any], layer: FolderArchive, name: str) -> Iterator[bytes]:
    """Yields an image's archive, which adds one layer to a parent.

    `parent` is as the engine describes it. The layer goes first, since the rest needs its hash.
    """
    checksum = hashlib.sha256()
    yield _header("layer.tar", layer.size)
    for chunk in layer.stream(consume=True):
        checksum.update(chunk)
        yield chunk
    below = parent["RootFS"]["Layers"]
    left_out = [f"absent-{place}.tar" for place in range(len(below))]
    config = _config(parent, [*below, f"sha256:{checksum.hexdigest()}"])
    manifest = {"Config": "config.json", "RepoTags": [name], "Layers": [*left_out, "layer.tar"]}
    yield _json_file("config.json", config)
    yield _json_file("manifest.json", [manifest])
    yield END_OF_TAR


def _config(parent: dict[str, Any], layers: list[str]) -> dict[str, Any]:
    now = datetime.now(UTC).isoformat()
    return {
        "architecture": parent["Architecture"],
        "os": parent["Os"],
        "created": now,
        "config": parent["Config"],
        "rootfs": {"type": "layers", "diff_ids": layers},
        "history": [{"created": now}] * len(layers),
    }


def _json_file(name: str, value: object) -> bytes:
    content = json.dumps(value).encode()
    return _header(name, len(content)) + content + padding(len(content))


def _header(name: str, size: int) -> bytes:
    member = tarfile.TarInfo(name)
    member.size = size
    return member.tobuf()
