"""Keeps uv's cache consistent when unpacked wheels are taken out of it."""

import os
from collections.abc import Iterator
from pathlib import Path

_RECORDS = (".rev", ".http")


def forget_missing_wheels(cache: Path) -> None:
    """uv fetches an index's wheel again if it is gone, but trusts its record of a local one, and then fails."""
    for link in _links(cache):
        if not link.exists():
            for suffix in _RECORDS:
                link.with_name(link.name + suffix).unlink(missing_ok=True)
            link.unlink(missing_ok=True)


def _links(cache: Path) -> Iterator[Path]:
    for bucket in [*cache.glob("wheels-v*"), *cache.glob("sdists-v*")]:
        for folder, subfolders, files in os.walk(bucket):
            if bucket.name.startswith("sdists") and "src" in subfolders:
                subfolders.remove("src")  # a package's own files
            for name in files:
                if os.path.islink(os.path.join(folder, name)):
                    yield Path(folder, name)
