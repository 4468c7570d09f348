"""What the disk budget leaves behind must still work."""

import hashlib
import shutil

import pytest
from kit import wheels
from kit.project import PYTHON, outcomes

from torchfarm.facts.locks import Lock, Pin
from torchfarm.farm.environments.backend import Recipe
from torchfarm.farm.environments.venv import VenvBackend
from torchfarm.farm.resolve.pythons import Pythons
from torchfarm.farm.resolve.uv import Uv
from torchfarm.support.home import Home

MB = 1_000_000
IMPORTS = "def test_imports():\n    import mine, loose, plain\n"


@pytest.fixture
def own_wheels(project, index):
    """A project, a wheel beside it, and a dependency that has only a source."""
    index.publish(*wheels.sdist("plain", "1.0"))
    name, content = wheels.wheel("loose", "1.0")
    (project.folder / name).write_bytes(content)
    project.write({f"lib/{path}": text for path, text in wheels.project_files("mine", "1.0", ["plain"]).items()})
    return f"packages: [./lib, ./{name}]"


def test_local_wheels_outlive_an_eviction_and_a_kill_during_one(project, index, own_wheels):
    weights = {"big/weights": bytes(20 * MB), "big/noise": b"".join(b"%x" % (n**5) for n in range(40_000))}
    index.add("big", "1.0.0", "2.0.0", files=weights)
    project.matrix("big: [1.0.0, 2.0.0]", top=own_wheels, tests=IMPORTS)
    cache = project.home / "farm-1/uv"
    cells = project.run("--max-disk", "45M")
    assert [outcomes(cell) for cell in cells.values()] == [{"test_imports": "passed"}] * 2
    assert len(list(cache.glob("archive-*/*/big"))) == 1
    assert not list(cache.glob("archive-*/*/mine"))
    assert [path for path in cache.glob("wheels-*/**/*") if not path.exists()] == []

    for unpacked in cache.glob("archive-*/*"):
        shutil.rmtree(unpacked)
    assert outcomes(project.run("--fresh", "--cell", "*big1*")["big1.0.0"]) == {"test_imports": "passed"}


def test_a_wheel_that_two_pins_share_stays_until_both_are_dropped(project, index, monkeypatch):
    index.add("tiny", "1.0")
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("UV_CACHE_DIR", raising=False)
    sha256 = hashlib.sha256(index.files["tiny-1.0-py3-none-any.whl"]["content"]).hexdigest()
    first, second = (Pin(name="tiny", version="1.0", hashes=(sha256, digit * 64)) for digit in "01")
    home = Home()
    with home.scratch() as scratch:
        backend = VenvBackend(home, scratch, Pythons(home, scratch), None)
        recipes = [Recipe(Lock(python=PYTHON, pins=(pin,)), Uv(scratch, home.uv_cache)) for pin in (first, second)]
        with backend.open(recipes[0]), backend.open(recipes[1]) as in_use:
            backend.drop([first.key])
            assert in_use.is_intact()
            assert list(backend.stored()) == [second.key]
        backend.drop([second.key])
        assert list(home.uv_cache.glob("archive-*/*")) == []
