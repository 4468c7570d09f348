"""Importing xformers so that a failure leaves no trace."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import linecache
import sys
from typing import Any, Iterator

from .serving.package import ABSENT

_NEEDED = ("_memory_efficient_attention", "_dispatch_fw", "_dispatch_bw", "Inputs")


@contextlib.contextmanager
def undone_on_failure(package: str = "xformers") -> Iterator[None]:
    """Undo a failed import, which may leave linecache patched and half of the package's modules behind."""
    getlines = linecache.getlines
    loaded = set(sys.modules)
    try:
        yield
    except BaseException:
        linecache.getlines = getlines
        for name in sorted(set(sys.modules) - loaded, reverse=True):
            if name.partition(".")[0] == package:
                forget_module(name)
        raise


def forget_module(name: str) -> None:
    module = sys.modules.pop(name, None)
    parent, _, child = name.rpartition(".")
    namespace = getattr(sys.modules.get(parent), "__dict__", {})
    if child in namespace and namespace[child] is module:
        del namespace[child]


@functools.lru_cache(maxsize=None)
def attention_module() -> tuple[Any, str | None]:
    """`xformers.ops.fmha` if it has kernels to offer, else None and the reason. It is tried once."""
    try:
        if _would_be_a_stand_in():
            return None, ABSENT
        with undone_on_failure():
            fmha = importlib.import_module("xformers.ops.fmha")
    except MemoryError:
        raise
    except Exception as error:
        return None, f"it does not import: {type(error).__name__}: {error}"
    if not all(hasattr(fmha, name) for name in _NEEDED):
        return None, vars(fmha).get("_anyattn_reason", "this release has no attention operator")
    return fmha, None


def _would_be_a_stand_in() -> bool:
    """Whether xformers would be a stand-in, whose import would announce it to a program that never asked for it."""
    if "xformers" in sys.modules:
        return False
    spec = importlib.util.find_spec("xformers")
    return spec is not None and spec.loader_state == ABSENT
