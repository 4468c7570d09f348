"""Tells whether a project does without torch, and on which Pythons it then installs."""

import re
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from torchfarm.facts.findings import Incompatible
from torchfarm.facts.stack import TORCH
from torchfarm.farm.init.allowed import Allowed
from torchfarm.farm.init.declared import Declared
from torchfarm.farm.init.needs import Needs
from torchfarm.farm.matrix.records import Block, Cell
from torchfarm.farm.matrix.values import Value
from torchfarm.farm.resolve.question import Question
from torchfarm.farm.resolve.resolver import Resolver
from torchfarm.farm.source_files import source_files

_USUAL_OLDEST_PYTHON = Version("3.10")
_IMPORTS_TORCH = re.compile(
    rb"""^[ \t]*(?:from +|import +(?:[\w. ]+, *)*)torch\b|(?:importorskip|import_module)\(\s*["']torch\b""",
    re.MULTILINE,
)


def may_use_torch(folder: Path, declared: Declared, needs: Needs) -> bool:
    """Tells whether the project's files mention torch, or leave open whether it depends on it."""
    if declared.is_package and declared.dependencies is None:
        return True
    optional = declared.expanded(line for lines in declared.extras.values() for line in lines)
    if any(canonicalize_name(each.name) == TORCH for each in (*needs.requirements, *optional)):
        return True
    return any(_IMPORTS_TORCH.search(path.read_bytes()) for path in source_files(folder) if path.suffix == ".py")


def pythons_without_torch(declared: Declared, allowed: Allowed, needs: Needs, resolver: Resolver) -> list[Version]:
    """Lists the Pythons on which the project resolves, oldest first, or none if a dependency brings torch along."""
    block = Block(packages=list(dict.fromkeys([*needs.files, *map(str, needs.requirements)])))
    pythons = []
    for python in allowed.pythons:
        if not declared.python and python < _USUAL_OLDEST_PYTHON:
            continue
        cell = Cell("init", "default", {"python": Value("series", str(python))}, block)
        try:
            if TORCH in resolver.solve(Question(cell, resolver.pins(cell))):
                return []
        except Incompatible:
            continue
        pythons.append(python)
    return sorted(pythons)
