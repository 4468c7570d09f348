"""Carries contents.zip along with results: from shards and from the last night, to the report."""

from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urljoin

import requests

from torchfarm.facts.contents.zip_file import (
    FILE_NAME,
    Archive,
    archive_beside,
    as_bytes,
    merged,
    parse_archive,
    read_archive,
)
from torchfarm.support.errors import FarmError
from torchfarm.support.files import locked_folder, write_atomically

_ZIP_MAGIC = b"PK"


def is_archive(path: Path) -> bool:
    return path.suffix == ".zip" and path.is_file()


def to_carry(places: Iterable[Path], previous: str | None) -> Archive:
    """Merges the contents of these places, and adds those of `previous` unless the places hold none."""
    archive = gathered(places)
    return merged([archive, gathered([], previous)]) if archive.tables else archive


def gathered(places: Iterable[Path], previous: str | None = None) -> Archive:
    """Merges the contents from these places. Each is an archive, a results file with one beside it, or a folder."""
    archives = [read_archive(place) if is_archive(place) else archive_beside(place) for place in places]
    if previous and previous.startswith(("http://", "https://")):
        archives.append(_fetched(urljoin(previous, FILE_NAME)))
    elif previous:
        archives.append(archive_beside(Path(previous)))
    return merged(archives)


def write_into(folder: Path, archive: Archive) -> None:
    """Adds an archive to the folder's contents.zip. Where nothing was ever recorded, there is no file."""
    if archive.tables:
        with locked_folder(folder):
            write_atomically(folder / FILE_NAME, as_bytes(merged([archive_beside(folder), archive])))


def _fetched(address: str) -> Archive:
    try:
        response = requests.get(address, timeout=60)
        # A bucket answers 403 for a file that it lacks, and some hosts answer with their front page.
        if response.status_code in (403, 404):
            return Archive()
        response.raise_for_status()
    except requests.RequestException as error:
        raise FarmError(f"{FILE_NAME} beside --previous cannot be fetched ({type(error).__name__}).") from None
    if not response.content.startswith(_ZIP_MAGIC):
        return Archive()
    return parse_archive(response.content, f"{FILE_NAME} beside --previous")
