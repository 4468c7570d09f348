"""The log of one torchfarm command: each outside command with its time, scrubbed so that it can go in a bug report."""

import itertools
import os
import platform
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from torchfarm.support.secrets.scrub import Scrubber
from torchfarm.support.text import one_line, printable

KEPT = 50
_LONGEST_COMMAND = 2000
_LAST_LINES = 20


@dataclass
class _Log:
    verbose: bool = False
    path: Path | None = None
    places: dict[str, Path | str] = field(default_factory=dict)
    started: float = field(default_factory=time.monotonic)
    numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))


@dataclass
class Ending:
    """How an outside command ended. Its caller fills this in."""

    code: int | None = None
    errors: str = ""


_log = _Log()


def begin(verbose: bool, keeps_a_file: bool) -> None:
    _log.verbose = verbose
    if not verbose and not keeps_a_file:
        return
    from torchfarm.support.home import Home  # slow to import, and --help does not need it

    home = Home()
    _log.places = {"<python>": sys.prefix, "<project>": Path.cwd(), "<farm>": home.root, "<cache>": home.uv_cache}
    if keeps_a_file:
        with suppress(OSError):  # a run must not fail for its log
            _log.path = _new_file(home.logs)
    note(f"{version()}, Python {platform.python_version()}, {platform.system()} {platform.machine()}")
    note(shlex.join(["torchfarm", *sys.argv[1:]]))
    if verbose and _log.path:
        print(f"This log is kept as {_log.path}", file=sys.stderr)


def version() -> str:
    from importlib import metadata

    return f"torchfarm {metadata.version('torchfarm')}"


def path() -> Path | None:
    return _log.path


def note(text: str, is_shown: bool = True) -> None:
    if not _log.verbose and not _log.path:
        return
    scrubbed = printable(Scrubber(_log.places).log(text)).replace("\n", "\n           ")
    entry = f"[{time.monotonic() - _log.started:8.2f}] {scrubbed}\n"
    if _log.path:
        with suppress(OSError), _log.path.open("a", encoding="utf-8") as file:
            file.write(entry)
    if _log.verbose and is_shown:
        print(entry, end="", file=sys.stderr, flush=True)


@contextmanager
def logged(command: Sequence[str | Path] | str) -> Iterator[Ending]:
    """The start has a line of its own, since a command may never end."""
    number = next(_log.numbers)
    started = time.monotonic()
    ending = Ending()
    words = command if isinstance(command, str) else shlex.join(map(str, command))
    note(f"#{number} {one_line(words, _LONGEST_COMMAND)}")
    outcome = "stopped"
    try:
        yield ending
        outcome = "done" if ending.code is None else f"exit {ending.code}"
    finally:
        lines = [f"#{number} {outcome} after {time.monotonic() - started:.2f} s"]
        if ending.code:
            lines += ending.errors.strip().splitlines()[-_LAST_LINES:]
        note("\n".join(lines))


def _new_file(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    new = folder / f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.getpid()}.log"
    new.touch()
    for old in sorted(folder.glob("*.log"))[:-KEPT]:
        old.unlink(missing_ok=True)
    return new
