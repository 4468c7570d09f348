"""The tasks that the runner in a cell gets: pytest sessions, and import probes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from torchfarm.facts.stack import TORCH
from torchfarm.farm.suites.records import Catalog, PytestRoot, Suite
from torchfarm.support.grouping import grouped
from torchfarm_cell.runner.job import Probes, Session, Task


def tasks_for(suites: Sequence[Suite], catalog: Catalog, packages: Sequence[str], gpu: str | None) -> list[Task]:
    """Returns the tasks that run these suites on one device. `packages` are those on the cell's axes."""
    by_tree = grouped((suite for suite in suites if not suite.probed), lambda suite: catalog.roots[suite.name].tree)
    tasks: list[Task] = []
    for together in by_tree.values():
        tasks += _sessions(together, catalog.roots[together[0].name], packages, gpu)

    preload = [TORCH] if any(task.preload[:1] == [TORCH] for task in tasks) else []
    return tasks + [Probes(target=gpu, preload=preload, packages=list(each.probed)) for each in suites if each.probed]


def _sessions(suites: list[Suite], root: PytestRoot, packages: Sequence[str], gpu: str | None) -> Iterator[Session]:
    """Yields one session for all suites, or else one for each test file and one for the rest, such as doctests."""
    is_built_in = suites[0].is_built_in
    common = Session(
        target=gpu,
        packages=[] if is_built_in else list(packages),
        gpu_arguments=list(suites[0].gpu_arguments),
        tree=root.tree,
        cwd=root.cwd,
        user_arguments=list(suites[0].arguments),
        foreign=root.matrix_files,
        runs_exit_handlers=not is_built_in,
        may_share_a_process=is_built_in,
    )
    for suite in suites:
        foreign = [] if is_built_in else [file for file, name in root.test_files.items() if name != suite.name]
        for file in [] if suite.session else suite.files:
            yield replace(
                common,
                is_gate=bool(gpu) and suite.is_gate,
                preload=file.preload,
                preload_from=[f"{root.cwd}/{file.root}"],
                paths=[file.root],
                suites={suite.name: suite.requires},
                files={file.path: suite.name},
                only_its_files=True,
                foreign=[*foreign, *root.matrix_files],
                process_per_test=True,
            )

    rest = [suite for suite in suites if not suite.is_gate]
    if is_built_in or not rest:
        return
    session = replace(
        common,
        # For the whole project pytest has defaults of its own, such as `testpaths`.
        paths=[] if root.paths == ["."] else root.paths,
        suites={suite.name: suite.requires for suite in rest},
        folders=root.folders,
    )
    own_files = {file: name for file, name in root.test_files.items() if name in session.suites}
    if rest[0].session:
        yield replace(session, files=own_files)
    else:
        preloads = [file.preload[:1] for suite in rest for file in suite.files]
        preload = [TORCH] if preloads and all(each == [TORCH] for each in preloads) else []
        yield replace(session, preload=preload, ignored=list(own_files), process_per_test=True)
