"""Makes a job into a shell in which `pytest` runs the project's suites."""

import shlex
from dataclasses import replace

from torchfarm.farm.environments.backend import Job
from torchfarm.farm.suites.records import PytestRoot
from torchfarm_cell.runner.job import as_default_paths


def bash_in(root: PytestRoot, arguments: list[str]) -> list[str]:
    """bash's arguments for starting another bash there."""
    return ["-c", f"cd {shlex.quote(root.cwd)} && exec {shlex.join(['bash', *arguments])}"]


def ready_for_pytest(job: Job, root: PytestRoot) -> Job:
    options = ["-p", "torchfarm_cell.runner.plain_plugin"]
    if root.paths != ["."]:
        options += as_default_paths(root.paths)
    added = f"{shlex.join(options)} {job.variables.get('PYTEST_ADDOPTS', '')}"
    return replace(job, variables={**job.variables, "PYTEST_ADDOPTS": added})
