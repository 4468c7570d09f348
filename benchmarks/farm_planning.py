"""The cases of the farm's benchmark that resolve and install nothing: a night's plan, nox's listing and `setup`."""

import json
import shutil
import sys
from pathlib import Path

import yaml
from timing import REPEATS, Timing, median, run, show, state_of, torchfarm

ROOT = Path(__file__).resolve().parents[1]
MATRIX = f"--matrix={ROOT / 'matrix.yaml'}"
DAY = "2024-03-01"
# Like those of many research repositories, these bring several packages that have only a source archive.
REQUIREMENTS = """
torch==2.1.2
torchvision
transformers
diffusers
accelerate
gradio
librosa
hydra-core
fire
fairscale
wandb
"""


def night(folder: Path) -> None:
    """Plans the nightly profile again, with only the folders that the workflow carries from night to night."""
    command = ["plan", MATRIX, "--profile=nightly", "--out=plan.json"]
    state, remembered = state_of(folder), folder / "first-night.json"
    first = torchfarm(folder, *command)
    if not remembered.exists():  # with --keep, only the very first plan starts from nothing
        remembered.write_text(json.dumps(first))
    for entry in state.iterdir():
        if entry.name not in _carried_folders():
            shutil.rmtree(entry)
    quiet = torchfarm(folder, *command)
    cells = len(json.loads((folder / "plan.json").read_text())["cells"])
    show(f"Planning {cells} cells, nothing released", quiet, "first night", Timing(*json.loads(remembered.read_text())))


def _carried_folders() -> set[str]:
    steps = yaml.safe_load((ROOT / ".github/workflows/nightly.yml").read_text())["jobs"]["plan"]["steps"]
    (saving,) = (step for step in steps if step.get("uses", "").startswith("actions/cache/save"))
    return {Path(line).name for line in saving["with"]["path"].split()}


def listing(folder: Path) -> None:
    """Times what noxfile.py runs at each start of nox."""
    pairs = [(torchfarm(folder, "plan", MATRIX, "--json"), run(folder, ["nox", "--version"])) for _ in range(REPEATS)]
    ours, theirs = map(median, zip(*pairs, strict=True))
    show("Listing the cells", ours, "nox --version", theirs, f"{ours.seconds / theirs.seconds:.1f}× the time")


def setup(folder: Path) -> None:
    """Times `setup --dry-run` beside uv alone on the same requirements, each with an empty cache and then again."""
    repository = folder / "repository"
    repository.mkdir(exist_ok=True)
    (repository / "requirements.txt").write_text(REQUIREMENTS)
    (repository / "train.py").write_text("import torch\nfrom transformers import AutoModel\n")
    for cache in (".farm", ".uv"):
        shutil.rmtree(folder / cache, ignore_errors=True)

    def both() -> tuple[Timing, Timing]:
        resolving = ["pip", "compile", "repository/requirements.txt", f"--exclude-newer={DAY}", "--python-version=3.11"]
        ours = torchfarm(folder, "setup", "repository", "--dry-run", f"--as-of={DAY}")
        return ours, run(folder, ["uv", *resolving, f"--python={sys.executable}"], UV_CACHE_DIR=str(folder / ".uv"))

    cold = both()
    warm = map(median, zip(*(both() for _ in range(REPEATS)), strict=True))
    for title, (ours, theirs) in (("nothing cached", cold), ("again", warm)):
        show(f"`setup --dry-run`, {title}", ours, "uv alone", theirs, f"{ours.seconds / theirs.seconds:.1f}× the time")
