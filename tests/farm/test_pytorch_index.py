"""PyTorch's index gives its own packages, and none of its old copies of ordinary ones."""

import json
import shutil
from contextlib import closing

import pytest
from kit import wheels
from kit.index import Index
from kit.project import outcomes

from torchfarm.farm.resolve import package_index as client
from torchfarm.farm.resolve import pytorch_index
from torchfarm.farm.resolve.index_settings import IndexSettings
from torchfarm.support.errors import FarmError

EXPECTED = {"torch": "2.5.1+cpu", "xformers": "0.0.28", "requests": "2.32.0", "idna": "3.10", "nvidia-nccl": "2.0"}


def stocked(index, path):
    torch_needs = ["requests", "nvidia-nccl==2.0"]
    pytorch = Index(with_pytest=False, path=path)
    pytorch.html = True
    pytorch.add("torch", "2.5.1+cpu", requires=torch_needs)
    pytorch.add("xformers", "0.0.28", code="build = 'theirs'")
    pytorch.add("nvidia_nccl", "2.0")
    for each in (pytorch, index):
        each.add("requests", "2.28.1")
        each.add("idna", "3.4")
    index.add("torch", "2.5.1", "2.6.0", requires=torch_needs)
    index.add("xformers", "0.0.28", "0.0.29")
    index.add("nvidia_nccl", "2.1")
    index.add("requests", "2.32.0", requires=["idna"], day="2024-06-01")
    index.add("requests", "2.33.0", yanked=True)
    index.add("idna", "3.10")
    return closing(pytorch)


def planned(project):
    project.call("plan", "--out", "plan.json")
    found = []
    for cell in json.loads((project.folder / "plan.json").read_text())["cells"]:
        if cell["lock"]:
            versions = {pin["name"]: pin["version"] for pin in cell["lock"]["pins"]}
            found.append({name: versions[name] for name in versions.keys() - wheels.PYTEST_AND_ITS_NEEDS})
        else:
            found.append(cell["result"]["status"])
    return found


def test_old_copies_neither_fail_a_cell_nor_downgrade_it(project, index):
    index.login = "me:sesame-4711"
    project.env["UV_DEFAULT_INDEX"] = index.url.replace("//", f"//{index.login}@")
    with stocked(index, "/whl/cpu") as pytorch:
        pytorch.status_of_absence = 403
        blocks = ["torch: auto, xformers: auto", 'requests: latest, packages: "idna>3.4"', "ghost: auto"]
        tests = "def test_build():\n    import xformers\n    assert xformers.build == 'theirs'\n"
        project.matrix(*blocks, "requests: auto, as_of: 2024-02-01", top=f"indexes: {pytorch.url}", tests=tests)
        newest = {"requests": "2.32.0", "idna": "3.10"}
        assert planned(project) == [EXPECTED, newest, "unresolvable", {"requests": "2.28.1"}]
        assert not [page for page in project.home.glob("**/index.html") if "sesame" in page.read_text()]

        shutil.rmtree(project.home)  # as on a shard
        (cell,) = project.run("--plan", "plan.json", "--cell", "*xformers*").values()
        assert outcomes(cell) == {"test_build": "passed"}
        assert cell["installed"]["requests"] == "2.32.0"


def test_so_from_a_requirements_file_and_for_a_builds_tools_and_a_new_release(project, index):
    files = wheels.project_files("mine", "1.0")
    files["pyproject.toml"] = files["pyproject.toml"].replace("requires = []", 'requires = ["idna>3.4"]')
    with stocked(index, "/whl/cu121") as pytorch:
        project.write(files | {"r.txt": f"--extra-index-url {pytorch.url}\ntorch\nxformers\n"})
        project.matrix("name: x", top="packages: [-r r.txt, .]")
        assert planned(project) == [EXPECTED | {"mine": "1.0"}]
        index.add("idna", "3.11")
        assert planned(project)[0]["idna"] == "3.11"


def test_a_private_index_with_a_torch_of_its_own_keeps_its_own_packages(project, index):
    with stocked(index, "/simple") as private:
        private.add("inhouse", "1.0", code="ours = True")
        index.add("inhouse", "1.0", "99.0")
        project.matrix("torch: auto, xformers: auto, inhouse: auto", top=f"indexes: {private.url}")
        assert planned(project) == [EXPECTED | {"inhouse": "1.0"}]


def test_a_mirror_at_any_address_hides_no_later_release_and_keeps_what_only_it_has(project, index):
    with stocked(index, "/whl") as mirror:
        mirror.add("idna", "2.0")
        mirror.add("idna", "3.0", code="patched = True")
        index.add("idna", "3.0")
        for each in (mirror, index):
            each.add("forked", "1.0")
        mirror.add("forked", "1.1", code="ours = True")
        index.add("forked", "1.1", "99.0")
        tests = "def test_patched():\n    import idna\n    assert idna.patched\n"
        project.matrix("idna: [latest, auto, '2.0', '3.0'], forked: latest", top=f"indexes: {mirror.url}", tests=tests)
        assert planned(project) == [{"idna": idna, "forked": "1.1"} for idna in ("3.10", "3.10", "2.0", "3.0")]
        (cell,) = project.run("--cell", "*idna3.0").values()
        assert outcomes(cell) == {"test_patched": "passed"}


def test_the_official_index_lacks_a_package_by_403_unless_it_refuses_torch_too(index, monkeypatch):
    monkeypatch.setattr(pytorch_index, "HOST", "127.0.0.1")
    with stocked(index, "/whl") as pytorch:
        settings = IndexSettings([pytorch.url, index.url], [], {}, True, "")
        pytorch.status_of_absence = 403
        assert client.PackageIndex(settings).files("pytest")
        pytorch.fault = lambda path: 403
        with pytest.raises(FarmError, match="PyTorch's index refused us"):
            client.PackageIndex(settings).files("pytest")
