"""Makes a job into a shell in which `pytest` runs the project's suites."""

import os
import shlex
from dataclasses import replace

from torchfarm.farm.environments.backend import Job
from torchfarm.farm.run.work_list import as_default_paths
from torchfarm.farm.suites.records import PytestRoot


def bash_in(root: PytestRoot, arguments: list[str]) -> list[str]:
    """bash's arguments for starting another bash there."""
    return ["-c", f"cd {shlex.quote(root.cwd)} && exec {shlex.join(['bash', *arguments])}"]


def ready_for_pytest(job: Job, root: PytestRoot) -> Job:
    _link_the_copies(job, root)
    options = ["-p", "torchfarm_cell.shell_plugin"]
    if root.paths != ["."]:
        options += as_default_paths(root.paths)
    added = f"{shlex.join(options)} {job.variables.get('PYTEST_ADDOPTS', '')}"
    return replace(job, variables={**job.variables, "PYTEST_ADDOPTS": added})


def _link_the_copies(job: Job, root: PytestRoot) -> None:
    """The first release's shell opened above the copies, so scripts name them, as in `cd tests-1`."""
    for copy in job.folder.glob("tests-*"):
        link = job.folder / root.cwd / copy.name
        if not link.exists():
            link.symlink_to(os.path.relpath(copy, link.parent))
