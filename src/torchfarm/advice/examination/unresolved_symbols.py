"""Finds the extensions that need a symbol which torch does not export, by reading their files. For Linux alone."""

import re
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from torchfarm_cell.contents.elf import exported_symbols, needed_symbols

_OF_TORCH = re.compile(r"_Z(?:T[VIS])?N?K?(?:2at|3c10|5torch|6caffe2)|aoti_torch_")
_NO_EXTENSIONS = re.compile(r"torch$|triton$|nvidia-")


def unresolved_symbols(torch_folder: Path, files: Mapping[str, Sequence[Path]]) -> dict[str, tuple[Path, str]]:
    """Returns one file and one missing symbol for each package that needs a symbol which torch lacks."""
    extensions = {name: paths for name, paths in files.items() if not _NO_EXTENSIONS.match(name)}
    needs = _needs_of_torch(chain.from_iterable(extensions.values()))
    if not needs:
        return {}
    exported = _read(exported_symbols, (torch_folder / "lib").glob("*.so"))
    if not exported:
        return {}
    # One of an extension's files may take a symbol in torch's namespace from another.
    exported |= _read(exported_symbols, needs)

    found: dict[str, tuple[Path, str]] = {}
    for name, paths in extensions.items():
        for path in paths:
            if missing := needs.get(path, set()) - exported:
                found[name] = path, min(missing)
                break
    return found


def _needs_of_torch(paths: Iterable[Path]) -> dict[Path, set[str]]:
    """The symbols in torch's namespaces, for each file that needs any."""
    needs = {}
    for path in paths:
        symbols = {symbol for symbol in _read(needed_symbols, [path]) if _OF_TORCH.match(symbol)}
        if symbols:
            needs[path] = symbols
    return needs


def _read(symbols_of: Callable[[Path], set[str]], paths: Iterable[Path]) -> set[str]:
    symbols: set[str] = set()
    for path in paths:
        try:
            symbols |= symbols_of(path)
        except (OSError, ValueError, IndexError, struct.error):
            continue  # importing it will tell that it is gone or damaged
    return symbols
