"""Reads what one Python file imports, and whether importing it would run a program."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from torchfarm.advice.repository.project_files import parse_python

_FUNCTION = re.compile(r"^([ \t]*+)(?:async )?def .*\n(?:\1[ \t)].*+\n|[ \t]*+(?:#.*+)?\n)*+", re.MULTILINE)
_CATCHES_AN_IMPORT = re.compile(r"\b(?:ImportError|ModuleNotFoundError|(?:Base)?Exception)\b")
_ARGUMENTS = {"argv", "parse_args", "parse_known_args"}


@dataclass(frozen=True)
class Import:
    module: str
    names: tuple[str, ...]
    """The names taken from the module. After `import torch`, a use of `torch._six.inf` gives `_six.inf`."""
    place: str
    is_optional: bool
    """Whether it is in a function, under a condition, or in a `try` that catches its failure."""


@dataclass
class PythonFile:
    path: str
    imports: list[Import] = field(default_factory=list)
    """The file's imports. A relative one keeps its dots."""
    reads_arguments: bool = False
    """Whether importing it reads the command line."""
    acts: bool = False
    """Whether importing it calls something for its effect, or loops."""


def read_python(text: str, path: str) -> PythonFile | None:
    """Reads a file's imports, or returns None if it is not Python 3."""
    if "import" not in text:  # as in most files of settings
        return PythonFile(path)
    # Parsing is most of a survey's time, and most of a file is functions that import nothing.
    for version in (_FUNCTION.sub(_emptied, text), text):
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            reader = _Reader(PythonFile(path))
            reader.read(parse_python(version).body, is_optional=False)
            return reader.file
    return None


def _emptied(function: re.Match[str]) -> str:
    text = function[0]
    if "import " in text or text.count('"""') % 2 or text.count("'''") % 2:
        return text
    return f"{function[1]}def _(): pass" + "\n" * text.count("\n")


@dataclass
class _Reader:
    file: PythonFile
    bound: dict[str, tuple[str, list[str], bool]] = field(default_factory=dict)
    """For each imported name: its module, the way from there to it, and whether it is optional."""

    def read(self, nodes: Iterable[ast.AST], is_optional: bool, is_in_function: bool = False) -> None:
        for node in nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._note_import(node, is_optional, is_in_function)
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                self.read(node.decorator_list, is_optional, is_in_function)
                self.read(node.body, True, True)
            elif isinstance(node, ast.expr) and is_in_function:
                continue
            elif not (isinstance(node, ast.Attribute) and self._note_use(node, is_optional)):
                is_action = isinstance(node, ast.For | ast.While | ast.With) or (
                    isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
                )
                self.file.acts |= is_action and not is_optional
                for part, is_guarded in _parts(node):
                    self.read([part], is_optional or is_guarded, is_in_function)

    def _note_import(self, node: ast.Import | ast.ImportFrom, is_optional: bool, is_in_function: bool) -> None:
        bound = {} if is_in_function else self.bound
        if isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            self._add(module, tuple(each.name for each in node.names if each.name != "*"), node.lineno, is_optional)
            bound |= {each.asname or each.name: (module, [each.name], is_optional) for each in node.names}
            return
        for each in node.names:
            self._add(each.name, (), node.lineno, is_optional)
            module = each.name if each.asname else each.name.partition(".")[0]
            bound[each.asname or module] = (module, [], is_optional)

    def _note_use(self, node: ast.Attribute, is_optional: bool) -> bool:
        """Notes the use of an imported name's attribute, and tells whether the expression is a plain dotted name."""
        self.file.reads_arguments |= node.attr in _ARGUMENTS and not is_optional
        # What is assigned need not be there before.
        attributes, start = [node.attr] if isinstance(node.ctx, ast.Load) else [], node.value
        while isinstance(start, ast.Attribute):
            attributes, start = [start.attr, *attributes], start.value
        if isinstance(start, ast.Name) and start.id in self.bound and attributes:
            module, way, was_optional = self.bound[start.id]
            self._add(module, (".".join(way + attributes),), node.lineno, is_optional or was_optional)
        return isinstance(start, ast.Name)

    def _add(self, module: str, names: tuple[str, ...], line: int, is_optional: bool) -> None:
        self.file.imports.append(Import(module, names, f"{self.file.path}:{line}", is_optional))


def _parts(node: ast.AST) -> Iterator[tuple[ast.AST, bool]]:
    """Yields each part of a node, and whether it may be skipped or fail without harm."""
    is_guard = isinstance(node, ast.If | ast.IfExp | ast.BoolOp | ast.Match | ast.ExceptHandler | ast.Lambda)
    if isinstance(node, ast.Try):
        is_guard = any(not each.type or _CATCHES_AN_IMPORT.search(ast.unparse(each.type)) for each in node.handlers)
    elif isinstance(node, ast.With):
        is_guard = bool(_CATCHES_AN_IMPORT.search(ast.unparse(node.items[0])))
    for part in ast.iter_child_nodes(node):
        if not isinstance(part, ast.Constant | ast.Name | ast.expr_context):
            yield part, is_guard and part is not getattr(node, "test", None)
