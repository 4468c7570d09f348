"""Finds the packages of a cell, which may take several questions to uv."""

import re
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.utils import parse_wheel_filename

from torchfarm.facts.findings import Unresolvable
from torchfarm.facts.reason import Kind
from torchfarm.farm.matrix.records import Cell
from torchfarm.farm.matrix.requirements import local_project
from torchfarm.farm.resolve import reasons
from torchfarm.farm.resolve.absences import confirm_absences, confirming_failures
from torchfarm.farm.resolve.package_index import IndexRefused
from torchfarm.farm.resolve.pin_reader import PackageTable, versions_in
from torchfarm.farm.resolve.plain_sources import PlainSources
from torchfarm.farm.resolve.projects import may_build_in_cell
from torchfarm.farm.resolve.question import PYTEST_AND_ITS_PARTS, Question, UvAnswer, ask
from torchfarm.farm.resolve.solver_errors import error_for
from torchfarm.farm.resolve.torch_libraries import library_constraints
from torchfarm.farm.resolve.uv import is_trouble, trouble
from torchfarm.farm.resolve.uv_cache import forget_missing_wheels
from torchfarm.farm.resolve.uv_log import NO_SOLUTION
from torchfarm.farm.resolve.workspace import Workspace
from torchfarm.support.errors import BadInput
from torchfarm.support.processes import Once

_PYTEST_OF_ANY_DAY = [f"--exclude-newer-package={name}=false" for name in PYTEST_AND_ITS_PARTS]
_NEEDS_BUILD = re.compile(r"Building source distributions for `(?P<name>[\w.-]+)` is disabled")
_NO_SUCH_EXTRA = re.compile(r"The package `(?P<name>\S+) @ file:[^`]*` does not have an extra named `(?P<extra>[^`]+)`")


class Solver:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._plain_sources = PlainSources(workspace.scratch)
        self._repaired = Once[None]()

    def packages(self, question: Question) -> list[PackageTable]:
        """Finds the packages. Raises Incompatible for a finding about the cell, and otherwise BadInput or FarmError."""
        cache = self.workspace.home.own_uv_cache
        self._repaired.get(cache, lambda: forget_missing_wheels(cache))  # a run may have been killed as it made room
        cell, project_folders = self._with_projects_built(question.cell)
        question = replace(question, cell=cell)
        packages = self._solve(question)
        if not question.preferred:  # or else they were matched for the lock that it follows
            packages = self._with_libraries_matched_to_torch(question, packages)
        for package in packages:
            if folder := project_folders.get(package["name"]):
                package["directory"] = {"path": str(folder)}
        return packages

    def _with_projects_built(self, cell: Cell) -> tuple[Cell, dict[str, Path]]:
        """Returns the cell with a wheel in place of each local project, and those projects' folders by name.

        Given the project itself, uv would run the build in the user's own folder.
        """
        lines = []
        folders: dict[str, Path] = {}
        for line in cell.block.packages:
            project, extras = local_project(line)
            if project and not may_build_in_cell(project, cell.block.from_source):
                with confirming_failures(self.workspace.index(cell.block), cell.block.as_of):
                    wheel = self.workspace.project_wheel(project, cell.python, cell.block)
                name, *_ = parse_wheel_filename(wheel.name)
                folders[name] = project
                line = wheel.as_uri() + extras
            lines.append(line)
        return cell.with_packages(lines), folders

    def _solve(self, question: Question) -> list[PackageTable]:
        """Solves with wheels first, and then with source builds where those are allowed."""
        answer = self._ask_and_widen(question)
        if NO_SOLUTION in answer.log and not is_trouble(answer.log):
            buildable = [name for name in question.cell.block.from_source if not self._has_wheel(question, name)]
            if buildable:
                answer = self._ask_and_widen(question.from_source(buildable))
        if answer.packages is None:
            raise error_for(question, answer.log, self.workspace)
        if found := _NO_SUCH_EXTRA.search(answer.log):
            raise BadInput(f"{found['name']} has no extra '{found['extra']}'. Mend `packages` in the matrix.")
        return answer.packages

    def _has_wheel(self, question: Question, name: str) -> bool:
        if name not in question.pins:
            return False
        cell = question.cell.without_source_builds()
        index = self.workspace.index(cell.block)
        return reasons.missing_file(cell, name, question.pins[name], index) is None

    def _ask_and_widen(self, question: Question) -> UvAnswer:
        """Asks again for as long as the answer shows a harmless way to do better."""
        answer = self._ask(question)
        while True:
            wider = self._widened(question, answer)
            if wider == question:
                return answer
            wider_answer = self._ask(wider)
            is_worse = answer.packages and not wider_answer.packages
            if is_worse and not is_trouble(wider_answer.log):
                return answer
            question = wider
            answer = wider_answer

    def _widened(self, question: Question, answer: UvAnswer) -> Question:
        """Returns the question with more allowed, such as a source build, or unchanged if nothing more can be."""
        # A folder or a git URL has no wheel to prefer, and may have to be asked for its version.
        needing_builds = _NEEDS_BUILD.findall(answer.log)
        if needing_builds and NO_SOLUTION not in answer.log:
            return question.from_source([needing_builds[-1]])
        if is_trouble(answer.log):
            return question
        if _may_lack_pytest_on_its_day(question, answer):
            return question.with_options(_PYTEST_OF_ANY_DAY)
        return question.from_source(self._plain_dependencies(question.cell, answer))

    def _plain_dependencies(self, cell: Cell, answer: UvAnswer) -> list[str]:
        """Lists the dependencies that have only a source, of plain Python. An axis without a wheel stays a finding."""
        index = self.workspace.index(cell.block)
        chosen = {package["name"] for package in answer.packages or ()}
        names = []
        for name, versions in answer.without_wheels.items():
            if name in chosen or name in cell.values:
                continue
            with suppress(IndexRefused):
                if self._plain_sources.is_plain(index, name, versions):
                    names.append(name)
        return names

    def _with_libraries_matched_to_torch(self, question: Question, packages: list[PackageTable]) -> list[PackageTable]:
        index = self.workspace.index(question.cell.block)
        resolve_alone = partial(self._resolve_alone, question)
        constraints = library_constraints(packages, question.pins, index, resolve_alone)
        if not constraints:
            return packages
        try:
            return self._solve(replace(question, constraints=tuple(constraints)))
        except Unresolvable as error:
            if error.why and error.why.kind == Kind.NO_WHEEL:
                raise
            return packages  # something asks for the later release by name

    def _resolve_alone(self, whole: Question, requirement: str, constraint: str) -> dict[str, str] | None:
        cell = whole.cell
        # The cell's axes and packages would bring torch in, whatever the requirement says.
        only_python = {"python": cell.values["python"]}
        alone = replace(cell.with_packages([requirement]), values=only_python)
        question = Question(alone, {}, constraints=(constraint,), is_aside=True, consulted=whole.consulted)
        answer = self._ask(question, with_indexes_of=cell)
        if is_trouble(answer.log):
            raise trouble(answer.log)
        return None if answer.packages is None else versions_in(answer.packages)

    def _ask(self, question: Question, with_indexes_of: Cell | None = None) -> UvAnswer:
        workspace = self.workspace
        cell = question.cell
        python: Path | str = sys.executable
        if question.runs_builds:
            python = workspace.pythons.get(cell.python).executable
        block = (with_indexes_of or cell).block
        uv, pages = workspace.uv(block), workspace.uv_pages(block)
        with workspace.home.locked("wheels", shared=True):
            answer = ask(question, uv, pages, python, workspace.scratch)
        if not is_trouble(answer.log):
            index = workspace.index(cell.block)
            confirm_absences(answer.without_wheels, answer.log, index, cell.block.as_of, question.system)
        return answer


def _may_lack_pytest_on_its_day(question: Question, answer: UvAnswer) -> bool:
    """Tells whether resolving may have failed because the day of `as_of` had no pytest that we can use."""
    if not question.cell.block.as_of or _PYTEST_OF_ANY_DAY[0] in question.options:
        return False
    return answer.packages is None and "pytest" in answer.log
