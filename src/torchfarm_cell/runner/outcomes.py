"""Makes an outcome of an exception, of pytest's reports, or of the way in which a process ended."""

from __future__ import annotations

import os
import re
import traceback
from dataclasses import replace
from typing import Any, Sequence

import pytest

from torchfarm_cell import notes
from torchfarm_cell.runner.events import Outcome, Status
from torchfarm_cell.runner.system.records import Ending

_MESSAGE_KEPT = 4000
_TRACEBACK_KEPT = 12000
_OUTPUT_KEPT = 6000
_OUTPUT_START_KEPT = 1000
_LAST_WORDS_KEPT = 600
_SKIP_PREFIXES: dict[Status, str] = {"needs-gpu": notes.NEEDS_GPU, "blocked": notes.BLOCKED}
_COMPLAINT = re.compile(r"^(?:FAIL |ERROR:|\S+: error:|[\w.]+(?:Error|Exception|Exit)\b).*", re.MULTILINE)
_STACK_DUMP = re.compile(r"(Fatal Python error|Windows fatal exception|(Current t|T)hread 0x).*", re.DOTALL)
_MACHINERY = tuple(f"{os.sep}{name}{os.sep}" for name in ("_pytest", "pluggy", "torchfarm_cell"))
_TORCH_INIT = f"{os.sep}torch{os.sep}__init__.py"
_BYTECODE_LOADER = "<frozen importlib._bootstrap_external>"


def _shorten(text: str, limit: int, start: int | None = None) -> str:
    if len(text) > limit:
        start = start or limit // 2
        text = f"{text[:start]}\n[...]\n{text[start - limit :]}"
    return text.encode(errors="replace").decode()  # a lone surrogate cannot be stored


def excerpt(output: str) -> str:
    """Shortens output, but keeps its start too, since a compiler gives its reason before it dumps the program."""
    return _shorten(output, _OUTPUT_KEPT, start=_OUTPUT_START_KEPT)


def from_exception(error: BaseException) -> Outcome:
    if _is_pytests_wrapper(error):
        error = error.__cause__ or error.__context__ or error
    # Source lines are looked up late and only for frames that are shown: a test may have broken linecache.
    described = traceback.TracebackException.from_exception(error, lookup_lines=False)
    loading_bytecode = bool(described.stack) and described.stack[-1].filename == _BYTECODE_LOADER
    described.stack[:] = [frame for frame in described.stack if _is_worth_showing(frame.filename)]
    return Outcome(
        "failed",
        message=_shorten("".join(described.format_exception_only()).strip(), _MESSAGE_KEPT),
        traceback=_shorten("".join(described.format()), _TRACEBACK_KEPT),
        torch_unusable=_is_from_importing_torch(error),
        loading_bytecode=loading_bytecode,
    )


def _is_worth_showing(filename: str) -> bool:
    return not filename.startswith("<frozen importlib") and not _names_machinery(filename)


def _names_machinery(text: str) -> bool:
    return any(folder in text for folder in _MACHINERY)


def _is_from_importing_torch(error: BaseException) -> bool:
    if isinstance(error, ImportError) and error.name == "torch":
        return True
    codes = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
    return any(code.co_name == "<module>" and code.co_filename.endswith(_TORCH_INIT) for code in codes)


def _is_pytests_wrapper(error: BaseException) -> bool:
    """Tells whether pytest wrapped an import error in this one. It does not export the class for a conftest."""
    return isinstance(error, pytest.Collector.CollectError) or type(error).__name__ == "ConftestImportFailure"


def attach_error(report: Any, error: BaseException) -> None:
    """Stores an error on a report as plain attributes, since xdist does not carry exceptions to its controller."""
    report.torchfarm_error = vars(from_exception(error))


def impose(report: Any, outcome: Outcome) -> None:
    """Makes a failure or a skip the report's outcome, for pytest and for the farm."""
    report.torchfarm_imposed = vars(outcome)
    if outcome.is_failure:
        report.outcome = "failed"
        report.longrepr = f"{outcome.message}\n\n{outcome.traceback}"
    else:
        report.outcome = "skipped"
        report.longrepr = (report.fspath, 0, _SKIP_PREFIXES.get(outcome.status, "") + outcome.message)


def from_reports(reports: Sequence[Any]) -> Outcome:
    """Returns the outcome of one test from the reports of its phases, or of a file from its one report."""
    for report in reports:
        if hasattr(report, "torchfarm_imposed"):
            return Outcome(**report.torchfarm_imposed)
    for report in reports:
        if report.failed:
            return replace(from_failure(report), output=_captured(reports[-1]))
    return next((_from_skip(report) for report in reports if report.skipped), Outcome("passed"))


def from_failure(report: Any) -> Outcome:
    error = getattr(report, "torchfarm_error", None)
    outcome = Outcome(**error) if error else _from_text(report.longreprtext)
    return replace(outcome, output=_captured(report))


def _captured(report: Any) -> str:
    sections = [f"--- {title} ---\n{excerpt(text).rstrip()}\n" for title, text in report.sections]
    return _shorten("".join(sections), _OUTPUT_KEPT)


def _from_text(text: str) -> Outcome:
    """Makes an outcome of a failure that pytest gives only as text, such as a doctest's or a missing fixture's."""
    text = _shorten(text, _TRACEBACK_KEPT)
    marked = re.findall(r"^E +(.*)", text, re.MULTILINE)
    doctest = re.search(r"^(Expected|UNEXPECTED EXCEPTION).*", text, re.MULTILINE | re.DOTALL)
    if doctest:
        message = doctest[0]
    elif marked:
        message = "\n".join(marked)
    else:
        message = text.strip().rpartition("\n")[2]
    return Outcome("failed", _shorten(message, _MESSAGE_KEPT), text)


def _from_skip(report: Any) -> Outcome:
    if hasattr(report, "wasxfail"):
        return Outcome("skipped", f"expected to fail: {report.wasxfail}".rstrip(": "))
    if isinstance(report.longrepr, (tuple, list)):
        reason = str(report.longrepr[2]).replace("Skipped: ", "", 1)  # after the file and the line
    else:  # a hook has turned a failure into a skip
        reason = from_failure(report).message
    for status, prefix in _SKIP_PREFIXES.items():
        if reason.startswith(prefix):
            return Outcome(status, reason[len(prefix) :])
    return Outcome("skipped", _shorten(reason, _MESSAGE_KEPT))


def from_ending(ending: Ending) -> Outcome:
    """Returns the outcome of the test or the import that was under way when its process ended."""
    if ending.excuse:
        return ending.excuse
    output = ending.output
    if ending.captured is not None:  # the rest is pytest's own chatter
        stacks = _STACK_DUMP.search(output)
        output = ending.captured + (stacks[0] if stacks else "")
    message = ending.message
    if ending.exit_code is not None or "SIGABRT" in message or "(abort)" in message:
        printed = output.partition("Fatal Python error")[0].strip()
        if last_words := printed.rpartition("\n")[2]:  # of a library that called exit() or abort()
            message += f": {_shorten(last_words, _LAST_WORDS_KEPT)}"
    lines = [line for line in output.splitlines(keepends=True) if not _names_machinery(line)]
    return Outcome(ending.status, message, "".join(lines)[-_MESSAGE_KEPT:], output=excerpt(ending.captured or ""))


def from_pytest_ending(ending: Ending) -> Outcome:
    """Returns the outcome of a pytest process that failed while no test was running."""
    if ending.exit_code is None:
        outcome = from_ending(replace(ending, captured=None))
        return replace(outcome, message=f"while no test was running: {outcome.message}")
    message = f"pytest stopped with exit code {ending.exit_code}"
    if complaints := _COMPLAINT.findall(ending.output):
        message += f": {_shorten(complaints[-1], _LAST_WORDS_KEPT)}"
    is_misused = ending.exit_code == pytest.ExitCode.USAGE_ERROR
    return Outcome("failed", message, excerpt(ending.output), usage_error=is_misused)
