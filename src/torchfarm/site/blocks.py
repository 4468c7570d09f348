"""What the page loads only when it is asked, as scripts. A page opened from a file cannot fetch."""

import base64
import gzip
import hashlib
import json
import lzma
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torchfarm.facts.contents.lookup import Contents
from torchfarm.facts.contents.zip_file import SYMBOLS
from torchfarm.support.files import write_atomically

_FOLDER = "contents"
_OURS = re.compile(r"block-[0-9a-f]{16}\.js")


@dataclass(frozen=True)
class Blocks:
    _texts: dict[str, Callable[[], bytes]] = field(default_factory=dict)

    def add(self, block: bytes, unpack: Callable[[bytes], bytes] = bytes) -> str:
        """Adds a block, and returns its file. That is named by content, so no cache pairs it with the wrong page."""
        file = f"{_FOLDER}/block-{hashlib.sha256(block).hexdigest()[:16]}.js"
        self._texts[file] = lambda: unpack(block)
        return file

    def add_if_larger(self, data: dict[str, Any], most_bytes: int) -> dict[str, Any]:
        """Returns small data as they are, so that a small report stays one file, or else a reference to their block."""
        block = json.dumps(data, separators=(",", ":")).encode()
        return data if len(block) <= most_bytes else {"file": self.add(block)}

    def write(self, out: Path) -> None:
        for file, text in self._texts.items():
            if not (out / file).exists():
                packed = base64.b64encode(gzip.compress(text(), compresslevel=4, mtime=0)).decode()
                write_atomically(out / file, f'document.currentScript.dataset.block = "{packed}";\n')

    def remove_others(self, out: Path) -> None:
        """Removes the blocks of earlier pages."""
        for path in (out / _FOLDER).glob("*.js"):
            if f"{_FOLDER}/{path.name}" not in self._texts and _OURS.fullmatch(path.name):
                path.unlink()


def contents_data(contents: Contents, blocks: Blocks) -> dict[str, Any]:
    tables = {}
    for name, table in contents.archive.tables.items():
        if name != SYMBOLS:
            # Browsers unpack gzip, and not xz.
            files = [blocks.add(block, lzma.decompress) for block in table.blocks]
            tables[name] = {"releases": table.releases, "firstKeys": table.first_keys, "files": files}
    return {"tables": tables}
