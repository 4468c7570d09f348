import pytest
from kit.project import check, outcomes

from torchfarm.facts.suite_file import read_knowledge
from torchfarm.support.errors import BadInput

NEEDS_TINY = """
    import tiny

    def test_repro():
        raise ValueError("the bug")

    def test_fix():
        assert tiny
"""
KNOWLEDGE = "title: A bug\nkind: usage\nsignatures: 'the bug'\nrequires: Tiny\n"


@pytest.mark.parametrize("isolation", ["test", "session"])
def test_a_suite_is_not_even_imported_where_its_package_is_absent(project, index, isolation):
    index.add("tiny", "1.0")
    project.matrix('tiny: ["1.0", none]', top=f"isolation: {isolation}")
    project.write({"suites/bug/suite.yaml": KNOWLEDGE, "suites/bug/test_bug.py": NEEDS_TINY})
    with_tiny, without = sorted(project.run().values(), key=lambda cell: "tiny" not in cell["installed"])
    assert outcomes(with_tiny) == {"test_passes": "passed", "test_repro": "reproduced", "test_fix": "passed"}
    assert outcomes(without) == {"test_passes": "passed", "test_repro": "skipped", "test_fix": "skipped"}
    assert check(without, "test_fix")["message"] == "tiny is not installed"


def test_a_session_with_no_suite_left_does_not_start_and_still_probes_the_axes(project, index):
    index.add("other", "1.0", code="raise ImportError('other is broken')")
    project.write({"suites/bug/suite.yaml": KNOWLEDGE, "suites/bug/test_bug.py": NEEDS_TINY})
    project.write({"suites/conftest.py": "raise SystemExit('pytest started')"})
    project.matrix('other: "1.0"', top="isolation: session")
    (cell,) = project.run(code=1).values()
    assert outcomes(cell) == {"test_repro": "skipped", "test_fix": "skipped", "import other": "failed"}


def test_a_version_in_requires_is_refused(tmp_path):
    path = tmp_path / "suite.yaml"
    path.write_text("title: A bug\nrequires: [torch>=2]\n")
    with pytest.raises(BadInput, match="Give the name alone"):
        read_knowledge(path)
