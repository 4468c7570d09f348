"""Imports a repository's modules and runs the user's command, on the real GPU or on the simulated one."""

import os
import re
import shutil
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from torchfarm.advice.examination.steps import take_steps
from torchfarm.facts.gpus.simulated_card import SimulatedCard
from torchfarm.farm.simulate.simulation import open_simulation
from torchfarm.setup.venv import Venv
from torchfarm.support.layout import site_packages_of
from torchfarm.support.processes import stream
from torchfarm_cell.examination import STEP_LIMIT
from torchfarm_cell.simulator.wording import in_words

Ending = Literal["passed", "failed", "missing-file", "needs-gpu"]
"""How the command ended: `missing-file` for want of a checkpoint or data, `needs-gpu` beyond the simulator."""

SIMULATED = "a simulated"
_LINES_KEPT = 400
_IMPORT_SECONDS = "300"
_MODULES_BESIDE_A_COMMAND = 25
_LAST_ERROR = re.compile(r"^(?:\[rank\d+\]: )?(?:[\w.]+\.)?\w*(?:Error|Exception)\b.*(?:(?<=:)\n+.+)?", re.MULTILINE)
_LACKS_A_FILE = re.compile(
    r"FileNotFoundError|No such file or directory|URLError|HTTPError|ConnectionError|EntryNotFound|RepositoryNotFound"
    r"|GatedRepo|Dataset not found|couldn't connect to|Can't load (?:config|tokenizer|weights)|is not a local folder"
)
_LACKS_A_PROGRAM = re.compile(r"in _execute_child|\.so[.\d]*: cannot open")


@dataclass(frozen=True)
class Failure:
    output: str

    @property
    def error(self) -> str:
        """The line of the output's last error, or else its last line."""
        lines = _LAST_ERROR.findall(self.output) or self.output.strip().splitlines() or ["It printed nothing."]
        return " ".join(lines[-1].split())

    @property
    def lacks_a_file(self) -> bool:
        return bool(_LACKS_A_FILE.search(self.error)) and not _LACKS_A_PROGRAM.search(self.output[-1500:])


@dataclass(frozen=True)
class Proof:
    device: str
    """What it ran on, such as "a simulated T4"."""
    imported: tuple[str, ...]
    not_imported: Mapping[str, Failure]
    command: tuple[str, ...] = ()
    ending: Ending | None = None
    """How the command ended, if there is one."""
    failure: Failure | None = None
    gaps: list[str] = field(default_factory=list)

    @property
    def is_simulated(self) -> bool:
        return self.device.startswith(SIMULATED)

    @property
    def has_passed(self) -> bool:
        if self.command:
            return self.ending == "passed"
        return bool(self.imported) and all(failure.lacks_a_file for failure in self.not_imported.values())

    @property
    def faults(self) -> list[Failure]:
        """Lists the failures that other packages might cure. A command that failed is all that counts."""
        if self.ending == "passed":
            return []
        if self.failure and self.ending == "failed":
            return [self.failure]
        return [each for each in self.not_imported.values() if not each.lacks_a_file]


@dataclass(frozen=True)
class Prover:
    venv: Venv
    command: Sequence[str]
    card: SimulatedCard | None
    """The card to simulate, or None to run on this machine as it is."""
    device: str
    show: Callable[[str], None]
    """The function that is given each line that the command prints."""

    @property
    def modules(self) -> Sequence[str]:
        """The modules to import. A command is the better proof, so beside one the outermost will do."""
        own = self.venv.repository.own_modules
        return sorted(own, key=lambda name: name.count("."))[:_MODULES_BESIDE_A_COMMAND] if self.command else own

    def prove(self) -> Proof:
        with self._variables() as (variables, _):
            # The first step is taken again after each crash.
            names = [f"import {module}" for module in ("sys", *self.modules)]
            steps = take_steps(str(self.venv.python), names, partial(self._import, variables))[1:]
        by_module = {step.name.removeprefix("import "): step for step in steps}
        imported = tuple(name for name, step in by_module.items() if step.passed)
        not_imported = {name: Failure(step.output) for name, step in by_module.items() if not step.passed}
        if not self.command:
            return Proof(self.device, imported, not_imported)
        with self._variables() as (variables, gaps):
            code, failure = self._run(variables)
            beyond = gaps()
        ending: Ending = "passed" if not code else "missing-file" if failure.lacks_a_file else "failed"
        if beyond and ending != "missing-file":
            ending = "needs-gpu"
        return Proof(
            self.device, imported, not_imported, tuple(self.command), ending, failure if code else None, beyond
        )

    def program(self) -> str | None:
        """Finds the command's program as a shell would in the repository, with the venv active."""
        name = self.command[0]
        is_a_path = bool(os.path.dirname(name))
        return shutil.which(str(self.venv.repository.folder / name) if is_a_path else name, path=self._path)

    def _import(self, variables: Mapping[str, str], command: list[str]) -> tuple[str, str]:
        lines: list[str] = []
        code = stream(command, {**variables, STEP_LIMIT: _IMPORT_SECONDS}, self.venv.repository.folder, lines.append)
        return "".join(lines), f"Python ended with exit code {code}."

    def _run(self, variables: Mapping[str, str]) -> tuple[int, Failure]:
        tail: deque[str] = deque(maxlen=_LINES_KEPT)

        def on_line(line: str) -> None:
            tail.append(line)
            self.show(line)

        program = self.program()
        if program is None:
            return 127, Failure(f"{self.command[0]}: is no program of the venv or on PATH.")
        code = stream([program, *self.command[1:]], variables, self.venv.repository.folder, on_line)
        return code, Failure("".join(tail))

    @contextmanager
    def _variables(self) -> Iterator[tuple[dict[str, str], Callable[[], list[str]]]]:
        folder = self.venv.folder
        own = {
            "VIRTUAL_ENV": str(folder),
            "PATH": self._path,
            "PYTHONPYCACHEPREFIX": str(self.venv.bytecode),
            "PYTHONUNBUFFERED": "1",
            "PYTHONIOENCODING": "utf-8",
        }
        torch = site_packages_of(folder) / "torch"
        foreign = ("PYTHONPATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE")
        inherited = {name: value for name, value in os.environ.items() if name not in foreign}
        if self.card is None or not torch.exists():
            yield inherited | own, list
            return
        with open_simulation(self.card, torch, inherited) as simulation:
            yield simulation.variables | own, lambda: list(dict.fromkeys(map(in_words, simulation.findings().notes)))

    @property
    def _path(self) -> str:
        return os.pathsep.join([str(self.venv.python.parent), *os.get_exec_path()])
