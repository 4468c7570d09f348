"""flash_attn, whether it is absent, fails to load, or loads but cannot run a call."""

from __future__ import annotations

import functools
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from ..options import Options
from .package import ServedPackage
from .versions import FLASH_ATTN

_ROOT, _INTERFACE = "flash_attn", "flash_attn.flash_attn_interface"

# diffusers and many video models give up on the package unless these import. They call them only to split a sequence
# across GPUs.
_IMPORTED_BUT_REFUSED = (
    "_flash_attn_forward",
    "_flash_attn_backward",
    "_wrapped_flash_attn_forward",
    "_wrapped_flash_attn_backward",
)


class FlashAttn(ServedPackage):
    """Serves flash_attn module by module, so one whose extension fails keeps its version and its Python modules."""

    NAME = _ROOT
    VERSION = FLASH_ATTN
    HOW_TO_DECLINE = "It is supplied because of --flash-attn or install(flash_attn=True)."

    def is_wanted(self, options: Options) -> bool:
        return options.flash_attn

    def serves(self, name: str) -> bool:
        return name == _ROOT or (name.startswith(f"{_ROOT}.") and name in _modules())

    def start(self, options: Options) -> None:
        if sys.modules.get(_ROOT) is not None:
            for module in filter(None, map(sys.modules.get, _modules())):
                self._adopt(module)

    def supplies_child(self, name: str) -> bool:
        return hasattr(sys.modules.get(_ROOT), "_anyattn_reason")

    def supply(self, name: str, bare_folder: ModuleSpec | None) -> ModuleSpec:
        spec = super().supply(name, bare_folder)
        if bare_folder is not None:  # FlashAttention 4 installs only `flash_attn/cute`
            spec.submodule_search_locations = list(bare_folder.submodule_search_locations or ())
        return spec

    def _adopt(self, module: ModuleType) -> None:
        from .flash_fallback import with_fallback, without_fallback

        for name, ours in _modules()[module.__name__].items():
            real = without_fallback(vars(module).get(name))  # the package copies names from a module that is patched
            either = with_fallback(real, ours)
            if either is not real:
                vars(module)[name] = real
                self._changes.set_item(vars(module), name, either)

    def _fill(self, module: ModuleType, reason: str) -> None:
        vars(module).update(_modules()[module.__name__])
        vars(module).setdefault("__path__", [])  # so that `from ... import` of a missing name says why
        if module.__name__ == _ROOT:
            __import__(_INTERFACE)  # as the real one does
        elif module.__name__ == _INTERFACE:
            vars(module).update({name: functools.partial(_refuse, name) for name in _IMPORTED_BUT_REFUSED})


def _refuse(name: str, /, *arguments: object, **options: object) -> None:
    raise NotImplementedError(f"anyattn stands in for flash_attn here, and does not support {name}")


def _modules() -> dict[str, dict[str, object]]:
    from ..flash import MODULES

    return MODULES
