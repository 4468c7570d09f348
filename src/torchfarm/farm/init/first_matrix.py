"""The text of a project's first matrix.yaml."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from torchfarm.facts.findings import Incompatible
from torchfarm.facts.results.version_order import simplified
from torchfarm.facts.stack import TORCH
from torchfarm.farm.init.allowed import Allowed, allowed_by
from torchfarm.farm.init.declared import Declared, read_declared
from torchfarm.farm.init.ends import EndFinder, Ends, TorchChoice, guessed_ends
from torchfarm.farm.init.filling import filled
from torchfarm.farm.init.needs import Needs, needs_of
from torchfarm.farm.init.profiles import default_blocks, nightly_blocks, python_block
from torchfarm.farm.init.suite_folders import left_out, suite_folders
from torchfarm.farm.init.without_torch import may_use_torch, pythons_without_torch
from torchfarm.farm.matrix.reading import BUILT_IN
from torchfarm.farm.matrix.values import PYTHONS
from torchfarm.farm.resolve.resolver import Resolver
from torchfarm.support.errors import FarmError
from torchfarm.support.home import Home
from torchfarm.support.setuptools_files import imported_by_script

Say = Callable[[str], None]

_MOST_NAMED = 3
_WITH_PKG_RESOURCES = "setuptools<82"


def first_matrix(folder: Path, say: Say) -> str:
    declared = read_declared(folder)
    suites = suite_folders(folder)
    imported = imported_by_script(folder)
    fields = _without_torch(folder, declared, suites, say) or _with_torch(folder, declared, suites, say)
    if missed := suites and left_out(folder, suites):
        examples = ", ".join(missed[:_MOST_NAMED])
        say(f'warning: pytest also collects what lies outside `suites`: {examples}. Add their folders to it, or ".".')
    if TORCH in imported:
        say("setup.py imports torch, so name the package under `from_source` in each block.")
    constraints = [_WITH_PKG_RESOURCES] if "pkg_resources" in imported else []
    return filled("matrix.yaml", CONSTRAINTS=json.dumps(constraints), **fields)


def _without_torch(folder: Path, declared: Declared, suites: list[str], say: Say) -> dict[str, str] | None:
    """Fills in a matrix of Pythons alone, or gives None unless the project is seen to do without torch."""
    needs = needs_of(folder, declared, beside_torch=False)
    if may_use_torch(folder, declared, needs):
        return None
    try:
        with _resolver(folder) as resolver:
            pythons = pythons_without_torch(declared, allowed_by(declared, needs), needs, resolver)
    except (FarmError, OSError):
        say("warning: the project names no torch, but the index could not tell whether its dependencies need it.")
        return None
    if not pythons:
        return None
    say("Neither the project nor its dependencies use torch, so the matrix varies Python alone.")
    if not suites:
        say("No tests folder was found. Make `tests`, or name yours under `suites`.")
    return {
        "SUITES": json.dumps(suites or ["tests"]),
        "PACKAGES": json.dumps(needs.entries),
        "AXIS": "Python",
        "DEFAULT": _listed([python_block([pythons[0], pythons[-1]])]),
        "ABOUT_NIGHTLY": "add a package as an axis to try its releases too",
        "NIGHTLY": _listed([python_block(pythons)]),
    }


def _with_torch(folder: Path, declared: Declared, suites: list[str], say: Say) -> dict[str, str]:
    needs = needs_of(folder, declared)
    allowed = allowed_by(declared, needs)
    _say_what_is_allowed(declared, allowed, say)
    if not suites:
        say("No tests folder was found, so the matrix runs the built-in suites. Name yours under `suites`.")
    ends = _ends(folder, allowed, needs, say)
    return {
        "SUITES": json.dumps(suites or [BUILT_IN]),
        "PACKAGES": json.dumps(needs.entries),
        "AXIS": TORCH,
        "DEFAULT": _listed(default_blocks(_sure_to_install(ends, declared, say))),
        "ABOUT_NIGHTLY": "new releases in a range join by themselves",
        "NIGHTLY": _listed(nightly_blocks(ends, allowed)),
    }


@contextmanager
def _resolver(folder: Path) -> Iterator[Resolver]:
    home = Home()
    with home.scratch() as scratch:
        yield Resolver(folder.resolve(), home, scratch)


def _say_what_is_allowed(declared: Declared, allowed: Allowed, say: Say) -> None:
    python = declared.python or "of any version"
    torch = simplified(allowed.torch) or "of any version"
    say(f"The project allows Python {python} and torch {torch}.")
    if not allowed.pythons:
        say(f"warning: a cell can only have Python {PYTHONS[0]} or later.")


def _ends(folder: Path, allowed: Allowed, needs: Needs, say: Say) -> Ends:
    say("Resolving its oldest and its newest torch.")
    try:
        with _resolver(folder) as resolver:
            finder = EndFinder(allowed, needs, resolver)
            ends = finder.ends()
        if finder.refusals:
            say(f"The matrix starts at torch {ends.oldest.torch}, because {finder.refusals[-1]}.")
        return ends
    except Incompatible as error:
        say(f"warning: no cell resolves as things stand: {error}.")
    except (FarmError, OSError) as error:
        say(f"warning: the versions in matrix.yaml are unchecked, because {error}")
    return guessed_ends(allowed)


def _sure_to_install(ends: Ends, declared: Declared, say: Say) -> Ends:
    if declared.dependencies is not None or not declared.is_package:
        return ends
    say("Only a build can tell its dependencies, so the default profile leaves torch to the resolver.")
    only = TorchChoice(ends.newest.python, "auto")
    return Ends(only, only, ends.pythons)


def _listed(blocks: list[str]) -> str:
    return "\n".join(f"    - {block}" for block in blocks)
