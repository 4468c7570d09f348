"""What can be told about a test file without running it."""

import ast
import sys
import warnings
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from torchfarm.facts.stack import NUMPY, TORCH

# Importing these before torch changes nothing about how torch loads.
_INERT = {*sys.stdlib_module_names, "pytest", NUMPY}


def parse(path: Path) -> ast.Module:
    """Parses a file, or returns an empty module if this Python cannot. The cell's own will report any error."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def preloads(path: Path, conftests: Sequence[Path]) -> list[str]:
    """The modules that may be imported once for many tests, because the file starts by importing them anyway."""
    module = parse(path)
    names = _declared_preloads(module)
    if _imports_torch_first([*map(parse, conftests), module]):
        names.insert(0, TORCH)
    return list(dict.fromkeys(names))


def _declared_preloads(module: ast.Module) -> list[str]:
    """Returns the names in a module's `PRELOAD = [...]`."""
    for node in reversed(module.body):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "PRELOAD":
            return [str(part.value) for part in ast.walk(node.value) if isinstance(part, ast.Constant)]
    return []


def _imports_torch_first(modules: list[ast.Module]) -> bool:
    """Whether, as they load in turn, torch is imported before anything else has a chance to act."""
    for node in chain.from_iterable(module.body for module in modules):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module or ""] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            for package in (name.partition(".")[0] for name in names):
                if package not in _INERT:
                    return package == TORCH
        elif not _is_inert(node):
            return False
    return False


def _is_inert(node: ast.stmt) -> bool:
    """Tells whether a statement is a constant, a docstring or a function, but no pytest hook, which runs early."""
    if isinstance(node, ast.FunctionDef):
        return not node.name.startswith("pytest_")
    if any(isinstance(part, ast.Call | ast.Subscript) for part in ast.walk(node)):
        return False
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[0]).isupper()
    return isinstance(node, ast.Expr)


def tests_in(path: Path) -> dict[str, str]:
    """The source of each test, by the name that pytest gives it."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    return {name: "\n".join(lines[node.lineno - 1 : node.end_lineno]) for name, node in _tests(parse(path).body, "")}


def _tests(body: list[ast.stmt], prefix: str) -> Iterator[tuple[str, ast.stmt]]:
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef) and (node.name.startswith("Test") or node.bases):
            yield from _tests(node.body, f"{prefix}{node.name}::")
