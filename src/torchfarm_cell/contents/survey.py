"""Imports every module of a package in a process of its own, and starts again without one that ends or hangs it."""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Collection

from torchfarm_cell.contents import torch_build
from torchfarm_cell.contents.keys import keys_of
from torchfarm_cell.contents.modules import is_safe_to_import, modules_below
from torchfarm_cell.runner.events import Event
from torchfarm_cell.runner.system.linux import isolate
from torchfarm_cell.runner.system.records import Channel, Limits

_SECONDS_FOR_A_STEP = 600
_MOST_ATTEMPTS = 8


@dataclass
class _Step(Event):
    module: str | None
    """The module that is being imported."""


@dataclass
class _Answer(Event):
    listing: dict[str, Any]


def survey(package: str) -> dict[str, Any]:
    """Returns a package's `keys`, or else an `error`, which is `lasting` if another attempt here would fail too."""
    left_out: set[str] = set()
    for _ in range(_MOST_ATTEMPTS):
        received: list[Event] = [_Step(None)]
        ending = isolate(
            functools.partial(_list_contents, package, left_out), received.append, Limits(_SECONDS_FOR_A_STEP)
        )
        last = received[-1]
        if isinstance(last, _Answer):
            return last.listing
        if not isinstance(last, _Step) or not last.module:
            break
        left_out.add(last.module)
    last_words = ending.output.strip().rpartition("\n")[2]
    return {"error": f"{ending.message}: {last_words}", "lasting": False}


def _list_contents(package: str, left_out: Collection[str], channel: Channel) -> None:
    sys.argv[1:] = []
    gc.disable()  # nearly all that imports make stays alive
    warnings.simplefilter("ignore")
    try:
        top = importlib.import_module(package)
    except Exception as error:
        is_lasting = not isinstance(error, MemoryError)
        channel.send(_Answer({"error": f"{type(error).__name__}: {error}", "lasting": is_lasting}))
        return
    files = modules_below(package, top.__path__)
    _import_each(files, left_out, channel)
    channel.send(_Step(None))
    warnings.simplefilter("ignore")  # a module may have changed that
    answer: dict[str, Any] = {"keys": sorted(keys_of(package, files))}
    if package == "torch":
        answer["symbols"] = torch_build.symbols(Path(top.__path__[0]))
        answer["build"] = torch_build.facts(top)
    channel.send(_Answer(answer))


def _import_each(files: dict[str, Path], left_out: Collection[str], channel: Channel) -> None:
    left_out_prefixes = tuple(f"{name}." for name in left_out)
    for name, file in files.items():
        if f"{name}.".startswith(left_out_prefixes) or not is_safe_to_import(name, file):
            continue
        channel.send(_Step(name))
        with contextlib.suppress(BaseException):  # its source then tells what it can
            importlib.import_module(name)
