"""How cells are to be run."""

from dataclasses import dataclass
from pathlib import Path

from torchfarm.farm.run.contents_recording import Recording


@dataclass(frozen=True)
class Settings:
    backend: str = "auto"
    base_image: str | None = None
    gpus: str | None = None
    jobs: int | None = None
    timeout: float = 300
    memory: int | None = None
    max_disk: int | None = None
    fresh: bool = False
    simulates: bool = False
    """Whether any cell has a simulated GPU."""
    of_a_project: bool = False
    """Whether the matrix has suites of the user's, even if none of them was chosen."""
    collect: tuple[str, ...] = ()
    """Patterns of the files that tests leave."""
    collect_to: Path = Path()
    shell_options: tuple[str, ...] = ()
    """What `torchfarm shell` needs to open these cells."""
    recording: Recording | None = None
    """The recorder of what each new release contains."""
