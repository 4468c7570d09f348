"""`python -m torchfarm_cell.simulator FOLDER COMMAND...`: builds the simulator, and runs the command on it.

FOLDER holds `headers`, and takes the library.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

from torchfarm_cell.runner.device import MODULE_VARIABLE
from torchfarm_cell.simulator.build import CannotSimulate, build, torch_folder
from torchfarm_cell.simulator.launch import with_library
from torchfarm_cell.simulator.library import NOTES_VARIABLE, PEAKS_VARIABLE


def main(folder: str, program: str, *arguments: str) -> None:
    library = Path(folder, "lib").resolve()
    try:
        build(Path(folder, "headers").resolve(), library, torch_folder())
    except CannotSimulate as error:
        sys.exit(str(error))
    variables = with_library(library, os.environ)
    variables[NOTES_VARIABLE] = str(library / "notes")
    variables[PEAKS_VARIABLE] = str(library / "peaks")
    variables[MODULE_VARIABLE] = "torchfarm_cell.simulator.device"
    program = sys.executable if program == "python" else program
    os.execvpe(program, [program, *arguments], variables)


main(*sys.argv[1:])
