"""`python -m torchfarm_cell.simulator FOLDER COMMAND...`: builds the simulator, and runs the command on it.

FOLDER holds `headers`, and takes the library.
"""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from torchfarm_cell.runner.device import MODULE_VARIABLE
from torchfarm_cell.simulator.build import LIBRARY, build
from torchfarm_cell.simulator.library import NOTES_VARIABLE


def main(folder: str, program: str, *arguments: str) -> None:
    library = Path(folder, "lib").resolve()
    try:
        build(Path(folder, "headers").resolve(), library)
    except FileNotFoundError as error:
        sys.exit(f"a simulated GPU needs a C compiler, and {error.filename} is missing (apt install g++)")
    except subprocess.CalledProcessError as error:
        sys.exit(f"the simulated GPU cannot be built: {error.cmd[0]} ended with exit code {error.returncode}")
    # By name, since LD_PRELOAD cannot hold a path with a space.
    _prepend("LD_PRELOAD", LIBRARY)
    _prepend("LD_LIBRARY_PATH", str(library))
    _prepend("PATH", str(library))  # for triton 2.0 and 2.1, which ask whereis and ldconfig
    _prepend("PYTHONPATH", str(Path(__file__).with_name("startup")))
    os.environ["TRITON_LIBCUDA_PATH"] = str(library)
    os.environ[NOTES_VARIABLE] = str(library / "notes")
    os.environ[MODULE_VARIABLE] = "torchfarm_cell.simulator.device"
    os.environ["CUDA_VISIBLE_DEVICES"] = "0"  # or torch would count this machine's real ones
    program = sys.executable if program == "python" else program
    os.execvp(program, [program, *arguments])


def _prepend(variable: str, value: str) -> None:
    os.environ[variable] = ":".join(filter(None, [value, os.environ.get(variable)]))


main(*sys.argv[1:])
