"""Reads what one Python file defines and imports, without running it."""

import ast
import re
import threading
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from torchfarm.facts.libraries.api import ANY_KEYWORD, DECORATOR, EXISTS, INHERITS_FIELDS, REQUIRED

_LONG_STRING = re.compile(r'"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""', re.S)
_FUNCTION = re.compile(
    r"\n([ \t]*)((?:async )?def (?!__getattr__)\w+)(?:\[[^(]*\])?(\((?s:.*?)\)\s*(?:->[^:]*)?:)"
    r"(.*(?:\n(?:\1[ \t].*|[ \t]*(?:#.*)?(?=\n)))*+)"
)
_SET_ON_SELF = re.compile(
    r"self\.(?:(\w++)(?=(?:(?:, [\w.]+)*|: [^=\n]+) =(?!=)|=(?!=))|register_\w+\(\s*[\"'](\w+)[\"'])"
)
_TAKEN_KEYWORD = re.compile(r"kwargs\.(?:pop|get)\(\s*[\"'](\w+)[\"']")
_WRITES_GLOBALS = re.compile(
    r"\b(globals|locals|vars)\(\)(\[[^\n]*\] ?=[^=]|\.update)|= globals\(\)\n|sys\.modules\[__name__\]|\bexec\("
)
_OLDEST_TORCH = re.compile(r"Disabling PyTorch because PyTorch >= ?(\d+(?:\.\d+)+)")
_PLAIN_DECORATORS = {"property", "staticmethod", "classmethod", "overload", "abstractmethod"}
_FIELD_BASES = {"NamedTuple", "BaseModel", "TypedDict"}
# Changing the warning filters is not safe in threads, and neither is building a tree in Python 3.11.
_PARSING = threading.Lock()

Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass
class Outline:
    """What one Python file defines and imports. A dotted name that is relative starts with its dots."""

    names: set[str] = field(default_factory=set)
    stars: list[str] = field(default_factory=list)
    """The modules of its `from module import *`."""
    typed_names: set[str] = field(default_factory=set)
    """The names imported under `if TYPE_CHECKING`, as `typed_stars` are."""
    typed_stars: list[str] = field(default_factory=list)
    has_typed_part: bool = False
    exported: set[str] | None = None
    """The names that are written out in `__all__`."""
    exports_more: bool = False
    """Whether `__all__` is computed, so that it may hold any public name."""
    exports_unseen: bool = False
    """Whether a function or a branch adds to `__all__`."""
    served: set[str] | None = None
    """The names that a lazy module's tables hold. None if it is not lazy."""
    forwards: bool = False
    """Whether its `__getattr__` asks another object."""
    perhaps: set[str] | None = None
    """The names that it may make up as it runs. None if it is not lazy and writes none to its globals."""
    imports: list[tuple[str, str]] = field(default_factory=list)
    """The imports that always run with the file, each a module and a name, which may be empty."""
    bases: dict[str, list[str]] = field(default_factory=dict)
    owners: list[tuple[str, frozenset[str]]] = field(default_factory=list)
    """Its classes and functions, as facts/libraries/api.py has them."""
    oldest_torch: str | None = None


def outline_of(content: bytes) -> Outline | None:
    """Reads a file's outline, or returns None if it cannot be parsed."""
    text = decoded(content)
    tree = parsed(_without_bodies(text)) or parsed(text)
    if tree is None:
        return None
    reader = _Reader(set(_TAKEN_KEYWORD.findall(text)) if "wraps(" in text else set())
    try:
        outline = reader.read(tree)
    except RecursionError:
        return None
    may_write = any(sign in text for sign in ("ls()", "vars()", "[__name__]", "exec("))  # quicker than the pattern
    outline.exports_unseen = " __all__.append(" in text or " __all__.extend(" in text
    if outline.served is not None or (may_write and _WRITES_GLOBALS.search(text)):
        members = (words for owner, words in outline.owners if owner.startswith("c:") and "." not in owner)
        outline.perhaps = set(_strings(tree)).union(*members) - {EXISTS}
    if "Disabling PyTorch" in text and (found := _OLDEST_TORCH.search(text)):
        outline.oldest_torch = found[1]
    return outline


def mentions(content: bytes, word: str) -> bool:
    """Tells whether the code, not its comments or strings, uses that identifier or dotted name."""
    text = decoded(content)
    if word.rpartition(".")[2] not in text:
        return False
    tree = parsed(text)
    if tree is None:
        return re.search(rf"\b{re.escape(word)}\b", text) is not None
    return any(f".{word}." in f".{used}." for node in ast.walk(tree) for used in _used_by(node))


def decoded(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def parsed(text: str) -> ast.Module | None:
    with _PARSING, warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def _used_by(node: ast.AST) -> list[str]:
    match node:
        case ast.ImportFrom(module, names):
            return [f"{module}.{alias.name}" for alias in names]
        case ast.alias(name) | ast.keyword(str(name)) | ast.arg(name) | ast.FunctionDef(name) | ast.ClassDef(name):
            return [name]
        case ast.Name() | ast.Attribute():
            return [_dotted(node) or getattr(node, "attr", "")]
    return []


def _without_bodies(text: str) -> str:
    """Cuts each function's body down to its attributes and keywords, since parsing takes most of the time."""
    return _FUNCTION.sub(_shortened, _LONG_STRING.sub('""', f"\n{text}\n"))


def _shortened(found: re.Match[str]) -> str:
    indent, name, signature, body = found.groups()
    attributes = "".join(f"self.{one or other}=" for one, other in _SET_ON_SELF.findall(body))
    return f"\n{indent}{name}{signature} {attributes}{_TAKEN_KEYWORD.findall(body)}"


class _Reader:
    def __init__(self, taken_by_decorators: set[str]) -> None:
        self._outline = Outline()
        self._taken_by_decorators = frozenset(taken_by_decorators)
        self._origins: dict[str, str] = {}
        """The dotted name for which each imported name stands."""
        self._values: dict[str, list[ast.expr]] = {}
        """The expressions that went into each variable."""
        self._hooks: list[ast.AST] = []
        """What answers for the names that a lazy module does not bind."""

    def read(self, tree: ast.Module) -> Outline:
        for statement in tree.body:
            self._statement(statement)
            self._note_imports(statement)
        if self._hooks:
            self._outline.served = {name for hook in self._hooks for name in self._served_by(hook)}
        return self._outline

    def _statement(self, node: ast.AST) -> None:
        outline = self._outline
        match node:
            case ast.Import() | ast.ImportFrom():
                self._import(node, outline.names, outline.stars)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._function(node)
            case ast.ClassDef():
                outline.names.add(node.name)
                self._class(node)
            case ast.Assign(targets, value):
                for target in targets:
                    self._assign(target, value)
            case ast.AnnAssign(target, _, value):
                self._assign(target, value or ast.List([]))
            case ast.AugAssign(ast.Name(name), _, value):
                self._add_to(name, value)
            case ast.Expr(ast.Call(ast.Attribute(owner, "append" | "extend" | "update"), [value])):
                self._add_to(_dotted(owner.value if isinstance(owner, ast.Subscript) else owner), value)
            case ast.Delete(targets):
                outline.names -= set(map(_dotted, targets))
            case ast.If(test, body, orelse) if _is_for_type_checkers(test):
                outline.has_typed_part = True
                for inner in (inner for statement in body for inner in ast.walk(statement)):
                    if isinstance(inner, ast.Import | ast.ImportFrom):
                        self._import(inner, outline.typed_names, outline.typed_stars)
                for statement in orelse:
                    self._statement(statement)
            case ast.stmt() | ast.ExceptHandler() | ast.match_case():
                for child in ast.iter_child_nodes(node):
                    self._statement(child)

    def _import(self, node: ast.Import | ast.ImportFrom, names: set[str], stars: list[str]) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                name = alias.asname or alias.name.partition(".")[0]
                self._origins[name] = alias.name if alias.asname else name
            elif alias.name == "*":
                stars.append(_source(node))
                continue
            else:
                name = alias.asname or alias.name
                self._origins[name] = f"{_source(node)}{'.' if node.module else ''}{alias.name}"
            names.add(name)
            if name == "__all__":
                self._add_to(name, ast.Name(name))
            elif name == "__getattr__":
                self._hooks.append(alias)

    def _assign(self, target: ast.expr, value: ast.expr) -> None:
        match target:
            case ast.Name(name):
                self._outline.names.add(name)
                earlier = self._inputs(value)
                self._values[name] = []
                self._add_to(name, value, earlier)
                if name == "__getattr__":
                    self._hooks.append(value)
            case ast.Tuple(elements) | ast.List(elements):
                for element in elements:
                    self._assign(element, value)
            case ast.Subscript(table, key) if _dotted(table) == "sys.modules" and _dotted(key) == "__name__":
                self._hooks.append(value)
            case ast.Subscript(table, key):
                self._add_to(_dotted(table), ast.List([key, value]))

    def _add_to(self, variable: str, value: ast.expr, inputs: list[ast.expr] | None = None) -> None:
        self._values.setdefault(variable, []).extend(self._inputs(value) if inputs is None else inputs)
        if variable == "__all__":
            self._outline.exported = {*(self._outline.exported or ()), *_strings(value)}
            elements = value.elts if isinstance(value, ast.List | ast.Tuple) else [value]
            self._outline.exports_more |= not all(isinstance(element, ast.Constant) for element in elements)

    def _inputs(self, value: ast.expr) -> list[ast.expr]:
        """Returns the expression and what its variables hold at this point."""
        used = {node.id for node in ast.walk(value) if isinstance(node, ast.Name)}
        return [value, *{id(each): each for name in used for each in self._values.get(name, ())}.values()]

    def _served_by(self, hook: ast.AST) -> Iterator[str]:
        """Yields the names in a hook and its tables, except where it only raises or warns."""
        if isinstance(hook, ast.expr):
            yield from (name for value in self._inputs(hook) for name in _strings(value))
        elif isinstance(hook, ast.If) and not any(isinstance(n, ast.Return) for s in hook.body for n in ast.walk(s)):
            yield from (name for statement in hook.orelse for name in self._served_by(statement))
        elif not isinstance(hook, ast.Raise):
            yield from (name for child in ast.iter_child_nodes(hook) for name in self._served_by(child))

    def _function(self, node: Function) -> None:
        self._outline.names.add(node.name)
        self._outline.owners.append((f"f:{node.name}", _parameters(node, is_method=False)))
        if self._taken_by_decorators:
            self._outline.owners.append((f"d:{node.name}", self._taken_by_decorators))
        if node.name == "__getattr__":
            self._hooks.append(node)
            self._outline.forwards = any(_dotted(inner) == "getattr" for inner in ast.walk(node))

    def _class(self, node: ast.ClassDef) -> None:
        members, fields, methods = {EXISTS}, {EXISTS, INHERITS_FIELDS}, dict[str, frozenset[str]]()
        for statement in _flattened(node.body):
            match statement:
                case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                    members |= {name, *_set_on_self(statement)}
                    if not any(_dotted(each).endswith(("property", ".setter")) for each in statement.decorator_list):
                        methods[name] = methods.get(name, frozenset()) | _parameters(statement, is_method=True)
                case ast.ClassDef(name):
                    members.add(name)
                    self._class(statement)
                case ast.AnnAssign(ast.Name(name), _, value):
                    members.add(name)
                    fields |= {name} if _has_default(value) else {name, REQUIRED + name}
                case ast.Assign(targets):
                    members |= {
                        each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name)
                    }
                case ast.Import(names) | ast.ImportFrom(_, names):
                    members |= {alias.asname or alias.name for alias in names}
        bases = [self._origin(base.value if isinstance(base, ast.Subscript) else base) for base in node.bases]
        if new := methods.pop("__new__", None):
            methods.setdefault("__init__", new)
        is_dataclass = any(
            re.search("dataclass|^attrs?\\.", self._origin(_callee(each))) for each in node.decorator_list
        )
        if is_dataclass or any(base.rpartition(".")[2] in _FIELD_BASES for base in bases):
            methods.setdefault("__init__", frozenset(fields))
        self._outline.bases.setdefault(node.name, []).extend(base for base in bases if base not in ("", "object"))
        self._outline.owners.append((f"c:{node.name}", frozenset(members)))
        self._outline.owners += [(f"c:{node.name}.{name}", words) for name, words in methods.items()]

    def _origin(self, node: ast.expr) -> str:
        first, dot, rest = _dotted(node).partition(".")
        return f"{self._origins.get(first, first)}{dot}{rest}"

    def _note_imports(self, node: ast.stmt) -> None:
        imports = self._outline.imports
        evaluated: list[ast.expr] = []
        match node:
            case ast.If(ast.Call(ast.Name("is_torch_available"), [], []), body):  # every user of ours has torch
                for statement in body:
                    self._note_imports(statement)
            case ast.Import(names):
                imports += [(alias.name, "") for alias in names]
            case ast.ImportFrom(_, names):
                imports += [(_source(node), alias.name.strip("*")) for alias in names]
            case ast.Assign(_, value) | ast.Expr(value) | ast.AnnAssign(_, _, ast.expr() as value):
                evaluated = [value]
            case ast.ClassDef():
                evaluated = [*node.bases, *node.decorator_list]
            case ast.FunctionDef():
                evaluated = [*node.decorator_list, *node.args.defaults]
                if "annotations" not in self._origins:  # from __future__
                    evaluated += filter(None, [node.returns, *(argument.annotation for argument in node.args.args)])
        for inner in _always_evaluated(evaluated):
            match inner:
                case ast.Call(ast.Name("__import__"), [ast.Constant(str(module))]):
                    imports.append((module, ""))
                case ast.Attribute(ast.Name(name), attribute) if name in self._origins and name not in self._values:
                    imports.append((self._origins[name], attribute))


def _parameters(node: Function, is_method: bool) -> frozenset[str]:
    arguments = node.args
    decorators = {_dotted(_callee(each)).rpartition(".")[2]: each for each in node.decorator_list}
    positional = [*arguments.posonlyargs, *arguments.args]
    first = 1 if is_method and "staticmethod" not in decorators else 0
    required = positional[first : len(positional) - len(arguments.defaults)]
    required += [each for each, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if not default]
    words = {EXISTS, *(each.arg for each in [*positional[first:], *arguments.kwonlyargs])}
    words |= {REQUIRED + each.arg for each in required}
    words |= {DECORATOR + name for name in decorators if name and name not in _PLAIN_DECORATORS}
    for each in node.decorator_list:
        if isinstance(each, ast.Call) and re.search("deprecat|renam", _dotted(each.func)):  # the old name still works
            words.update(name for argument in each.args for name in _strings(argument))
    if arguments.kwarg:
        words.add(ANY_KEYWORD)
        if isinstance(kept := getattr(node.body[0], "value", None), ast.List):
            words.update(_strings(kept))
    return frozenset(words)


def _set_on_self(node: Function) -> Iterator[str]:
    for statement in _flattened(node.body):
        for target in statement.targets if isinstance(statement, ast.Assign) else ():
            for each in target.elts if isinstance(target, ast.Tuple) else [target]:
                if isinstance(each, ast.Attribute) and _dotted(each.value) == "self":
                    yield each.attr


def _has_default(value: ast.expr | None) -> bool:
    if isinstance(value, ast.Call) and _dotted(value.func).endswith("field"):
        return any(keyword.arg in ("default", "default_factory", "factory", "init") for keyword in value.keywords)
    return value is not None


def _flattened(statements: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in statements:
        if isinstance(statement, ast.If | ast.Try):
            yield from _flattened([*statement.body, *statement.orelse])
        else:
            yield statement


def _always_evaluated(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        if not isinstance(node, ast.Constant | ast.Name | ast.IfExp | ast.BoolOp | ast.Lambda | ast.GeneratorExp):
            yield node
            if not hasattr(node, "generators"):
                yield from _always_evaluated(ast.iter_child_nodes(node))


def _is_for_type_checkers(test: ast.expr) -> bool:
    first = test.values[0] if isinstance(test, ast.BoolOp) else test
    return _dotted(first).endswith("TYPE_CHECKING")


def _strings(node: ast.AST) -> Iterator[str]:
    for inner in ast.walk(node):
        if isinstance(inner, ast.Constant) and isinstance(inner.value, str) and inner.value.isidentifier():
            yield inner.value


def _source(node: ast.ImportFrom) -> str:
    return "." * node.level + (node.module or "")


def _callee(node: ast.expr) -> ast.expr:
    return node.func if isinstance(node, ast.Call) else node


def _dotted(node: ast.AST) -> str:
    """Returns a name with its attributes as dotted text, and an empty text for any other node."""
    if isinstance(node, ast.Attribute):
        owner = _dotted(node.value)
        return f"{owner}.{node.attr}" if owner else ""
    return node.id if isinstance(node, ast.Name) else ""
