import pytest

from torchfarm.facts.suite_file import read_knowledge
from torchfarm.farm.suites.catalog import take_catalog
from torchfarm.farm.suites.records import Sources
from torchfarm.farm.suites.selection import only_suites
from torchfarm.support.errors import BadInput

REPORTED = "title: A DLL is missing\nsignatures: WinError 126\nsource: https://example.org/1\n"
TESTED = {
    "bug/suite.yaml": "title: A bug\nsignatures: the bug\n",
    "bug/test_bug.py": "def test_repro():\n    pass\n",
}


@pytest.fixture
def catalog_of(tmp_path_factory):
    def take(files):
        project = tmp_path_factory.mktemp("project")
        for name, text in (TESTED | files).items():
            (project / "suites" / name).parent.mkdir(parents=True, exist_ok=True)
            (project / "suites" / name).write_text(text)
        return take_catalog(Sources([project / "suites"], project), tmp_path_factory.mktemp("snapshot"))

    return take


def test_it_is_known_and_marked_but_never_run(catalog_of):
    catalog = catalog_of({"dll/suite.yaml": REPORTED})
    assert list(catalog.suites) == ["bug"]
    assert {name: each.has_test for name, each in catalog.knowledge.items()} == {"bug": True, "dll": False}


def test_it_cannot_claim_a_test(catalog_of, tmp_path):
    boast = f"{REPORTED}has_test: true\n"
    (tmp_path / "suite.yaml").write_text(boast)
    assert not read_knowledge(tmp_path / "suite.yaml").has_test
    assert not catalog_of({"dll/suite.yaml": boast, "dll/helper.py": ""}).knowledge["dll"].has_test


def test_it_needs_a_source(catalog_of):
    with pytest.raises(BadInput, match=r"dll.suite\.yaml: has no test, so it needs a `source`"):
        catalog_of({"dll/suite.yaml": "title: A DLL is missing\nsignatures: WinError 126\n"})


def test_a_draft_or_a_file_above_other_suites_is_passed_over(catalog_of):
    catalog = catalog_of({"draft/suite.yaml": "title: To do\n", "suite.yaml": "title: All\nsignatures: any error\n"})
    assert list(catalog.knowledge) == ["bug"]


@pytest.mark.parametrize("text", ["tasks: [mmlu]\n", "- title: a list\n", "a: 1\n---\nb:\n  title: inner\n"])
def test_a_data_file_of_the_same_name_is_passed_over(catalog_of, text):
    assert list(catalog_of({"data/suite.yaml": text}).knowledge) == ["bug"]


def test_adding_a_built_in_one_reruns_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("torchfarm.support.bundled.SUITES", tmp_path / "suites")
    digests = []
    for files in (TESTED, {"dll/suite.yaml": REPORTED, "other/test_other.py": ""}):
        for name, text in files.items():
            (tmp_path / "suites" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "suites" / name).write_text(text)
        sources = Sources([tmp_path / "suites"], tmp_path / "suites")
        digests.append(take_catalog(sources, tmp_path / f"snapshot{len(digests)}").suites["bug"].digest)
    assert digests[0] == digests[1]


def test_it_is_chosen_with_others_but_not_alone(catalog_of):
    catalog = catalog_of({"dll/suite.yaml": REPORTED})
    assert sorted(only_suites(catalog, []).knowledge) == ["bug", "dll"]
    assert list(only_suites(catalog, ["bug"]).knowledge) == ["bug"]
    with pytest.raises(BadInput, match="--suite dll: has no test to run"):
        only_suites(catalog, ["dll"])
