"""`install()`: put anyattn in the way of a program's imports, and take that back. Nothing here imports torch."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable, Iterator, Sequence

from .changes import Changes
from .import_hooks import RunImport, real_spec, watched
from .options import Options
from .serving import transformers_gate
from .serving.flash_attn import FlashAttn
from .serving.metadata import stand_in_distributions
from .serving.package import ServedPackage
from .serving.xformers import Xformers
from .startup.inheritance import pass_to_children

_TORCH_LIBRARIES = ("torchvision", "torchaudio")


def install(*, stand_in: bool = True, fix_torch: bool = False, flash_attn: bool = False) -> Installation:
    """Make calls to xformers and flash_attn work, in this process and the Python processes that it starts.

    `stand_in` supplies xformers where it is absent, and `flash_attn` does so for that package. `fix_torch` mends calls
    to torch that fail on a dtype or on an old signature, and supplies small names that newer releases dropped.

    Nothing is imported until the program imports it. Names that were already copied by `from xformers.ops import ...`
    are out of reach, so call this first. A second call returns the same installation, and adds to it any option that
    differs from its default. The result is a context manager.
    """
    installation = install_here(Options(stand_in, fix_torch, flash_attn))
    pass_to_children(installation.options, installation._changes)
    return installation


def install_here(options: Options) -> Installation:
    """`install()` for this process alone."""
    installation = _current()
    if installation is not None:
        installation._add(options)
        return installation
    installation = Installation(options)
    try:
        installation._start()
    except BaseException:
        installation.uninstall()
        raise
    return installation


def uninstall() -> None:
    """Undo `install()`, if it is in force."""
    installation = _current()
    if installation is not None:
        installation.uninstall()


def _current() -> Installation | None:
    return next((finder for finder in sys.meta_path if isinstance(finder, Installation)), None)


class Installation:
    """The import hook, and the record of everything it has changed."""

    def __init__(self, options: Options | None = None) -> None:
        self.options = options or Options()
        self._changes = Changes()
        self._torch_is_fixed = False
        self._imports_under_way: list[ModuleType] = []
        self._xformers = Xformers(self._changes)
        self._flash_attn = FlashAttn(self._changes)
        self._packages = (self._xformers, self._flash_attn)

    def __enter__(self) -> Installation:
        return self

    def __exit__(self, *exception: object) -> None:
        self.uninstall()

    def uninstall(self) -> None:
        self._changes.close()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if self.options.fix_torch and not self._torch_is_fixed and (name == "torch" or name.startswith("anyattn.")):
            real = real_spec(name, path, after=self)
            return watched(real, self._import_then_fix_torch) if real and real.loader else None
        if self.options.fix_torch and name in _TORCH_LIBRARIES:
            return self._after_import(name, path, lambda _: self._supply_dropped_names(name))
        if name == "torch._dynamo":  # the program's own `import anyattn` finds it imported, and binds nothing
            return self._after_import(name, path, lambda _: sys.modules["anyattn"]._bind_names())
        if name in transformers_gate.PATCHES and self.options.flash_attn:
            return self._after_import(name, path, lambda found: transformers_gate.PATCHES[name](found, self._changes))
        for package in self._packages:
            if package.serves(name):
                return self._served_spec(package, name, path)
        return None

    def _served_spec(self, package: ServedPackage, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        real = real_spec(name, path, after=self)
        if real is None or real.loader is None:  # no loader: a bare folder that happens to have the name
            is_supplied = self._supplies(package) if name == package.NAME else package.supplies_child(name)
            return package.supply(name, real) if is_supplied else None
        if package is self._xformers and self._supplies(self._flash_attn):
            real = watched(real, _import_without_flash_attn)
        return package.watch(real)

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        """Answer `importlib.metadata`, which in Python 3.8 calls `next` on the result."""
        supplied = [package for package in self._packages if self._supplies(package)]
        return iter(stand_in_distributions(supplied, context))

    def invalidate_caches(self) -> None:
        """Do nothing, since this finder has no caches."""

    def _supplies(self, package: ServedPackage) -> bool:
        """Whether the package is absent and a stand-in takes its place."""
        if not package.is_wanted(self.options):
            return False
        if "torch" not in sys.modules and real_spec("torch", after=self) is None:
            return False  # a child process in another environment
        real = real_spec(package.NAME, after=self)
        return real is None or real.loader is None

    def _start(self) -> None:
        sys.meta_path.insert(0, self)
        self._changes.callback(self._leave_meta_path)
        for package in self._packages:
            package.start(self.options)
        self._add(self.options)

    def _leave_meta_path(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def _add(self, options: Options) -> None:
        self.options = self.options.merged(options)
        self._fix_torch_if_ready()

    def _after_import(
        self, name: str, path: Sequence[str] | None, patch: Callable[[ModuleType], None]
    ) -> ModuleSpec | None:
        def import_and_patch(module: ModuleType, run_import: RunImport) -> None:
            run_import()
            if self in sys.meta_path:
                patch(module)

        real = real_spec(name, path, after=self)
        return watched(real, import_and_patch) if real and real.loader else None

    def _import_then_fix_torch(self, module: ModuleType, run_import: RunImport) -> None:
        """Import a module, and fix torch once no import is under way: the fixes need anyattn's modules whole."""
        self._imports_under_way.append(module)
        try:
            run_import()
        finally:
            self._imports_under_way.remove(module)
        if self in sys.meta_path:
            self._fix_torch_if_ready()

    def _fix_torch_if_ready(self) -> None:
        is_ready = sys.modules.get("torch") is not None and not self._imports_under_way
        if self.options.fix_torch and is_ready and not self._torch_is_fixed:
            self._torch_is_fixed = True
            from .torch_fixes import apply

            apply(self._changes)
            for package in filter(sys.modules.get, ("torch", *_TORCH_LIBRARIES)):
                if package == "torch" or not _is_being_imported(package):
                    self._supply_dropped_names(package)

    def _supply_dropped_names(self, package: str) -> None:
        from .dropped_names import supply

        supply(package, self._changes)


def _is_being_imported(name: str) -> bool:
    return getattr(getattr(sys.modules[name], "__spec__", None), "_initializing", False)


def _import_without_flash_attn(module: ModuleType, run_import: RunImport) -> None:
    """Import xformers with flash_attn hidden, or it would reach for an extension that the stand-in lacks."""
    with Changes() as hiding:
        hiding.set_item(sys.modules, FlashAttn.NAME, None)
        run_import()
