"""The variables that give a command its simulated GPU, and what the simulator noted meanwhile."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from torchfarm.facts.gpus.simulated_card import SimulatedCard
from torchfarm.farm.resolve.uv import Uv
from torchfarm.farm.run.gpu_simulation import description, fetch_headers
from torchfarm.support.errors import BadInput
from torchfarm.support.files import digest
from torchfarm.support.home import Home
from torchfarm_cell.simulator import launch, library
from torchfarm_cell.simulator.build import CannotSimulate, check_machine, check_torch

_PYTEST_PLUGIN = "torchfarm_cell.simulator.standalone_plugin"


@dataclass(frozen=True)
class Findings:
    peak_memory: int
    """The most bytes of GPU memory that any one process used."""
    notes: list[library.Note]
    """Where the program went beyond the simulator, other than in a test that was skipped for it."""
    skipped_tests: list[str]
    """The skipped tests, each with its reason."""


@dataclass(frozen=True)
class Simulation:
    folder: Path
    variables: dict[str, str]

    def findings(self) -> Findings:
        notes = [note for path in sorted(self.folder.glob("notes*")) for note in library.read_notes(str(path))]
        skips = self.folder / "skips"
        skipped = skips.read_text("utf-8", errors="replace").splitlines() if skips.exists() else []
        return Findings(library.read_peak(str(self.folder / "peaks")), notes, skipped)


@contextmanager
def open_simulation(
    card: SimulatedCard, torch: Path | None, inherited: Mapping[str, str] = os.environ
) -> Iterator[Simulation]:
    home = Home()
    home.check_for_search_paths(simulates=True)
    with home.scratch() as scratch:
        try:
            check_machine()
            check_torch(torch)
            headers = fetch_headers(Uv(Path.cwd(), home.uv_cache), home, scratch)
            variables = launch.with_library_for(torch, headers, inherited)
        except CannotSimulate as error:
            raise BadInput(str(error)) from None
        plugins = filter(None, [variables.get("PYTEST_PLUGINS"), _PYTEST_PLUGIN])
        variables |= _own_caches(home, card, variables[launch.FOLDER_VARIABLE]) | {
            library.GPU_VARIABLE: description(card),
            library.NOTES_VARIABLE: str(scratch / "notes"),
            library.PEAKS_VARIABLE: str(scratch / "peaks"),
            library.SKIPS_VARIABLE: str(scratch / "skips"),
            "PYTEST_PLUGINS": ",".join(plugins),
        }
        # A pool of compilers takes longer to start than a few kernels take to compile.
        variables.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
        yield Simulation(scratch, variables)


def _own_caches(home: Home, card: SimulatedCard, simulator: str) -> dict[str, str]:
    """Returns variables for separate kernel caches, since a real GPU must not inherit untimed tuning choices."""
    folder = home.built / f"kernels-{digest(simulator, card.architecture.name)}"
    folder.mkdir(exist_ok=True)
    folder.touch()
    return {"TRITON_CACHE_DIR": str(folder / "triton"), "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor")}
