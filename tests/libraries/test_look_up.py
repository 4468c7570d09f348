"""Questions about a library that does not ship go to the user's index."""

import random
import subprocess
import sys
import time

import pytest
from kit import wheels

from torchfarm.facts.libraries.archive import Archive
from torchfarm.facts.libraries.catalog import Catalog
from torchfarm.facts.libraries.features import Mention, Module, Name
from torchfarm.farm.libraries import catalog, distributions
from torchfarm.farm.libraries.look_up import IndexSource

NAME = Name("lib", "name")


def downloads(index):
    return [path for path in index.requests if path.startswith("/files/")]


@pytest.mark.parametrize("seed", range(6))
def test_bisection_finds_both_ends_of_a_name_that_came_and_went(index, seed):
    chance = random.Random(seed)
    versions = [f"1.{number // 3}.{number % 3}" for number in range(60)]
    first = chance.randrange(60)
    having = versions[first : first + chance.choice([1, 4, 30])]
    for version in versions:
        index.add("lib", version, code="name = 1" if version in having else "")
    found = catalog(offline=False).presence("lib", NAME)
    assert (list(found.has), list(found.lacks)) == (having, [each for each in versions if each not in having])


def test_few_releases_are_read_and_none_a_second_time(index):
    for minor in range(100):
        index.add("lib", f"1.{minor}", code="name = 1" if minor < 37 else "")
    first = catalog(offline=False).presence("lib", NAME)
    assert first.has[-1] == "1.36" and len(downloads(index)) < 20
    index.requests.clear()
    assert catalog(offline=False).presence("lib", NAME) == first
    assert not downloads(index)


@pytest.mark.parametrize("html", [False, True])
def test_a_large_wheel_is_never_fetched_whole(index, monkeypatch, html):
    index.html = html
    index.add("lib", "1.0", code="name = 1", files={"lib/weights.bin": random.Random(0).randbytes(1_000_000)})
    monkeypatch.setattr(distributions, "_LARGEST_DOWNLOAD", 500_000)
    assert catalog(offline=False).presence("lib", NAME).has == ("1.0",)


def test_a_source_archive_is_read_and_not_built(index):
    index.publish(*wheels.sdist("lib", "1.0", build_code="raise SystemExit"))
    looked_up = catalog(offline=False)
    assert looked_up.releases("lib")[0].is_source_only
    assert looked_up.presence("lib", Name("lib", "__version__")).has == ("1.0",)


def test_source_archives_from_before_the_first_wheel_are_read_only_for_what_no_wheel_has(index):
    index.publish(*wheels.sdist("lib", "0.1"))
    index.add("lib", "1.0", code="name = 1")
    index.add("lib", "2.0", files={"lib/__init__.py": ""})
    index.add("other", "1.0", files={"other/__init__.py": ""})
    index.publish(*wheels.sdist("other", "0.1"))
    found = catalog(offline=False).presence("lib", NAME)
    assert (found.has, found.lacks, found.unknown) == (("1.0",), ("2.0",), ("0.1",))
    assert not [path for path in downloads(index) if path.endswith(".tar.gz")]
    assert catalog(offline=False).presence("other", Name("other", "__version__")).has == ("0.1",)


def test_a_mention_is_in_the_code(index):
    index.add("lib", "1.0", code="from torch._six import inf")
    index.add("lib", "2.0", code="# torch._six is gone\nfrom torch import inf")
    found = catalog(offline=False).presence("lib", Mention("lib/__init__.py", "torch._six"))
    assert (found.has, found.lacks) == (("1.0",), ("2.0",))


def test_releases_and_requirements(index):
    index.add("lib", "1.0", requires=["numpy", "extra-only; extra == 'x'"], tag="cp310-cp310-win_amd64")
    index.add("lib", "2.0", requires=["numpy"], tag="cp310-cp310-win_amd64", day="2025-01-01")
    index.add("lib", "3.0", yanked=True)
    index.add("lib", "4.0rc1")
    looked_up = catalog(offline=False)
    old, new = map(looked_up.requirements, looked_up.releases("Lib"))
    assert (list(map(str, old.declared)), list(map(str, old.implied)), new.implied) == (["numpy"], ["numpy<2"], ())


def test_pips_file_names_the_index_and_its_login(index, monkeypatch, tmp_path):
    index.add("lib", "1.0")
    index.login = "me:word"
    (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {index.url.replace('//', '//me:word@')}\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.delenv("PIP_INDEX_URL")
    assert catalog(offline=False).presence("lib", Module("lib")).has == ("1.0",)


def test_a_package_that_the_index_lacks_was_looked_up(index):
    looked_up = catalog(offline=False)
    assert (looked_up.releases("lib"), looked_up.has_files("lib", ["lib/a.py"])) == ([], False)
    assert looked_up.not_looked_up == []


@pytest.mark.parametrize("where", ["/simple/", "/files/"])
@pytest.mark.parametrize("fault", [500, 401, b"<html>Please log in</html>"])
def test_an_index_in_trouble_raises_nothing(index, where, fault):
    index.add("lib", "1.0", code="name = 1")
    index.fault = lambda path: fault if path.startswith(where) else None
    looked_up = catalog(offline=False)
    found = looked_up.presence("lib", NAME)
    assert not (found.has or found.lacks or looked_up.has_files("lib", ["lib/__init__.py"]))
    assert looked_up.not_looked_up == ["lib"]


def test_a_damaged_release_is_like_its_neighbours(index):
    index.add("lib", "1.0", "3.0", code="name = 1")
    index.publish("lib-2.0-py3-none-any.whl", b"damaged")
    assert catalog(offline=False).presence("lib", NAME).has == ("1.0", "2.0", "3.0")


def test_a_slow_index_is_left_at_the_deadline(index, tmp_path):
    index.add("lib", "1.0")
    index.fault = lambda path: time.sleep(20) if path.startswith("/files/") else None
    looked_up, start = Catalog(Archive(tmp_path / "none.zip"), lambda: IndexSource(seconds=2)), time.monotonic()
    assert not looked_up.presence("lib", NAME).lacks and not looked_up.releases("other")
    assert time.monotonic() - start < 5 and looked_up.not_looked_up == ["lib", "other"]


def test_offline_asks_nothing(index):
    offline = catalog(offline=True)
    assert (offline.releases("lib"), offline.not_looked_up, index.requests) == ([], ["lib"], [])


def test_nothing_slow_is_imported_for_a_shipped_library():
    code = "import sys; from torchfarm.farm.libraries import catalog; catalog(False).releases('torch')"
    code += "; print(*sys.modules)"
    assert not {"requests", "uv", "pip"} & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
