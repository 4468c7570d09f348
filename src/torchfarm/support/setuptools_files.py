"""Reads setup.cfg, and what setup.py spells out. A value that the script computes is left unknown."""

import ast
import configparser
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torchfarm.support.errors import BadInput
from torchfarm.support.text import one_line

Variables = dict[str, ast.expr]
"""What the script assigns to each name that has only one value."""
_UNPACKED = None
"""What `ast` gives as the name of an argument such as `**about`."""


def parse_config(text: str, path: Path) -> configparser.ConfigParser:
    parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=["#"])
    try:
        parser.read_string(text, path.name)
    except configparser.Error as error:
        raise BadInput(f"{path}: cannot be read ({one_line(str(error), 200)}). Mend it.") from None
    return parser


def config_fields(folder: Path) -> dict[str, Any]:
    path = folder / "setup.cfg"
    try:
        parser = parse_config(path.read_text(encoding="utf-8-sig") if path.is_file() else "", path)
    except (OSError, ValueError) as error:
        raise BadInput(f"{path}: cannot be read ({error}). Mend it.") from None
    fields: dict[str, Any] = {
        "name": parser.get("metadata", "name", fallback=None),
        "python": parser.get("options", "python_requires", fallback=None),
    }
    requires = parser.get("options", "install_requires", fallback=None)
    if requires is not None and not requires.startswith("file:"):
        fields["dependencies"] = as_lines(requires)
    if parser.has_section("options.extras_require"):
        fields["extras"] = {name: as_lines(text) for name, text in parser["options.extras_require"].items()}
    return fields


def script_fields(folder: Path) -> dict[str, Any]:
    tree = _script(folder)
    arguments = setup_arguments(tree)
    if not arguments:
        return {}
    variables = _assigned_once(tree)
    fields = {
        "name": _literal(arguments.get("name"), variables),
        "python": _literal(arguments.get("python_requires"), variables),
    }
    requires = _literal(arguments.get("install_requires"), variables)
    may_have_dependencies = "install_requires" in arguments or _UNPACKED in arguments or (folder / "setup.cfg").exists()
    if requires is not None:
        fields["dependencies"] = as_lines(requires)
    elif not may_have_dependencies:
        fields["dependencies"] = []
    if "extras_require" in arguments:
        fields["extras"] = _extras(arguments["extras_require"], variables)
    return fields


def imported_by_script(folder: Path) -> set[str]:
    """Returns the packages that setup.py imports unconditionally."""
    modules = []
    for statement in _script(folder).body:
        if isinstance(statement, ast.Import):
            modules += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            modules.append(statement.module or "")
    return {module.partition(".")[0] for module in modules}


def _script(folder: Path) -> ast.Module:
    try:
        return ast.parse((folder / "setup.py").read_bytes())
    except (FileNotFoundError, SyntaxError, ValueError):  # it may be written for a later Python than ours
        return ast.parse("")


def setup_arguments(tree: ast.Module) -> dict[str | None, ast.expr]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("setup", "setuptools.setup"):
            return {keyword.arg: keyword.value for keyword in node.keywords}
    return {}


def _assigned_once(tree: ast.Module) -> Variables:
    """Returns the values of the names that are assigned once, and never appended to."""
    values = {}
    changes: Counter[str] = Counter()
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            values[node.targets[0].id] = node.value
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            changes[node.id] += 1
        elif isinstance(node, ast.Attribute) and node.attr in ("append", "extend"):
            changes[ast.unparse(node.value)] += 1
    return {name: value for name, value in values.items() if changes[name] == 1}


def _followed(node: ast.expr | None, variables: Variables) -> ast.expr | None:
    if isinstance(node, ast.Name):
        return variables.get(node.id)
    return node


def _literal(node: ast.expr | None, variables: Variables) -> Any:
    """Returns the value that the script spells out, or None if it is computed."""
    node = _followed(node, variables)
    if node is None:
        return None
    try:
        return ast.literal_eval(node)
    except ValueError:
        return None


def _extras(argument: ast.expr, variables: Variables) -> dict[str, list[str]] | None:
    """Reads `extras_require`. An extra whose contents are computed keeps its name, with no requirements."""
    items = _items(_followed(argument, variables), variables)
    return {name: as_lines(_literal(value, variables) or []) for name, value in items if name} or None


def _items(node: ast.expr | None, variables: Variables) -> Iterator[tuple[Any, ast.expr]]:
    """Yields the keys and values of `{...}` or `dict(...)`."""
    if isinstance(node, ast.Dict):
        for key, value in zip(node.keys, node.values, strict=True):
            yield _literal(key, variables), value
    elif isinstance(node, ast.Call) and ast.unparse(node.func) == "dict":
        for keyword in node.keywords:
            yield keyword.arg, keyword.value


def as_lines(value: Any) -> list[str]:
    if isinstance(value, str):
        return [line.strip() for line in value.strip().splitlines()]
    return list(value)
