"""Takes the steps that `diagnose --python` asks for, in this interpreter. It needs only the standard library.

Each step's start and end are printed as they happen, so that a crash leaves behind which one it was.
"""

from __future__ import annotations

import faulthandler
import importlib
import json
import os
import re
import sys
import traceback
from importlib import metadata, util

MARK = "@@torchfarm "
STEP_LIMIT = "TORCHFARM_STEP_SECONDS"
"""The environment variable with a step's time limit. A step that exceeds it prints where it hangs, and exits."""
_COMPILED = re.compile(r"^([^,\n]+\.(?:so|pyd)),", re.MULTILINE)


def report(**event: object) -> None:
    sys.stderr.flush()
    print(f"\n{MARK}{json.dumps(event)}", flush=True)


def survey() -> dict[str, object]:
    """Finds torch's folder and each package's compiled files, without importing any of them."""
    packages: dict[str, object] = {}
    for distribution in metadata.distributions():
        name = re.sub(r"[-_.]+", "-", distribution.metadata["Name"] or "").lower()
        files = _COMPILED.findall(distribution.read_text("RECORD") or "")
        if files:
            located = [str(distribution.locate_file(file)) for file in files]
            packages.setdefault(name, {"files": files, "paths": located})
    spec = util.find_spec("torch")
    return {"torch": os.path.dirname(spec.origin) if spec and spec.origin else None, "packages": packages}


def use_the_gpu() -> str | None:
    """Checks a matrix product on the GPU, and returns the GPU's name. Returns None for a CPU build of torch."""
    import torch

    if not (torch.version.cuda or getattr(torch.version, "hip", None)):
        return None
    ones = torch.ones(8, 8, device="cuda")
    if (ones @ ones).sum().item() != 8**3:
        raise RuntimeError("a matrix product on the GPU gave wrong numbers")
    return str(torch.cuda.get_device_name())


def take(step: str) -> object:
    if step == "survey":
        return survey()
    if step == "gpu":
        return use_the_gpu()
    importlib.import_module(step[len("import ") :])
    return None


def main(steps: list[str]) -> None:
    faulthandler.enable()
    for step in steps:
        report(step=step, state="started")
        if STEP_LIMIT in os.environ:
            faulthandler.dump_traceback_later(float(os.environ[STEP_LIMIT]), exit=True)
        try:
            answer = take(step)
        except BaseException:
            traceback.print_exc()
            report(step=step, state="failed")
        else:
            report(step=step, state="passed", answer=answer)
        if step == "import torch" and "torch" not in sys.modules:
            break
    os._exit(0)  # an import may have left threads behind


if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(os.path.realpath(__file__))]
    os.dup2(1, 2)
    main(sys.argv[1:])
