import functools
import json
import random
import shutil
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from kit.project import lacking, outcomes

from torchfarm.facts.locks import Lock, Pin
from torchfarm.facts.results.storage import read_results
from torchfarm.farm.matrix.records import Cell
from torchfarm.farm.run.order import shard_of
from torchfarm.farm.run.plan import Step

ROOT = Path(__file__).parents[2]
TESTS = "def test_version():\n    import torch\n    assert torch.__version__ < '3'\n"


@pytest.mark.parametrize("seed", range(30))
def test_shards_cover_each_cell_once_keep_a_torch_together_and_are_even(seed):
    generator = random.Random(seed)
    torches = [f"2.{generator.randrange(20)}.{generator.randrange(2)}" for _ in range(generator.randrange(1, 120))]
    locks = [Lock(python="3.12", pins=(Pin(name="torch", version=version),)) for version in torches]
    steps = [Step(Cell(str(number), "default", {}, None), lock) for number, lock in enumerate(locks)]
    count = generator.randrange(1, 9)
    shards = []
    for number in range(1, count + 1):
        shards.append([int(step.cell.id) for step in shard_of(steps, number, count)])
    assert sorted(cell for shard in shards for cell in shard) == list(range(len(steps)))
    series = [version.rpartition(".")[0] for version in torches]
    downloads = [{series[cell] for cell in shard} for shard in shards]
    assert sum(map(len, downloads)) == len(set(series))
    loads = [len(shard) + len(fetched) for shard, fetched in zip(shards, downloads, strict=True)]
    assert max(loads) - min(loads) <= max(map(series.count, series)) + 1


def test_three_shards_merged_equal_one_whole_run(project, index):
    index.add("torch", "1.0.0", "2.0.0", "3.0.0")
    project.matrix("torch: [1.0.0, 2.0.0, 3.0.0, 4.0.0]", tests=TESTS)
    for number in (1, 2, 3):
        project.call("run", "--shard", f"{number}/3", "--out", f"shards/{number}", "--fail-on", "never")
    project.call("report", "shards/3", "shards/1", "shards/2/results.json", "--out", "merged")
    whole = project.run("--fresh", code=1)

    def gist(cells):
        return [(name, cell["status"], cell["installed"], outcomes(cell)) for name, cell in cells.items()]

    assert gist(project.cells("merged")) == gist(whole)


@pytest.fixture
def pages(project):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=project.top / "pages")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def steps_of(job):
    return yaml.safe_load((ROOT / ".github/workflows/nightly.yml").read_text())["jobs"][job]["steps"]


def play(project, job, **variables):
    """Runs the commands of one job of the real workflow, and returns their exit codes."""
    steps = steps_of(job)
    env = project.env | variables | {"PATH": f"{Path(sys.executable).parent}:{project.env['PATH']}"}
    commands = [step["run"] for step in steps if "run" in step]
    return [subprocess.run(["bash", "-ec", each], cwd=project.folder, env=env).returncode for each in commands]


def test_the_nightly_workflow_played_locally(project, index, pages, capfd):
    index.add("torch", "1.0.0", "2.0.0")
    project.write({"suites/a/test_a.py": TESTS})
    project.write({"matrix.yaml": "suites: suites\nprofiles: {nightly: [{torch: [1.0.0, latest]}]}"})
    merging = {"SITE": pages, "GITHUB_STEP_SUMMARY": str(project.top / "summary.md")}

    assert play(project, "plan") == [0]
    index.add("torch", "3.0.0")  # too late for tonight
    assert [play(project, "shard", SHARD=number, SHARDS="3") for number in "123"] == [[0]] * 3
    assert play(project, "merge", **merging) == [0, 0, 0]
    assert project.cells("site")["torch-latest"]["installed"]["torch"] == "2.0.0"

    shutil.move(project.folder / "site", project.top / "pages")
    shutil.rmtree(project.folder / "shards")
    assert play(project, "plan") == play(project, "shard", SHARD="2", SHARDS="2", SITE=pages) == [0]  # 1 is lost
    assert "running new failures again" in capfd.readouterr().err
    assert play(project, "merge", **merging) == [1, 0, 0]
    assert read_results(project.folder / "reports/published").cells == read_results(project.folder / "site").cells
    (change,) = json.loads((project.folder / "site/results.json").read_text())["history"]
    assert (change["kind"], change["packages"]) == ("broke", {"torch": ["2.0.0", "3.0.0"]})
    assert "not run" in (project.top / "summary.md").read_text()


def test_a_night_without_releases_needs_only_what_the_workflow_caches_and_installs_nothing(project, index):
    index.add("torch", "1.0.0", "2.0.0")
    project.write({"suites/a/test_a.py": TESTS})
    project.write({"matrix.yaml": "suites: suites\nprofiles: {nightly: [{torch: [1.0.0, latest]}]}"})
    assert play(project, "plan") == play(project, "shard", SHARD="1", SHARDS="1") == [0]

    (saving,) = [step for step in steps_of("shard") if step.get("uses", "").startswith("actions/cache/save")]
    cached = {Path(line).name for line in saving["with"]["path"].split()}
    for folder in Path(project.env["TORCHFARM_HOME"]).glob("farm-1/*"):
        if folder.name not in cached:
            shutil.rmtree(folder)
    shutil.rmtree(project.folder / "shards")

    assert play(project, "plan") == play(project, "shard", SHARD="1", SHARDS="1") == [0]
    assert [cell["cached"] for cell in project.cells("shards/1").values()] == [True, True]


def test_actionlint_passes_our_workflows_and_those_that_init_writes(project):
    if not shutil.which("actionlint"):
        lacking("no actionlint")
    project.call("init")
    workflows = [*ROOT.glob(".github/workflows/*.yml"), *project.folder.glob(".github/workflows/*.yml")]
    assert len(workflows) == 4
    assert subprocess.run(["actionlint", *workflows], cwd=ROOT).returncode == 0
