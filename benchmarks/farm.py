"""Times torchfarm beside tox-uv, nox with pip, pytest and uv, on the same work and cores.

Run it with `nox -s bench`, or name cases as in `nox -s bench -- changed unchanged`.
All of them together need about 35 GB of disk and a quiet machine.
"""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path

import farm_planning
import farm_running

from torchfarm.farm.environments.host import cores

# Each case with the name of its folder. Those that share a folder share their downloads.
CASES = {
    "cold": (farm_running.cold, "cells"),
    "changed": (farm_running.changed, "cells"),
    "unchanged": (farm_running.unchanged, "cells"),
    "scale": (farm_running.scale, "scale"),
    "session": (farm_running.session, "session"),
    "night": (farm_planning.night, "night"),
    "listing": (farm_planning.listing, "listing"),
    "setup": (farm_planning.setup, "setup"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"Any of: {', '.join(CASES)}. Default: all.")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Work there, and leave the caches for next time.")
    options = parser.parse_args()
    if unknown := set(options.cases) - CASES.keys():
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    print(f"Python {farm_running.PYTHON}, {cores()} cores\n\n| Case | torchfarm | Peer | Ratio |\n|---|---|---|---|")
    chosen = [CASES[name] for name in CASES if name in (options.cases or CASES)]
    for name in dict.fromkeys(folder for _, folder in chosen):
        with ExitStack() as cleanup:
            folder = (options.keep or Path(cleanup.enter_context(tempfile.TemporaryDirectory()))).resolve() / name
            folder.mkdir(parents=True, exist_ok=True)
            for case, its_folder in chosen:
                if its_folder == name:
                    case(folder)


if __name__ == "__main__":
    main()
