"""Skips the suites whose `requires` this environment does not meet, before any process starts."""

from __future__ import annotations

import importlib.util
from dataclasses import replace
from typing import Collection

from torchfarm_cell.runner.events import Outcome, Place, Result, Send
from torchfarm_cell.runner.job import Session


def runnable(session: Session, installed: Collection[str], emit: Send) -> Session:
    """The session with the suites that are left. The files of the others are reported here."""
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
    """Another package may bring it: the triton of torch's nightlies is pytorch-triton."""
    return importlib.util.find_spec(package.replace("-", "_")) is not None
