"""The command that runs one failing test again."""

import os
import re
import sys
from collections.abc import Collection, Sequence

from torchfarm.facts.results.records import FAILURES, CellResult, Check
from torchfarm.facts.shell_words import for_the_cell_shell
from torchfarm.farm.suites.records import Catalog, Suite


def in_the_shell(check: Check, suite: Suite, catalog: Catalog, given_paths: Collection[str]) -> str | None:
    """Returns the command that reruns a failed check in a cell's shell. `given_paths` are the user's test paths."""
    if check.outcome not in FAILURES and not check.flaky:
        return None
    arguments = [*suite.gpu_arguments, *suite.arguments]
    if check.nodeid:
        # The id goes first, or an option such as --cov would take it for its value.
        arguments = [check.nodeid, *_without(given_paths, arguments)]
    command = for_the_cell_shell(["pytest", *arguments])
    folder = os.path.relpath(catalog.roots[suite.name].cwd, catalog.main_root.cwd)
    return command if folder == "." else f"cd {for_the_cell_shell([folder])} && {command}"


def _without(paths: Collection[str], arguments: list[str]) -> list[str]:
    """Removes each path from the arguments once, since an option may name it too, as in `--cov mine mine`."""
    backwards = arguments[::-1]
    for path in paths:
        if path in backwards:
            backwards.remove(path)
    return backwards[::-1]


def from_outside(entry: CellResult, gpu: str | None, options: Sequence[str]) -> list[Check]:
    """Wraps each check's rerun command in `torchfarm shell`.

    Stored checks serve every cell with the same lock, so the cell's name is added last.
    """
    shell = ["torchfarm", "shell", entry.id, *options]
    if entry.profile not in (None, "default"):
        shell += ["--profile", str(entry.profile)]
    if gpu:
        shell += ["--simulate-gpu", gpu]
    return [
        check.model_copy(update={"rerun": check.rerun and f"{for_the_cell_shell(shell)} -c {_quoted(check.rerun)}"})
        for check in entry.checks
    ]


def _quoted(command: str) -> str:
    """Quotes a command, in double quotes where that is safe and avoids nested single quotes."""
    if sys.platform != "win32" and "'" in command and not re.search(r'["$\\`!]', command):
        return f'"{command}"'
    return for_the_cell_shell([command])
