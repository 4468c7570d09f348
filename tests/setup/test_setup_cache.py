"""`setup` resolves from uv's cache of files, and still sees the index as it is."""

import pytest
from kit import wheels
from kit.setting_up import set_up


@pytest.fixture(autouse=True)
def like_a_mirror(index):
    index.cache_headers = False


def test_no_file_is_fetched_or_built_again(repository, index):
    index.publish(*wheels.sdist("plain", "1.0"))
    repository.write({"requirements.txt": "colours\nplain\n"})
    first = set_up(repository, "--dry-run")["packages"]
    index.requests.clear()
    assert set_up(repository, "--dry-run")["packages"] == first == {"colours": "1.1", "plain": "1.0"}
    assert "/simple/plain/" in index.requests
    assert not [path for path in index.requests if "plain-1.0" in path]


def test_a_yank_and_a_new_release_are_seen(repository, index):
    assert set_up(repository, "--dry-run")["packages"] == {"colours": "1.1"}
    index.files["colours-1.1-py3-none-any.whl"]["yanked"] = True
    assert set_up(repository, "--dry-run")["packages"] == {"colours": "1.0"}
    index.add("colours", "1.2", day="2023-02-01", code="def blend(): pass")
    assert set_up(repository, "--dry-run")["packages"] == {"colours": "1.2"}
