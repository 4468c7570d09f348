"""What serving xformers and serving flash_attn have in common."""

from __future__ import annotations

import abc
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable

from ..changes import Changes
from ..import_hooks import RunImport, watched
from ..options import Options
from .notice import announce

ABSENT = "it is not installed"


class ServedPackage(abc.ABC):
    """A package whose modules anyattn patches, or replaces with stand-ins if they are absent or fail to import."""

    NAME: str
    VERSION: str
    """The release that a stand-in claims to be."""
    HOW_TO_DECLINE: str

    def __init__(self, changes: Changes) -> None:
        self._changes = changes

    @abc.abstractmethod
    def is_wanted(self, options: Options) -> bool:
        """Whether to supply the package where it is absent."""

    @abc.abstractmethod
    def serves(self, name: str) -> bool:
        """Whether this module's import is ours to watch or supply."""

    @abc.abstractmethod
    def start(self, options: Options) -> None:
        """Deal with what the program has imported already."""

    @abc.abstractmethod
    def _adopt(self, module: ModuleType) -> None:
        """Patch a real module that imported."""

    @abc.abstractmethod
    def _fill(self, module: ModuleType, reason: str) -> None:
        """Give an empty module the names of the real one."""

    def supplies_child(self, name: str) -> bool:
        """Whether to supply a module that the package, which is imported by now, does not have."""
        return True

    def watch(self, real: ModuleSpec) -> ModuleSpec:
        return watched(real, self._import_or_stand_in)

    def supply(self, name: str, bare_folder: ModuleSpec | None) -> ModuleSpec:
        loader: Any = _AbsentModuleLoader(lambda module: self._stand_in(module, ABSENT))
        spec = ModuleSpec(name, loader, origin=__file__, loader_state=ABSENT, is_package=True)
        spec.has_location = True  # programs read `__file__`
        return spec

    def _import_or_stand_in(self, module: ModuleType, run_import: RunImport) -> None:
        from ..xformers_import import undone_on_failure

        try:
            with undone_on_failure(self.NAME):
                run_import()
        except MemoryError:
            raise
        except Exception as error:
            self._stand_in(module, f"it does not import: {type(error).__name__}: {error}")
        else:
            self._adopt(module)

    def _stand_in(self, module: ModuleType, reason: str) -> None:
        """Turn a module that is absent, or stopped half-way through its import, into a stand-in."""
        from ..xformers_import import forget_module

        for attribute in [attribute for attribute in vars(module) if not attribute.startswith("__")]:
            delattr(module, attribute)
        vars(module).pop("__all__", None)
        self._changes.callback(forget_module, module.__name__)
        reason = vars(sys.modules.get(self.NAME, module)).get("_anyattn_reason", reason)
        vars(module)["_anyattn_reason"] = reason
        self._fill(module, reason)
        self._explain_missing_names(module, reason)
        announce(self.NAME, reason, self._way_out(reason), self._changes)

    def _explain_missing_names(self, module: ModuleType, reason: str) -> None:
        def missing(name: str) -> Any:
            full_name = f"{module.__name__}.{name}"
            message = f"{full_name} is not in anyattn, which stands in for {self.NAME} here: {reason}."
            message += self._way_out(reason)
            # `from module import name` would replace an AttributeError's words with its own.
            if sys._getframe(1).f_code.co_name == "_handle_fromlist" and not _is_importable(full_name):
                raise ModuleNotFoundError(message, name=full_name)
            raise AttributeError(message)

        vars(module)["__getattr__"] = missing

    def _way_out(self, reason: str) -> str:
        return f" {self.HOW_TO_DECLINE}" if reason == ABSENT else ""


def _is_importable(name: str) -> bool:
    import importlib.util

    return name in sys.modules or importlib.util.find_spec(name) is not None


class _AbsentModuleLoader:
    def __init__(self, fill: Callable[[ModuleType], None]) -> None:
        self.exec_module = fill

    def create_module(self, spec: ModuleSpec) -> None:
        """Return None, so that Python makes its usual kind of module."""
