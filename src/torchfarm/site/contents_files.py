"""The releases' contents, as scripts that the page loads when it is asked. A page opened from a file cannot fetch."""

import base64
import gzip
import hashlib
import lzma
import re
from pathlib import Path
from typing import Any

from torchfarm.facts.contents.lookup import Contents
from torchfarm.facts.contents.zip_file import SYMBOLS
from torchfarm.support.files import write_atomically

_FOLDER = "contents"
_OURS = re.compile(r"block-[0-9a-f]{16}\.js")


def contents_data(contents: Contents) -> dict[str, Any]:
    tables = {}
    for name, table in contents.archive.tables.items():
        files = [f"{_FOLDER}/{_file_name(block)}" for block in table.blocks]
        tables[name] = {"releases": table.releases, "firstKeys": table.first_keys, "files": files}
    return {"tables": tables, "symbols": SYMBOLS}


def write_contents_files(contents: Contents, out: Path) -> None:
    wanted = set()
    for table in contents.archive.tables.values():
        for block in table.blocks:
            path = out / _FOLDER / _file_name(block)
            wanted.add(path)
            if not path.exists():
                write_atomically(path, _script(block))
    for path in (out / _FOLDER).glob("*.js"):
        if path not in wanted and _OURS.fullmatch(path.name):
            path.unlink()


def _file_name(block: bytes) -> str:
    """By content, so that a browser's cache never pairs an old block with a new page."""
    return f"block-{hashlib.sha256(block).hexdigest()[:16]}.js"


def _script(block: bytes) -> str:
    """Browsers unpack gzip, and not xz."""
    packed = gzip.compress(lzma.decompress(block), compresslevel=6, mtime=0)
    return f'document.currentScript.dataset.block = "{base64.b64encode(packed).decode()}";\n'
