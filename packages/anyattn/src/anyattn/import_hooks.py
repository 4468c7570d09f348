"""Taking part in another module's import."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable, Sequence

RunImport = Callable[[], None]


def real_spec(name: str, path: Sequence[str] | None = None, *, after: object) -> ModuleSpec | None:
    """Find a module with the finders that come after `after`. Those before it found nothing, or are asking."""
    finders: list[Any] = sys.meta_path
    for finder in finders[finders.index(after) + 1 :] if after in finders else finders:
        if hasattr(finder, "find_spec"):
            spec = finder.find_spec(name, path)
            if spec is not None:
                return spec
    return None


def watched(spec: ModuleSpec, watcher: Callable[[ModuleType, RunImport], None]) -> ModuleSpec:
    """Have `watcher` called in place of the module's code, with the module and a function that runs that code."""
    loader: Any = _WatchingLoader(spec.loader, watcher)
    spec.loader = loader
    return spec


class _WatchingLoader:
    def __init__(self, real: Any, watcher: Callable[[ModuleType, RunImport], None]) -> None:
        self._real = real
        self._watcher = watcher

    def __getattr__(self, name: str) -> Any:
        """Pass on to the real loader whatever else `pkgutil.get_data` and `importlib.resources` ask for."""
        return getattr(object.__getattribute__(self, "_real"), name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._real
        if module.__spec__ is not None:
            module.__spec__.loader = self._real
        self._watcher(module, lambda: self._real.exec_module(module))
