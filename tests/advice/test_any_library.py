"""Libraries that the catalog lacks are read on the user's index, which is a loopback one here."""

import json
import os

import pytest
from advice_samples import call, traceback
from kit import wheels

NO_WICK = "ImportError: cannot import name 'Wick' from 'lantern.parts' (/srv/env/site-packages/lantern/{}.py)"
IN_OWN_CODE = 'Traceback (most recent call last):\n  File "tune.py", line 4, in <module>\n    {}\n'


@pytest.fixture
def diagnosed(project, monkeypatch, read_once):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(project.folder)
    return lambda text, *options: json.loads(call("diagnose", "-", "--json", *options, text=text).stdout)


@pytest.fixture
def lantern(index):
    index.add("lantern", "1.0", "1.1", files={"lantern/parts.py": "class Wick: pass"})
    index.add("lantern", "2.0", "2.1", files={"lantern/parts.py": "class Flame: pass"})


def test_its_wheels_are_bisected(diagnosed, lantern):
    said = diagnosed(IN_OWN_CODE.format("go()") + NO_WICK.format("parts"))
    assert "dropped in 2.0" in said["matches"][0]["cause"]
    assert (said["command"], said["not_looked_up"]) == ('python -m pip install "lantern<2"', [])


def test_without_a_wheel_for_their_python_the_nearest_source_is_built_and_not_the_oldest(diagnosed, index):
    for version in ("0.1", "1.0"):
        index.publish(*wheels.sdist("lantern", version))
    index.add("lantern", "0.9", "1.0", files={"lantern/parts.py": "class Wick: pass"}, tag="cp39-none-any")
    index.add("lantern", "2.0", files={"lantern/parts.py": "class Flame: pass"})
    said = diagnosed("Python 3.12.4\n" + IN_OWN_CODE.format("go()") + NO_WICK.format("parts"))
    assert said["command"] == 'python -m pip install "lantern<2"'


def test_a_path_that_the_wheel_lacks_shows_a_stranger(diagnosed, lantern):
    said = diagnosed(IN_OWN_CODE.format("go()") + NO_WICK.format("parts/__init__"))
    assert said["matches"] and said["command"] is None


def test_offline_asks_no_index_and_says_what_it_could_not_look_up(diagnosed, lantern, index):
    text = IN_OWN_CODE.format("go()") + NO_WICK.format("parts")
    said = diagnosed(text, "--offline")
    assert (said["command"], said["not_looked_up"], index.requests) == (None, ["lantern"], [])
    assert (
        "Not looked up, for want of a package index: lantern." in call("diagnose", "-", "--offline", text=text).stdout
    )


def test_an_index_that_fails_is_said_too(diagnosed, lantern, index):
    index.fault = lambda path: 403
    said = diagnosed(IN_OWN_CODE.format("go()") + NO_WICK.format("parts"))
    assert (said["command"], said["not_looked_up"]) == (None, ["lantern"])


@pytest.mark.parametrize("module", ["apex", "clip", "ldm", "utils"])
@pytest.mark.parametrize("source", ["import {}", "from {} import load", "from {}.tools import load"])
def test_a_strangers_package_of_the_modules_name_is_never_named(diagnosed, index, module, source):
    index.add(module, "1.0", code="def unrelated(): pass")
    said = diagnosed(IN_OWN_CODE.format(source.format(module)) + f"ModuleNotFoundError: No module named '{module}'")
    assert said["matches"]
    assert module not in (said["command"] or "").split()


@pytest.mark.parametrize(("file", "is_upgraded"), [("io", True), ("other", False)])
def test_the_library_that_asks_for_a_removed_module_is_upgraded_if_the_index_has_its_file(
    diagnosed, index, file, is_upgraded
):
    index.add("lantern", "1.2", files={"lantern/io.py": "from torch._six import inf"})
    index.add("lantern", "1.3", "1.4", files={"lantern/io.py": "from torch import inf"})
    error = traceback("ModuleNotFoundError: No module named 'torch._six'", (f"lantern/{file}.py", "<module>", "go()"))
    command = diagnosed(f"torch==2.8.0\nlantern==1.2\n{error}")["command"] or ""
    assert (command == "python -m pip install torch==2.8.0 lantern==1.3") == ("lantern" in command) == is_upgraded


@pytest.mark.parametrize(("last_day", "release"), [("2022-01-01", "1.5"), ("2021-01-01", "1.3")])
def test_a_library_that_misses_a_name_of_python_goes_to_a_release_of_that_pythons_time(
    diagnosed, index, last_day, release
):
    mended = {"lantern/io.py": "from collections.abc import Mapping"}
    index.add("lantern", "1.2", files={"lantern/io.py": "from collections import Mapping"})
    index.add("lantern", "1.3", "1.4", files=mended, day="2020-06-01")
    index.add("lantern", "1.5", "1.6", files=mended, day=last_day)
    error = traceback("ImportError: cannot import name 'Mapping' from 'collections'", ("lantern/io.py", "<module>", ""))
    assert diagnosed(error)["command"] == f"python -m pip install lantern=={release}"


def test_the_asker_is_not_sent_to_a_release_that_only_moved_the_name_to_another_file(diagnosed, index):
    index.add("lantern", "1.0", files={"lantern/parts.py": "class Wick: pass"}, day="2010-01-01")
    index.add("lantern", "2.0", "2.1", files={"lantern/parts.py": ""}, day="2021-01-01")
    use = "from lantern.parts import Wick"
    index.add("lamp", "1.0", files={"lamp/io.py": use})
    index.add("lamp", "1.1", files={"lamp/io.py": "", "lamp/app.py": use})
    index.add("lamp", "1.2", files={"lamp/io.py": "", "lamp/app.py": ""}, day="2021-01-01")
    error = traceback(NO_WICK.format("parts"), ("lamp/io.py", "<module>", use))
    assert diagnosed(f"lamp==1.0\nlantern==2.1\n{error}")["command"] == "python -m pip install lamp==1.2"
