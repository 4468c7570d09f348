"""`python -m torchfarm.report.stdlib PYTHON...`: writes facts/stdlib.json, from one interpreter of each series."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torchfarm.facts.results.version_order import version_key
from torchfarm.facts.stdlib import HAS, LACKS, STDLIB_FILE, UNKNOWN
from torchfarm.support.files import write_atomically
from torchfarm.support.grouping import grouped
from torchfarm.support.processes import run_briefly

_PROBE = Path(__file__).with_name("stdlib_probe.py")
# Names of these origins follow the headers that a Python was built with, so one build's lack of them proves nothing.
_OF_THE_SYSTEM = {"constant", "posix", "select", "readline", "resource", "fcntl", "_socket", "_signal", "_curses"}


@dataclass(frozen=True)
class Library:
    """What stdlib_probe.py found in one Python."""

    series: str
    lists_all: bool
    """Whether `modules` includes those that the build lacks, and other systems'. That is so from Python 3.10 on."""
    files: list[str]
    """The modules that are written in Python, which every build has."""
    modules: list[str]
    names: dict[str, dict[str, str]]
    """Each name's origin, for each module that could be imported."""


def measure(pythons: Sequence[str]) -> list[Library]:
    """Probes each Python twice: a name that is made on demand, such as collections.Mapping, has to be asked for."""
    first = [_probe(python, []) for python in pythons]
    names = sorted({name for library in first for names in library.names.values() for name in names})
    return sorted((_probe(python, names) for python in pythons), key=lambda library: version_key(library.series))


def compared(libraries: Sequence[Library]) -> dict[str, Any]:
    """Gives the content of stdlib.json."""
    files = {module for library in libraries for module in library.files}
    modules = {
        module: "".join(_module_mark(module, library, module in files) for library in libraries)
        for module in {module for library in libraries for module in library.modules}
    }
    names = {module: _by_marks(_differing_names(module, marks, libraries)) for module, marks in modules.items()}
    return {
        "series": [library.series for library in libraries],
        "modules": _by_marks(modules),
        "names": {module: groups for module, groups in names.items() if groups},
    }


def _probe(python: str, further: list[str]) -> Library:
    command = [python, "-I", "-S", "-B", "-W", "ignore", str(_PROBE)]
    done = run_briefly(command, typed=json.dumps(further).encode())
    done.check_returncode()
    return Library(**json.loads(done.stdout))


def _module_mark(module: str, library: Library, is_a_file: bool) -> str:
    if module in library.modules:
        return HAS
    return LACKS if is_a_file or (library.lists_all and "." not in module) else UNKNOWN


def _differing_names(module: str, module_marks: str, libraries: Sequence[Library]) -> dict[str, str]:
    origins = {name: origin for library in libraries for name, origin in library.names.get(module, {}).items()}
    differing = {}
    for name, origin in origins.items():
        marks = ""
        for library, module_mark in zip(libraries, module_marks, strict=True):
            if module not in library.names:
                marks += module_mark.replace(HAS, UNKNOWN)
            elif name in library.names[module]:
                marks += HAS
            else:
                marks += UNKNOWN if origin in _OF_THE_SYSTEM else LACKS
        if marks.count(LACKS) > module_marks.count(LACKS):
            differing[name] = marks
    return differing


def _by_marks(marks: Mapping[str, str]) -> dict[str, str]:
    return {key: " ".join(names) for key, names in grouped(sorted(marks), marks.__getitem__).items()}


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    write_atomically(STDLIB_FILE, json.dumps(compared(measure(sys.argv[1:])), indent=0, sort_keys=True) + "\n")
