"""Puts together what a command needs to run cells."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from torchfarm.facts.findings import Incompatible
from torchfarm.facts.locks import Lock
from torchfarm.farm.environments import host
from torchfarm.farm.environments.backend_choice import choose_backend
from torchfarm.farm.matrix.cells import cells_of, matches, only_cell, select
from torchfarm.farm.matrix.reading import read_matrix
from torchfarm.farm.matrix.records import Cell, Matrix
from torchfarm.farm.resolve.resolver import Resolver
from torchfarm.farm.resolve.workspace import Workspace
from torchfarm.farm.run.farm import Farm
from torchfarm.farm.run.other_systems import with_other_systems
from torchfarm.farm.run.plan import Step, resolve_all, resolve_one
from torchfarm.farm.run.progress import say
from torchfarm.farm.run.project_name import has_own_suites
from torchfarm.farm.run.settings import Settings
from torchfarm.farm.run.testing import JobLimits
from torchfarm.farm.suites.catalog import take_catalog
from torchfarm.farm.suites.records import Catalog, Sources
from torchfarm.farm.suites.selection import only_suites, with_arguments
from torchfarm.support.errors import FarmError
from torchfarm.support.home import Home

_MEMORY_PER_JOB = 3_000_000_000


@dataclass(frozen=True)
class Session:
    matrix: Matrix
    resolver: Resolver

    @property
    def workspace(self) -> Workspace:
        return self.resolver.workspace

    def cells(self, profile: str, globs: Sequence[str] = ()) -> list[Cell]:
        cells = cells_of(self.matrix, profile, self.resolver.releases)
        chosen = select([cell.id for cell in cells], globs, "--cell")
        return [cell.on_this_system() for cell in cells if cell.id in chosen]

    def cell(self, glob: str, profile: str | None) -> Cell:
        """Finds the one cell that matches. Without a profile it searches all of them, the default one first."""
        default_first = sorted(self.matrix.profiles, key=lambda name: name != "default")
        profiles = [profile] if profile else default_first
        seen: dict[str, Cell] = {}
        for name in profiles:
            seen = {cell.id: cell for cell in self.cells(name)} | seen
            if any(matches(cell_id, glob) for cell_id in seen):
                break
        return only_cell(list(seen.values()), glob)

    def resolve(self, steps: Sequence[Step]) -> list[Step]:
        """Resolves the steps for this system, and then for the others that the matrix names."""
        return with_other_systems(resolve_all(steps, self.resolver), self.resolver)

    def lock(self, cell: Cell) -> Lock:
        step = resolve_one(cell, self.resolver)
        if step.result:
            kind = FarmError if step.farm_error else Incompatible
            raise kind(f"{cell.id} cannot be installed: {step.result.reason}")
        assert step.lock
        return step.lock

    def catalog(self, globs: Sequence[str] = (), simulates: bool = False, profile: str | None = None) -> Catalog:
        matrix, file = self.matrix, self.matrix.document.path.resolve()
        sources = Sources(matrix.suites, matrix.folder, matrix.files, matrix.leave_out, matrix.isolation, file)
        catalog = take_catalog(sources, self.workspace.scratch / "snapshot", simulates)
        return only_suites(catalog, globs, profile)

    def farm(self, catalog: Catalog, settings: Settings, cells: int) -> Farm:
        jobs = max(1, min(settings.jobs or _jobs_that_fit(settings), cells))
        memory = settings.memory or int(host.memory() * host.SHARE_OF_MEMORY / jobs)
        threads = max(1, host.cores() // jobs)
        limits = JobLimits(settings.timeout, memory, threads, require_gpu=bool(settings.gpus))
        backend = choose_backend(
            settings.backend, self.workspace, settings.base_image, settings.gpus, memory, say, settings.simulates
        )
        settings = replace(settings, of_a_project=has_own_suites(self.matrix))
        return Farm(self.workspace, backend, catalog, limits, jobs, settings)

    def farm_for_variants(
        self, cell: Cell, suites: Sequence[str], pytest_arguments: Sequence[str], settings: Settings
    ) -> Farm:
        """A farm for a search, which runs one variant of the cell at a time."""
        simulates = bool(cell.simulate_gpus)
        catalog = with_arguments(self.catalog(suites, simulates, cell.profile), pytest_arguments)
        return self.farm(catalog, replace(settings, simulates=simulates), cells=1)


def _jobs_that_fit(settings: Settings) -> int:
    uses_a_gpu = settings.gpus or (settings.backend != "docker" and host.gpus())
    if uses_a_gpu:
        return 1  # cells would compete for its memory
    return min(host.cores(), host.memory() // _MEMORY_PER_JOB)


@contextmanager
def open_session(matrix_path: Path | None) -> Iterator[Session]:
    matrix = read_matrix(matrix_path)
    home = Home()
    with home.scratch() as scratch:
        yield Session(matrix, Resolver(matrix.folder, home, scratch))
