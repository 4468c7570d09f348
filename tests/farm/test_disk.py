import random
import threading
from types import SimpleNamespace

import pytest

from torchfarm.facts.locks import Lock
from torchfarm.farm.environments.backend import Needs
from torchfarm.farm.environments.budget import Budget
from torchfarm.support.files import disk_usage
from torchfarm.support.home import Home

MB = 1_000_000
NOISE = random.Random(0).randbytes(300_000)


@pytest.fixture
def heavy(project, index):
    """Each torch unpacks to 20 MB from a small download, and the matrix lists them in the worst order."""
    index.add("torch", "1.0.0", "2.0.0", "3.0.0", files={"torch/weights": bytes(20 * MB), "torch/noise": NOISE})
    index.add("addon", "1.0.0", "2.0.0")
    project.matrix(*(f"addon: {version}, torch: [1.0.0, 2.0.0, 3.0.0]" for version in ("1.0.0", "2.0.0")))


def test_the_budget_holds_and_each_download_serves_all_its_cells(project, index, heavy):
    project.call("plan", "--out", "plan.json")
    index.requests.clear()
    sizes, ended = [], threading.Event()

    def watch():
        while not ended.wait(0.05):
            sizes.append(disk_usage(project.home))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        cells = project.run("--plan", "plan.json", "--max-disk", "45M")
    finally:
        ended.set()
        watcher.join()
    assert [cell["status"] for cell in cells.values()] == ["ran"] * 6
    assert 20 * MB < max(sizes) <= 45 * MB
    assert len([path for path in index.requests if path.startswith("/files/torch")]) <= 3


def test_a_budget_too_small_for_one_cell_is_refused_up_front(project, heavy):
    assert "--max-disk 10 MB is too small" in project.call("run", "--max-disk", "10M", code=2).stderr
    assert not (project.folder / "reports").exists()


def test_clean_frees_ours_and_nobody_elses(project, tmp_path):
    project.env |= {"UV_CACHE_DIR": str(project.home / "their uv"), "DOCKER_HOST": f"unix://{tmp_path}/no-engine"}
    project.matrix("name: x")
    project.run()
    (project.home / "results").write_text("theirs")
    theirs, ours = disk_usage(project.home / "their uv"), disk_usage(project.home / "farm-1")
    assert "bytecode" in project.call("clean", "--dry-run").stdout
    assert disk_usage(project.home / "farm-1") == ours > 0
    assert "Freed" in project.call("clean").stdout
    assert disk_usage(project.home / "farm-1") == 0
    assert disk_usage(project.home / "their uv") == theirs > MB
    assert (project.home / "results").read_text() == "theirs"


@pytest.mark.parametrize(("built", "dropped"), [("ab", []), ("b", ["b"])])
def test_room_for_building_is_made_only_for_an_image_that_is_missing(tmp_path, monkeypatch, built, dropped):
    monkeypatch.setenv("TORCHFARM_HOME", str(tmp_path))
    seen = []
    images = SimpleNamespace(
        needs=lambda lock: Needs({lock.python: 4_000_000}, while_making={lock.python: 3_000_000}),
        stored=lambda: dict.fromkeys(built, 4_000_000),
        drop=seen.extend,
    )
    home = Home()
    with home.scratch():
        budget = Budget(home, images, 9_000_000, {name: Lock(python=name, pins=()) for name in "ab"}, tests=0)
        with budget.room_for("a"):
            assert seen == dropped
