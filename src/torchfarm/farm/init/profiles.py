"""Writes the blocks of a new matrix's two profiles."""

import json
from collections.abc import Iterable, Sequence

from packaging.version import Version

from torchfarm.facts.results.version_order import simplified
from torchfarm.facts.stack import TORCH
from torchfarm.farm.init.allowed import Allowed
from torchfarm.farm.init.ends import FIRST_TORCH_FOR_NUMPY_2, Ends
from torchfarm.farm.matrix.values import WORDS


def default_blocks(ends: Ends) -> list[str]:
    oldest, newest = ends.oldest, ends.newest
    if oldest.python == newest.python and oldest.packages == newest.packages:
        return [_block([oldest.python], [oldest.torch, newest.torch], oldest.packages)]
    return [
        _block([oldest.python], [oldest.torch], oldest.packages),
        _block([newest.python], [newest.torch], newest.packages),
    ]


def nightly_blocks(ends: Ends, allowed: Allowed) -> list[str]:
    """Returns blocks for every series of torch from the oldest on, on the oldest and the newest Python."""
    oldest = ends.oldest
    pythons = [ends.pythons[0], ends.pythons[-1]]
    if oldest.torch in WORDS or allowed.is_torch_pinned:
        return [_block(pythons, [oldest.torch], oldest.packages)]

    whole_range = allowed.torch & f">={Version(oldest.torch).public}"
    with_numpy_2 = whole_range & f">={FIRST_TORCH_FOR_NUMPY_2}"
    if not oldest.packages or with_numpy_2.is_unsatisfiable():
        return [_block(pythons, [simplified(whole_range)], oldest.packages)]
    with_numpy_1 = whole_range & f"<{FIRST_TORCH_FOR_NUMPY_2}"
    return [
        _block([oldest.python], [simplified(with_numpy_1)], oldest.packages),
        _block(pythons, [simplified(with_numpy_2)]),
    ]


def python_block(pythons: list[Version]) -> str:
    return f"{{python: {_values(map(str, pythons))}}}"


def _block(pythons: list[Version], torches: list[str], packages: Sequence[str] = ()) -> str:
    keys = [f"python: {_values(map(str, pythons))}", f"{TORCH}: {_values(torches)}"]
    if packages:
        keys.append(f"packages: {json.dumps(packages)}")
    return "{" + ", ".join(keys) + "}"


def _values(texts: Iterable[str]) -> str:
    written = [_quoted(text) for text in dict.fromkeys(texts)]
    if len(written) == 1:
        return written[0]
    return "[" + ", ".join(written) + "]"


def _quoted(text: str) -> str:
    """Quotes a version, since to other YAML tools a bare 3.10 is the number 3.1."""
    return text if text in WORDS else json.dumps(text)
