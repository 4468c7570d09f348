"""A layer is loaded where the engine can take one alone, and built elsewhere."""

import shutil

import pytest
from kit.project import lacking

from torchfarm.farm.environments.docker import container
from torchfarm.farm.environments.docker.archives import FolderArchive
from torchfarm.farm.environments.docker.engine import LOCAL_BASE_IMAGE, Engine
from torchfarm.farm.environments.docker.loading import loads_single_layers
from torchfarm.support import bundled
from torchfarm.support.errors import FarmError
from torchfarm.support.home import Home

LISTING = "cd /opt; find . -printf '%p %y %m %U %l\\n' | sort; find . -type f | sort | xargs -d '\\n' md5sum"


def make_files(folder):
    deep = folder / ("long-name-" * 12) / "größe"
    deep.mkdir(parents=True)
    for size in (0, 1, 511, 512, 513, 2**20, 2**20 + 1):
        (deep / f"{size}.bin").write_bytes(b"x" * size)
    (folder / "tool").write_text("#!/bin/sh\n")
    (folder / "tool").chmod(0o700)
    (folder / "linked").hardlink_to(folder / "tool")
    (folder / "pointer").symlink_to("tool")
    return folder


@pytest.fixture
def engine(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHFARM_HOME", str(tmp_path / "home"))
    try:
        engine = Engine(Home())
    except FarmError:
        lacking("layers are not tested: that needs a Docker engine")
    if not engine.image_id(LOCAL_BASE_IMAGE):
        lacking("layers are not tested: that needs `nox -s base_image`")
    yield engine
    for tag in engine.images():
        engine.remove_image(tag)


def listing(engine, tag):
    lines = []
    with container.start(engine, f"{engine.repository}:{tag}", "test", None, None) as started:
        assert started.execute(["sh", "-c", LISTING], lines.append, {}) == 0
    return lines


def test_an_archive_is_as_long_as_it_says(tmp_path):
    archive = FolderArchive(make_files(tmp_path))
    assert archive.size == sum(map(len, archive.stream()))


def test_a_loaded_layer_holds_what_a_built_one_does(engine, tmp_path):
    if not engine.loads_single_layers:
        pytest.skip("this engine builds every layer")
    make_files(tmp_path / "context/files")
    shutil.copy(bundled.DOCKERFILES / "layer.Dockerfile", tmp_path / "context/Dockerfile")
    engine.build(tmp_path / "context", LOCAL_BASE_IMAGE, "built")
    engine.load_layer(FolderArchive(make_files(tmp_path / "files"), str(container.PREFIX)), LOCAL_BASE_IMAGE, "loaded")

    assert "./python/tool f 755 0 \n" in listing(engine, "loaded")
    assert listing(engine, "loaded") == listing(engine, "built")


@pytest.mark.parametrize(
    ("driver", "status", "loads"),
    [
        ("overlay2", [["Backing Filesystem", "extfs"]], True),
        ("fuse-overlayfs", None, True),
        ("overlayfs", [["driver-type", "io.containerd.snapshotter.v1"]], False),
        ("fuse-overlayfs", [["driver-type", "io.containerd.snapshotter.v1"]], False),
        ("overlay", [["Backing Filesystem", "extfs"]], False),
    ],
)
def test_only_the_classic_store_gets_a_single_layer(driver, status, loads):
    assert loads_single_layers({"Driver": driver, "DriverStatus": status}) is loads
