"""Calls uv, with the user's index and certificate settings."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from uv import find_uv_bin

from torchfarm.facts.systems import MACOS_RELEASE
from torchfarm.farm.matrix.requirement_files import FileIndexes
from torchfarm.support import processes, system
from torchfarm.support.errors import FarmError
from torchfarm.support.secrets.credentials import link_variables

# Settings that would send a command to another environment, or change what a lock means.
_IGNORED = re.compile(
    r"PYTHON.*|VIRTUAL_ENV|CONDA_PREFIX|(CLICOLOR_)?FORCE(_COLOR)?|RUST_LOG"
    r"|UV_(PYTHON|SYSTEM_PYTHON|VENV_SEED|NO_CACHE|COMPILE_BYTECODE|LINK_MODE|REQUIRE_HASHES|WORKING_DIR|PROJECT)"
    r"|UV_BUILD_CONSTRAINT"
)
_INDEX_OR_MACHINE_FAULT = re.compile(
    r"No space left|Disk quota|File too large|Read-only file system|Too many open files|Cannot allocate memory"
    r"|not enough space on the disk"
    r"|Failed to fetch|error sending request|timed out|network timeout|HTTP status|Hash mismatch|Connection re"
    r"|could not be queried|Network connectivity is disabled|network was disabled|\b40[13] (Unauthorized|Forbidden)"
    r"|Killed signal|signal: 9|error decoding response|end of file before message|path segment contains separator"
    # What came is not the whole file, or is some page in its place.
    r"|Failed to read from zip file|Failed to extract archive|Metadata field Name not found"
)
RESOLVER_LOG = "uv_resolver::resolver=debug"


@dataclass(frozen=True)
class Uv:
    folder: Path
    """Where uv looks for uv.toml and pyproject.toml."""
    cache: Path
    indexes: tuple[str, ...] = ()
    """The indexes to search before the user's own."""
    from_files: FileIndexes = field(default_factory=FileIndexes)
    """The indexes that requirements files name. A lock names none, so its install needs them too."""
    build_constraints: Path | None = None
    """A file of build constraints, which is named by its contents."""
    log: str = ""
    """What uv logs, as a RUST_LOG filter."""
    for_builds: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Variables for the build backends that it calls."""

    @property
    def variables(self) -> dict[str, str]:
        variables = {name: value for name, value in os.environ.items() if not _IGNORED.fullmatch(name)}
        if self.indexes:  # not on the command line, where other users could read a password
            variables["UV_INDEX"] = " ".join([*self.indexes, *variables.get("UV_INDEX", "").split()])
        _add_file_indexes(variables, self.from_files)
        variables |= {**link_variables(), **self.for_builds}
        if self.build_constraints:
            variables["UV_BUILD_CONSTRAINT"] = self.build_constraints.as_uri()
        if system.NAME != "macos":  # there it would be the release that a project's wheel asks for
            variables["MACOSX_DEPLOYMENT_TARGET"] = f"{MACOS_RELEASE}.0"  # uv's default rules out torch's newer wheels
        if self.log:
            variables["RUST_LOG"] = self.log
        return variables | {"UV_CACHE_DIR": str(self.cache), "UV_PYTHON_DOWNLOADS": "never", "UV_NO_WRAP": "1"}

    def attempt(self, *arguments: str | Path, timeout: float | None = None) -> subprocess.CompletedProcess[str]:
        command: list[str | Path] = [find_uv_bin(), "--color=never", "--no-progress", *arguments]
        if self.from_files.no_index and arguments[0] == "pip" and "--no-index" not in arguments:
            command.append("--no-index")
        return processes.capture(command, self.variables, self.folder, timeout)

    def run(self, *arguments: str | Path) -> str:
        """Runs a command whose failure says nothing about a combination, and returns its output."""
        answer = self.attempt(*arguments)
        if answer.returncode:
            raise trouble(answer.stderr)
        return answer.stdout


def _add_file_indexes(variables: dict[str, str], named: FileIndexes) -> None:
    """Adds the indexes of requirements files to uv's variables, after the user's own, as uv itself would."""
    if named.default and not variables.get("UV_DEFAULT_INDEX") and not variables.get("UV_INDEX_URL"):
        variables["UV_INDEX_URL"] = named.default
    if named.extra:
        variables["UV_EXTRA_INDEX_URL"] = " ".join([*variables.get("UV_EXTRA_INDEX_URL", "").split(), *named.extra])
    if named.find_links:
        links = [variables.get("UV_FIND_LINKS"), *named.find_links]
        variables["UV_FIND_LINKS"] = ",".join(filter(None, links))


def without_logging(errors: str) -> str:
    return re.sub(r"^(DEBUG|INFO|WARN) .*\n", "", errors, flags=re.M)


def is_trouble(log: str) -> bool:
    """Whether the index or the machine is at fault. Such a failure is never an incompatibility."""
    return _INDEX_OR_MACHINE_FAULT.search(log) is not None


def trouble(log: str) -> FarmError:
    """The error for a failure of uv that says nothing about a combination."""
    if "path segment contains separator" in log:
        return FarmError("uv cannot build in a cache whose path has a colon. Change UV_CACHE_DIR or TORCHFARM_HOME.")
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    words = _summary(lines)
    faults = [line for line in lines if is_trouble(line)]
    if faults and not is_trouble(words):
        words += f"; {faults[-1]}"
    return FarmError(f"uv failed: {words[:600].rstrip('.')}. Check the index and the disk, then run again.")


def _summary(lines: list[str]) -> str:
    """What failed and its deepest cause, or else uv's last words."""
    if not lines:
        return "it was killed"
    causes = [line.partition(": ")[2] for line in lines if line.startswith(("error:", "cause:"))]
    if not causes:
        return lines[-1]
    if causes[0] == causes[-1]:
        return causes[0]
    return f"{causes[0]}; {causes[-1]}"
