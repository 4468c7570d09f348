import json
from datetime import date

import pytest
from kit.project import PYTHON

from torchfarm.facts.results.records import CellResult


def record_of(**fields):
    return CellResult.model_validate({"id": "a", **fields}).why.model_dump(exclude_none=True)


@pytest.mark.parametrize(
    ("sentence", "record"),
    [
        (
            "torch 2.9.1 has no wheel for Python 3.8",
            {"kind": "no-wheel", "package": "torch", "version": "2.9.1", "python": "3.8"},
        ),
        ("ghost is not on the package index", {"kind": "not-on-index", "package": "ghost"}),
        ("core has no release 9.9 with a Linux wheel", {"kind": "no-release", "package": "core", "version": "9.9"}),
        ("core has no release with a Linux wheel", {"kind": "no-release", "package": "core"}),
        (
            "core 2.0.0 was not yet released on 2021-01-01",
            {"kind": "not-yet-released", "package": "core", "version": "2.0.0", "as_of": date(2021, 1, 1)},
        ),
        (
            "addon 0.0.2 needs core>=2,<3, but the cell has core==1.0.0",
            {"kind": "conflict", "package": "addon", "version": "0.0.2", "needs": "core>=2,<3"},
        ),
        ("core 2.0.0 was not yet released on 2021-99-99", {"kind": "unknown"}),
        ("words that no release wrote", {"kind": "unknown"}),
        (None, {"kind": "unknown"}),
    ],
)
def test_an_early_sentence_becomes_a_record(sentence, record):
    assert record_of(status="unresolvable", reason=sentence) == {"stage": "resolve", **record}


def test_the_stage_is_the_last_that_began():
    built = record_of(status="install-failed", reason="xformers 0.0.26 failed to build: error: no nvcc")
    assert built == {"stage": "install", "kind": "build-failed", "package": "xformers", "version": "0.0.26"}
    trouble = record_of(status="error", reason="a is not on the package index", stages={"resolve": 1, "test": 2})
    assert trouble == {"stage": "test", "kind": "farm-error"}


def test_a_stored_record_outranks_the_sentence_and_keeps_what_a_later_release_added():
    later = {"stage": "resolve", "kind": "no-build-for-this-system", "system": "windows"}
    assert record_of(status="unresolvable", reason="a is not on the package index", why=later) == later


def test_the_resolver_gives_its_reasons_as_records(project, index):
    index.add("core", "1.0.0", "2.0.0")
    index.add("addon", "0.0.2", requires=["core==2.0.0"])
    index.add("old", "1.0.0", tag="cp36-cp36m-any")
    index.add("needy", "1.0.0", requires=["old"])
    project.matrix("old: latest", "core: 9.9", "ghost: auto", "core: 1.0.0, addon: 0.0.2", "needy: 1.0.0")
    project.call("plan", "--out", "plan.json")
    cells = json.loads((project.folder / "plan.json").read_text())["cells"]
    assert [list(filter(None, cell["result"]["why"].values())) for cell in cells] == [
        ["resolve", "no-wheel", "old", "1.0.0", PYTHON],
        ["resolve", "no-release", "core", "9.9"],
        ["resolve", "not-on-index", "ghost"],
        ["resolve", "conflict", "addon", "0.0.2", "core==2.0.0"],
        ["resolve", "no-wheel", "old", "1.0.0", PYTHON],
    ]
