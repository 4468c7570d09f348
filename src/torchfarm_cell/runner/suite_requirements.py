"""Skips the suites whose `requires` this environment does not meet, before any process starts."""

from __future__ import annotations

import importlib.util
from dataclasses import replace
from typing import Collection

from torchfarm_cell.runner.events import Outcome, Place, Result, Send
from torchfarm_cell.runner.job import Session


def runnable(session: Session, installed: Collection[str], emit: Send) -> Session:
    """Returns the session without the suites that lack a package, and reports their files as skipped."""
    lacking: dict[str, str] = {}
    for suite, packages in session.suites.items():
        for package in packages:
            if package not in installed and not _has_module(package):
                lacking.setdefault(suite, package)
    for file, suite in session.files.items():
        if suite in lacking:
            emit(Result("file", Place(suite, file), Outcome("skipped", f"{lacking[suite]} is not installed")))
    return replace(
        session,
        suites={suite: packages for suite, packages in session.suites.items() if suite not in lacking},
        files={file: suite for file, suite in session.files.items() if suite not in lacking},
    )


def _has_module(package: str) -> bool:
    """Tells whether a module of this name exists, whichever package brought it, such as pytorch-triton for triton."""
    return importlib.util.find_spec(package.replace("-", "_")) is not None
