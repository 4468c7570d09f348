import functools
import json
import random
import re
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
from torchfarm.facts.results.merge import merge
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


def jobs_of(workflow):
    return yaml.safe_load(workflow.read_text())["jobs"]


def steps_of(job):
    return jobs_of(ROOT / ".github/workflows/nightly.yml")[job]["steps"]


def play(project, job, **variables):
    """Runs the commands of one job of the real workflow, and returns their exit codes."""
    return run_all(project, [step["run"] for step in steps_of(job) if "run" in step], variables)


def run_all(project, commands, variables):
    env = project.env | variables | {"PATH": f"{Path(sys.executable).parent}:{project.env['PATH']}"}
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

    def play_on_a_new_runner(job):
        """The job has a home of its own, with only what it saved on the night before."""
        (saving,) = [step for step in steps_of(job) if step.get("uses", "").startswith("actions/cache/save")]
        cached = {Path(line).name for line in saving["with"]["path"].split()}
        for folder in project.top.glob(f"{job}/farm-1/*"):
            if folder.name not in cached:
                shutil.rmtree(folder)
        assert play(project, job, SHARD="1", SHARDS="1", TORCHFARM_HOME=str(project.top / job)) == [0]

    for _night in range(2):
        shutil.rmtree(project.folder / "shards", ignore_errors=True)
        play_on_a_new_runner("plan")
        play_on_a_new_runner("shard")

    (log,) = project.top.glob("plan/farm-1/logs/*")
    assert "--format=pylock.toml" not in log.read_text()
    assert [cell["cached"] for cell in project.cells("shards/1").values()] == [True, True]


def test_the_shards_of_another_system_cover_its_profile(project, index):
    index.add("torch", "1.0.0", "2.0.0")
    project.write({"suites/a/test_a.py": TESTS})
    project.write({"matrix.yaml": "suites: suites\nprofiles: {macos: [{torch: [1.0.0, 2.0.0]}]}"})
    job = jobs_of(ROOT / ".github/workflows/nightly.yml")["other-systems"]
    for number in job["strategy"]["matrix"]["shard"]:
        assert play(project, "other-systems", PROFILE="macos", SHARD=str(number)) == [0]
    merged = merge(map(read_results, project.folder.glob("shards/*")))
    assert len(merged.cells) == 2 and not merged.not_run


def test_the_nightly_that_init_writes_played_locally(project, index, pages):
    index.add("torch", "1.0.0", "3.0.0")
    project.write({"suites/a/test_a.py": TESTS})
    project.write({"matrix.yaml": "suites: suites\nprofiles: {nightly: [{torch: [1.0.0, 3.0.0]}]}"})
    project.call("init")
    own = project.folder / ".github/workflows/compatibility.yml"
    variables = {"SITE": pages, "RUNNER_OS": "Linux", "NO_SIMULATOR": "true"}
    steps = {step.get("name"): step.get("run") for job in jobs_of(own).values() for step in job["steps"]}
    assert run_all(project, [steps["Test"], steps["Merge"]], variables) == [0, 1]
    assert len(project.cells()) == 2


@pytest.fixture
def workflows(project):
    """Ours, and those that `init` writes, with the systems that they offer turned on."""
    project.call("init")
    written = list(project.folder.glob(".github/workflows/*.yml"))
    for path in written:
        text, offered = re.subn(r"# (- (windows|macos)-)", r"\1", path.read_text())
        path.write_text(text)
        assert offered == 2
    assert len(written) == 2
    return [*ROOT.glob(".github/workflows/*.yml"), *written]


def test_actionlint_passes_the_workflows(workflows):
    if not shutil.which("actionlint"):
        lacking("no actionlint")
    assert subprocess.run(["actionlint", *workflows], cwd=ROOT).returncode == 0


def test_no_artifact_of_an_earlier_attempt_is_in_the_way_of_a_rerun(workflows):
    deployed = 0
    for jobs in map(jobs_of, workflows):
        for job, step in [(each, step) for each in jobs.values() for step in each["steps"]]:
            action = step.get("uses", "").removeprefix("actions/").partition("@")[0]
            if action == "upload-artifact":
                assert step["with"]["overwrite"]
            elif action == "upload-pages-artifact":
                ((output, value),) = job["outputs"].items()
                name = step["with"]["name"].replace("${{ github.run_attempt }}", "{0}")
                assert f"format('{name}', github.run_attempt)" in value
                # A rerun of the last job alone is a later attempt than the one that made the artifact.
                assert jobs["deploy"]["steps"][0]["with"]["artifact_name"] == f"${{{{ needs.merge.outputs.{output} }}}}"
                deployed += 1
    assert deployed == 2
