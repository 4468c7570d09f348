"""Compiles the simulator for each CUDA that it serves, with gcc's warnings and analyser. Any finding is an error."""

import subprocess
import sys
from pathlib import Path

from torchfarm.farm.resolve.uv import Uv
from torchfarm.farm.run.gpu_simulation import fetch_headers
from torchfarm.support.home import Home
from torchfarm_cell.simulator.build import NATIVE, NEWEST_CUDA, compile_sources

# CUDA decides the parameters, most of which a simulation has no use for.
WARNINGS = ["-O2", "-Werror", "-Wall", "-Wextra", "-Wshadow", "-Wformat=2", "-Wundef", "-Wno-unused-parameter"]
LINE_LENGTH = 120

home = Home()
with home.scratch() as scratch:
    headers = fetch_headers(Uv(Path.cwd(), home.uv_cache), home, scratch)
    for major in range(10, NEWEST_CUDA + 1):
        try:
            compile_sources(headers, major, scratch, [*WARNINGS, "-fanalyzer"])
        except subprocess.CalledProcessError:
            sys.exit(f"the simulator has findings for CUDA {major}")
for path in NATIVE.iterdir():
    if max(map(len, path.read_text().splitlines())) > LINE_LENGTH:
        sys.exit(f"{path.name} has a line of more than {LINE_LENGTH} characters")
