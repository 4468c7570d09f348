"""Joins the sessions of test files that allow it, which saves a start of pytest for each.

Without fork it also saves an import of torch for each test, since the tests then share the process.
"""

from __future__ import annotations

from dataclasses import replace

from torchfarm_cell.runner.job import Session, Task


def joinable(tasks: list[Task]) -> list[Session]:
    """Gives the sessions that can be joined, if there are several."""
    sessions = [task for task in tasks if isinstance(task, Session) and task.may_share_a_process and task.suites]
    return sessions if len(sessions) > 1 else []


def joined(sessions: list[Session]) -> Session:
    """Gives one session for all their files. Without fork, it starts again around each `own_process` test."""
    return replace(
        sessions[0],
        paths=list(dict.fromkeys(path for each in sessions for path in each.paths)),
        suites={name: packages for each in sessions for name, packages in each.suites.items()},
        files={file: suite for each in sessions for file, suite in each.files.items()},
        folders={file: suite for each in sessions for file, suite in each.files.items()},
        shares_its_process=True,
    )
