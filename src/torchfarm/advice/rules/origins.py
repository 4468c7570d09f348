"""Finds the distribution behind a module or a frame.

A traceback gives only the name that a package is imported by, and on an index that name may be a stranger's.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import dropwhile

from packaging.utils import canonicalize_name

from torchfarm.advice.paste.log import Frame, frames_in
from torchfarm.advice.rules.lookup import ErrorContext
from torchfarm.facts.libraries.features import Module, Name
from torchfarm.facts.modules import distribution_of
from torchfarm.facts.packages import extensions
from torchfarm.facts.stack import TORCH, TRITON

# These ask on another's behalf.
_IMPORTERS = ("__getattr__", "import_module", "_import_module", "_get_module", "_patched_import", "requires_backends")


@dataclass(frozen=True)
class Asker:
    """The code that asked for what is missing."""

    title: str = "the calling code"
    frame: Frame | None = None
    package: str | None = None
    """The asker's distribution. It and `frame` are None unless an installer put the code there."""
    is_unpickling: bool = False


def known_distribution(module: str, context: ErrorContext) -> str | None:
    """Names the distribution that the machine or the shipped tables give for a module. It asks no index."""
    machine = context.machine
    top = module.partition(".")[0]
    if installed := machine.modules.get(top):
        return installed
    shipped = context.sources.catalog.packages_importing_as(top)
    usual = distribution_of(module)
    return next(filter(machine.has, shipped), None) or usual or next(iter(shipped), None)


def name_for(module: str, context: ErrorContext) -> str:
    """Names a module's distribution for use in a sentence.

    It is the import's own name where nothing better is known.
    """
    return known_distribution(module, context) or canonicalize_name(module.partition(".")[0])


def distribution_with(module: str, files: Sequence[str], context: ErrorContext) -> str | None:
    """Names a module's distribution for use in a command. One from the index must hold the traceback's files."""
    name = name_for(module, context)
    known = extensions().get(name)
    if (known and not known.on_index) or name in context.machine.not_from_an_index:
        return None
    catalog = context.sources.catalog
    if catalog.is_shipped(name):
        return name
    if files:
        return name if catalog.has_files(name, files) else None
    return known_distribution(module, context)


def by_what_is_imported(module: str, name: str | None, context: ErrorContext) -> str | None:
    """Returns the index's package of the module's name, if it has the submodule or name that the import asks for."""
    package = name_for(module, context)
    if (not name and "." not in module) or package in extensions():
        return None
    feature = Name(module, name) if name else Module(module)
    return package if context.sources.catalog.presence(package, feature).has else None


def module_of(frame: Frame) -> str:
    return (frame.installed_path or "").removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def packages_in(frames: Sequence[Frame], context: ErrorContext) -> list[str]:
    """Names the distributions that the frames are in, innermost first."""
    return list(dict.fromkeys(name_for(module_of(frame), context) for frame in reversed(frames) if frame.package))


def asker_of(word: str, context: ErrorContext, apart_from: str | None = None) -> Asker:
    """Finds the code that asked for a word, by its first mention, since a library may raise the error again."""
    before_its_first_mention, _, _ = context.entry.traceback.partition(f" '{word}'")
    for frame in _outwards(frames_in(before_its_first_mention)):
        if frame.function in _IMPORTERS:
            continue
        if frame.package == TORCH and frame.file == "serialization.py" and frame.function != "<module>":
            return Asker(is_unpickling=True)
        if not frame.package:
            return Asker(frame.plug_in or frame.file)
        if (name := name_for(module_of(frame), context)) != apart_from:
            is_sure = context.machine.has(name) or context.sources.catalog.is_shipped(name)
            return Asker(name if is_sure else frame.package, frame, name)
    return Asker()


def _outwards(frames: Sequence[Frame]) -> Iterable[Frame]:
    """Orders frames from the innermost. Where triton reads a kernel's source, it asks for the kernel's caller."""
    if frames and frames[-1].package == TRITON and frames[-1].function.startswith("visit_"):
        return dropwhile(lambda frame: frame.package == TRITON or frame.is_pythons_own, reversed(frames))
    return reversed(frames)
