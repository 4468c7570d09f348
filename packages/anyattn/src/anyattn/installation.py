"""`install()`: route a program's calls to xformers' attention through anyattn, and take that back."""

from __future__ import annotations

import contextlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Sequence

from . import stand_ins
from .xformers_import import forget_module, undone_on_failure

_ROOT, _OPS, _FMHA = "xformers", "xformers.ops", "xformers.ops.fmha"


def install() -> Installation:
    """Make `xformers.ops` attention work, whether xformers is healthy, absent, broken or without the operator.

    Nothing is imported until the program imports it. Names that were already copied by `from xformers.ops import ...`
    are out of reach, so call this first. Calling it twice does nothing more. The result is a context manager.
    """
    installation = _current()
    if installation is None:
        installation = Installation()
        installation._start()
    return installation


def uninstall() -> None:
    """Undo `install()`, if it is in force."""
    installation = _current()
    if installation is not None:
        installation.uninstall()


def _current() -> Installation | None:
    return next((finder for finder in sys.meta_path if isinstance(finder, Installation)), None)


class Installation(MetaPathFinder):
    """The import hook, and the record of everything it has changed."""

    def __init__(self) -> None:
        self._undo = contextlib.ExitStack()

    def __enter__(self) -> Installation:
        return self

    def __exit__(self, *exception: object) -> None:
        self.uninstall()

    def uninstall(self) -> None:
        self._undo.close()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in (_ROOT, _OPS):
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        real = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if real is None or real.loader is None:  # no loader: a bare folder that happens to have the name
            return ModuleSpec(name, _GuardedLoader(self, None), is_package=True)
        real.loader = _GuardedLoader(self, real.loader)
        return real

    def _start(self) -> None:
        sys.meta_path.insert(0, self)
        self._undo.callback(sys.meta_path.remove, self)
        modules: dict[str, Any] = sys.modules
        for name in (_ROOT, _OPS):
            if name in modules and modules[name] is None:  # a way of blocking an import
                del modules[name]
                self._undo.callback(modules.__setitem__, name, None)
        if _OPS in sys.modules:
            self._adopt(sys.modules[_OPS])

    def _adopt(self, ops: ModuleType) -> None:
        """Patch a real `xformers.ops` that imported."""
        if "memory_efficient_attention" in vars(ops):
            for module in filter(None, (ops, sys.modules.get(_FMHA))):
                for name, function in stand_ins.FUNCTIONS.items():
                    self._set(vars(module), name, function)
            return
        for name, item in stand_ins.OPS_NAMES.items():
            if name not in vars(ops):
                self._set(vars(ops), name, item)
        self._add_attention_modules("this release has no attention operator")

    def _stand_in(self, module: ModuleType, reason: str) -> None:
        """Turn a module that is absent, or stopped half-way through its import, into a stand-in."""
        name = module.__name__
        for attribute in [attribute for attribute in vars(module) if not attribute.startswith("__")]:
            delattr(module, attribute)
        vars(module).pop("__all__", None)
        self._undo.callback(forget_module, name)
        if name == _ROOT:
            stand_ins.fill(module, {"__version__": stand_ins.VERSION}, reason)
            __import__(_OPS)  # programs often reach xformers.ops after importing only xformers
        else:
            reason = vars(sys.modules[_ROOT]).get("_anyattn_reason", reason)
            stand_ins.fill(module, stand_ins.OPS_NAMES, reason)
            self._add_attention_modules(reason)

    def _add_attention_modules(self, reason: str) -> None:
        for module in stand_ins.attention_modules(reason):
            parent, _, child = module.__name__.rpartition(".")
            self._set(sys.modules, module.__name__, module)
            self._set(vars(sys.modules[parent]), child, module)

    def _set(self, namespace: dict[str, Any], name: str, item: object) -> None:
        if name in namespace:
            self._undo.callback(namespace.__setitem__, name, namespace[name])
        else:
            self._undo.callback(namespace.pop, name, None)
        namespace[name] = item


class _GuardedLoader(Loader):
    """Runs the real import, if there is one, and tells the installation how it went."""

    def __init__(self, installation: Installation, real: Loader | None) -> None:
        self._installation = installation
        self._real = real

    def exec_module(self, module: ModuleType) -> None:
        if self._real is None:
            self._installation._stand_in(module, "it is not installed")
            return
        module.__loader__ = self._real
        if module.__spec__ is not None:
            module.__spec__.loader = self._real
        try:
            with undone_on_failure():
                self._real.exec_module(module)
        except MemoryError:
            raise
        except Exception as error:
            self._installation._stand_in(module, f"it does not import: {type(error).__name__}: {error}")
        else:
            if module.__name__ == _OPS:
                self._installation._adopt(module)
