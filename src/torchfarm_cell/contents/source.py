"""The names that a module's source binds, also in branches that did not run here."""

from __future__ import annotations

import ast
import importlib.util
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterable

_GLOBAL = re.compile(r"^\s+global +([\w, ]+)", re.MULTILINE)
_ASSIGNED_ELSEWHERE = re.compile(r"^[ \t]*([\w.]+)\.(\w+) = ", re.MULTILINE)
_MAKES_NAMES = re.compile(r"\b(globals|locals|vars)\(\)|\bexec\(|sys\.modules\[|^\s*def __getattr__\(\w+(:|\))", re.M)
_WRITES_GLOBALS = re.compile(r"\bglobals\(\)(\.update\(|\[.*\] = )")
_NEVER_RUNS = re.compile(r"(\w+\.)?TYPE_CHECKING|__name__ == .__main__.")
_TOP_DEFINITION = re.compile(r"^(?:async def|def|class) (\w+).*\n(?:(?:[ \t)\]#].*)?\n)*", re.MULTILINE)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass
class Source:
    certain: set[str] = field(default_factory=set)
    """The names that are bound whenever the import succeeds."""
    possible: set[str] = field(default_factory=set)
    star_imports: set[str] = field(default_factory=set)
    assigned_elsewhere: set[tuple[str, str]] = field(default_factory=set)
    """The owner and the name in each assignment to another object, such as `torch.cuda.x = 1`."""
    is_plain: bool = False
    """Whether all the module's names can be read from its source."""
    writes_globals: bool = False


def read_source(module: str, file: Path) -> Source:
    try:
        text = importlib.util.decode_source(file.read_bytes())
        tree, parsed = _outline(text)
    except (SyntaxError, ValueError, RecursionError):
        return Source()
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    reader = _BindingReader(package, parsed.split("\n"))
    reader.read(tree.body, certain=True)
    source = reader.source
    for names in _GLOBAL.findall(text):
        source.possible.update(re.findall(r"\w+", names))
    source.assigned_elsewhere.update(_ASSIGNED_ELSEWHERE.findall(text))
    makes_names = _MAKES_NAMES.search(text) or "__getattr__" in source.certain | source.possible
    source.is_plain = not (makes_names or source.star_imports)
    source.writes_globals = bool(_WRITES_GLOBALS.search(text))
    return source


def _outline(text: str) -> tuple[ast.Module, str]:
    """Parses the text without the bodies of definitions, for speed. Returns the tree and the text that was parsed."""
    short = _TOP_DEFINITION.sub(_without_body, text)
    try:
        return ast.parse(short), short
    except SyntaxError:
        return ast.parse(text), text


def _without_body(definition: re.Match[str]) -> str:
    ends_in_a_string = definition[0].count('"""') % 2 or definition[0].count("'''") % 2
    return definition[0] if ends_in_a_string else f"def {definition[1]}(): pass\n"


class _BindingReader:
    def __init__(self, package: str, lines: list[str]) -> None:
        self.package = package
        self.lines = lines
        self.source = Source()

    def read(self, nodes: Iterable[ast.AST], certain: bool) -> None:
        for node in nodes:
            self._read(node, certain)

    def _read(self, node: ast.AST, certain: bool) -> None:
        bound = self.source.certain if certain else self.source.possible
        if isinstance(node, _DEFINITIONS):
            bound.add(node.name)
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            bound.update(self._imported(node))
        elif isinstance(node, ast.Name):
            self._read_name(node, bound, certain)
        elif isinstance(node, ast.If) and _NEVER_RUNS.fullmatch(self._text_of(node.test)):
            self.read(node.orelse, certain)
        elif isinstance(node, ast.AnnAssign):
            self._read(node.target, certain and node.value is not None)
        elif isinstance(node, (ast.Assign, ast.Delete)):
            self.read(node.targets, certain)
        elif isinstance(node, (ast.Tuple, ast.List, ast.Starred)):
            self.read(ast.iter_child_nodes(node), certain)
        elif not isinstance(node, ast.expr) or isinstance(node, ast.NamedExpr):
            self.read(ast.iter_child_nodes(node), certain=False)

    def _read_name(self, node: ast.Name, bound: set[str], certain: bool) -> None:
        if isinstance(node.ctx, ast.Store):
            bound.add(node.id)
        elif isinstance(node.ctx, ast.Del):
            self.source.certain.discard(node.id)
            if certain:
                self.source.possible.discard(node.id)
            else:
                self.source.possible.add(node.id)

    def _imported(self, node: ast.Import | ast.ImportFrom) -> list[str]:
        if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
            self.source.star_imports.add(self._absolute_name(node))
            return []
        return [alias.asname or alias.name.partition(".")[0] for alias in node.names]

    def _absolute_name(self, node: ast.ImportFrom) -> str:
        parent = self.package.rsplit(".", node.level - 1)[0] if node.level else None
        return ".".join(filter(None, [parent, node.module]))

    def _text_of(self, node: ast.expr) -> str:
        """Returns the first line of a node's source. ast.get_source_segment would split the whole file at each call."""
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        return self.lines[node.lineno - 1][node.col_offset : end]
