"""Locks and refusals are kept until the index changes, and every change that matters is seen."""

import json
import random
import shutil
from dataclasses import replace
from datetime import date

import pytest
from kit import wheels
from kit.project import Project

from torchfarm.facts.systems import WINDOWS
from torchfarm.farm.matrix.records import Block, Cell
from torchfarm.farm.matrix.values import parse_value
from torchfarm.farm.resolve import lock_cache
from torchfarm.farm.resolve.index_settings import IndexSettings
from torchfarm.farm.resolve.package_index import PackageIndex
from torchfarm.farm.resolve.question import Question

RESOLVING = "pip compile --format"


def plan(project, code=0):
    """Returns each cell's packages or the reason why it has none, and the resolver's command lines."""
    log = project.call("plan", "--out", "plan.json", "--verbose", code=code).stderr
    found = []
    for cell in json.loads((project.folder / "plan.json").read_text())["cells"]:
        pins = cell["lock"]["pins"] if cell["lock"] else []
        versions = {pin["name"]: pin["version"] for pin in pins if pin["name"] not in wheels.PYTEST_AND_ITS_NEEDS}
        found.append(versions or (cell["result"] and cell["result"]["reason"]))
    return found, [line for line in log.splitlines() if RESOLVING in line]


def answers(project):
    cells = json.loads((project.folder / "plan.json").read_text())["cells"]
    return [(cell["lock"], cell["result"] and cell["result"]["why"], cell["systems"]) for cell in cells]


@pytest.fixture(autouse=True)
def releases(index):
    """The newest addon is given up for the sake of helper, which is then in no lock."""
    index.add("core", "1.0.0", "2.0.0")
    index.add("addon", "1.0.0")
    index.add("addon", "2.0.0", requires=["helper"])
    index.add("helper", "1.0.0", tag="cp36-cp36m-any")


def test_a_quiet_night_needs_only_the_locks_folder_and_no_resolver(project, index):
    project.matrix("core: 1.0.0, addon: [auto, 2.0.0]", "core: 9.0.0", top="resolve_for: all")
    first, _ = plan(project)
    before = answers(project)
    assert [isinstance(each, str) for each in first] == [False, True, True]
    for folder in (project.home / "farm-1").iterdir():
        if folder.name != "locks":
            shutil.rmtree(folder)
    index.requests.clear()
    assert plan(project) == (first, [])
    assert answers(project) == before
    assert len(index.requests) == len(set(index.requests))


def test_a_change_of_a_package_that_is_in_no_lock_is_seen(project, index):
    project.matrix("core: 1.0.0, addon: [auto, 2.0.0]")
    without = plan(project)[0]
    assert without[0] == {"core": "1.0.0", "addon": "1.0.0"}
    assert "helper 1.0.0 has no wheel" in without[1]
    index.add("helper", "1.0.0")  # a new wheel of an old release
    assert plan(project)[0] == [{"core": "1.0.0", "addon": "2.0.0", "helper": "1.0.0"}] * 2
    index.add("helper", "1.0.0", yanked=True)
    assert plan(project)[0][0] == without[0]


def test_a_release_just_after_uv_has_looked_is_not_lost(project, index):
    index.add("helper", "1.0.0")

    def release_after_the_first_look(path):
        if path.endswith("/helper/") and index.requests.count(path) == 2:
            index.add("helper", "1.1.0")

    index.fault = release_after_the_first_look
    project.matrix("addon: 2.0.0")
    plan(project)
    assert plan(project)[0] == [{"addon": "2.0.0", "helper": "1.1.0"}]


def test_a_changed_pin_is_resolved_from_uvs_cache_only_if_that_holds_everything(project, index):
    project.matrix("core: 1.0.0", "addon: 1.0.0")
    plan(project)
    project.matrix("core: 1.0.0, addon: 1.0.0")
    found, commands = plan(project)
    assert found == [{"core": "1.0.0", "addon": "1.0.0"}]
    assert {line.split()[-1] for line in commands} == {"--offline"}
    project.matrix("core: auto, addon: 1.0.0")  # offline, uv would settle for the core whose metadata it has
    assert plan(project)[0] == [{"core": "2.0.0", "addon": "1.0.0"}]


def test_a_blank_page_that_only_uv_was_sent_is_not_kept(project, index):
    project.matrix("core: 1.0.0")
    # The first request is torchfarm's own.
    index.fault = lambda path: b"<html></html>" if path.endswith("/core/") and index.requests.count(path) > 1 else None
    plan(project, code=3)
    index.fault = lambda path: None
    assert plan(project)[0] == [{"core": "1.0.0"}]


def test_kept_answers_are_those_of_an_empty_home_whatever_happens_to_the_index(project, index, tmp_path_factory):
    chance = random.Random(25)
    names = ["addon", "core", "helper", "extra"]
    blocks = "addon: [auto, latest], core: [1.0.0, none]", "core: 2.0.0, addon: auto, helper: 1.0.0, force: true"
    project.matrix(*blocks, top="resolve_for: windows")
    plan(project)
    seen = []
    for night in range(5):
        place = chance.randrange(len(names))
        needs = [f"{name}>={chance.randint(1, 2)}" for name in names[place + 1 :] if chance.random() < 0.5]
        index.add(
            names[place], f"3.{night}.0", requires=needs, tag=chance.choice(["py3-none-any", "py3-none-win_amd64"])
        )
        ours = [name for name in index.files if name.partition("-")[0] in names]
        index.files[chance.choice(ours)]["yanked"] ^= True
        fresh = Project(tmp_path_factory.mktemp("fresh"), index)
        fresh.matrix(*blocks, top="resolve_for: windows")
        assert plan(project)[0] == plan(fresh)[0]
        assert answers(project) == answers(fresh)
        seen.append(repr(answers(project)))
    assert len(set(seen)) > 2


def test_each_input_of_a_question_names_another_entry():
    def question(axes=("core", "addon"), **settings):
        values = {name: parse_value("auto") for name in axes}
        return Question(Cell("id", "default", values, Block(**{"packages": [], **settings})), {})

    settings = {"packages": ["x"], "force": True, "prerelease": True, "from_source": ["x"], "as_of": date(2024, 1, 1)}
    settings |= {"indexes": ["x"], "build_constraints": ("x",)}
    fields = {"pins": {"x": "1"}, "force": True, "constraints": ("x",), "system": WINDOWS, "preferred": {"x": "1"}}
    questions = [question(), question(("addon", "core")), *(question(**{key: settings[key]}) for key in settings)]
    questions += [replace(question(), **{key: fields[key]}) for key in fields]
    assert len({each.cache_key for each in questions}) == len(questions)
    assert question(name="x", env={"A": "b"}, simulate_gpus=("sm_75",)).cache_key == question().cache_key


def test_other_settings_or_an_edit_of_the_resolver_name_another_entry(tmp_path, monkeypatch):
    source = tmp_path / "farm/resolve/solver.py"
    source.parent.mkdir(parents=True)
    monkeypatch.setattr(lock_cache, "_PACKAGE", tmp_path)
    monkeypatch.setattr(lock_cache, "_tools_digest", lock_cache._tools_digest.__wrapped__)
    entries = set()
    for code, settings in ("aa", "ab", "ba", "aa"):
        source.write_text(code)
        entries.add(lock_cache.path_for(tmp_path, PackageIndex(IndexSettings([], [], {}, True, settings))))
    assert len(entries) == 3
