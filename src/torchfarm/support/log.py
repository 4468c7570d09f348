"""The log of one torchfarm command: each outside command with its time, scrubbed so that it can go in a bug report."""

import itertools
import logging
import os
import platform
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from torchfarm.support.text import one_line, printable

KEPT = 50
_LONGEST_COMMAND = 2000
_LAST_LINES = 20

logger = logging.getLogger("torchfarm")
"""torchfarm's logger. The log file gets every level, and `--verbose` shows INFO."""
_numbers = itertools.count(1)


@dataclass
class Ending:
    """How an outside command ended. Its caller fills this in."""

    code: int | None = None
    errors: str = ""


class _ScrubbingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        from torchfarm.support.home import Home  # both are slow to import, and --help needs neither
        from torchfarm.support.secrets.scrub import Scrubber

        home = Home()
        places = {"<python>": Path(sys.prefix), "<project>": Path.cwd(), "<farm>": home.root, "<cache>": home.uv_cache}
        text = printable(Scrubber(places).log(super().format(record)))
        return f"[{record.relativeCreated / 1000:8.2f}] " + text.replace("\n", "\n           ")


class _Terminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        """Writes to standard error, looked up each time, since the live progress lines replace it."""
        sys.stderr.write(f"{self.format(record)}\n")


def begin(verbose: bool, keeps_a_file: bool) -> None:
    logging.raiseExceptions = False  # a run must not fail for its log
    if verbose:
        logger.addHandler(_Terminal(logging.INFO))
    if keeps_a_file:
        with suppress(OSError):
            logger.addHandler(_new_file())
    if not logger.handlers:
        return
    for handler in logger.handlers:
        handler.setFormatter(_ScrubbingFormatter())
    logger.setLevel(logging.DEBUG)
    logger.propagate = False
    logger.info(f"{version()}, Python {platform.python_version()}, {platform.system()} {platform.machine()}")
    logger.info(shlex.join(["torchfarm", *sys.argv[1:]]))
    if verbose and path():
        print(f"This log is kept as {path()}", file=sys.stderr)


def version() -> str:
    from importlib import metadata

    return f"torchfarm {metadata.version('torchfarm')}"


def path() -> str | None:
    return next((each.baseFilename for each in logger.handlers if isinstance(each, logging.FileHandler)), None)


@contextmanager
def logged(command: Sequence[str | Path] | str) -> Iterator[Ending]:
    """Logs an outside command as it starts, since it may never end, and again with its ending and its time."""
    number = next(_numbers)
    started = time.monotonic()
    ending = Ending()
    words = command if isinstance(command, str) else shlex.join(map(str, command))
    logger.info(f"#{number} {one_line(words, _LONGEST_COMMAND)}")
    outcome = "stopped"
    try:
        yield ending
        outcome = "done" if ending.code is None else f"exit {ending.code}"
    finally:
        lines = [f"#{number} {outcome} after {time.monotonic() - started:.2f} s"]
        if ending.code:
            lines += ending.errors.strip().splitlines()[-_LAST_LINES:]
        logger.info("\n".join(lines))


def _new_file() -> logging.FileHandler:
    from torchfarm.support.home import Home

    folder = Home().logs
    folder.mkdir(parents=True, exist_ok=True)
    name = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.getpid()}.log"
    for old in sorted(folder.glob("*.log"))[: 1 - KEPT]:
        old.unlink(missing_ok=True)
    return logging.FileHandler(folder / name, encoding="utf-8")
