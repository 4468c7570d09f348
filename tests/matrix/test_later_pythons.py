import json

import pytest

from torchfarm.farm.matrix.reading import read_matrix
from torchfarm.farm.matrix.values import PYTHONS
from torchfarm.support.errors import BadInput

NEXT = f"3.{PYTHONS[-1].minor + 1}"


def pythons(tmp_path, typed):
    (tmp_path / "matrix.yaml").write_text(f'profiles: {{default: [{{python: "{typed}"}}]}}')
    (block,) = read_matrix(tmp_path / "matrix.yaml").profiles["default"]
    return [value.text for value in block.axes["python"]]


@pytest.mark.parametrize(("typed", "found"), [(NEXT, NEXT), (f"{NEXT}.1", f"{NEXT}.1"), (f">={NEXT}", NEXT)])
def test_a_later_python_is_taken_where_it_is_asked_for(tmp_path, typed, found):
    assert pythons(tmp_path, typed) == [found]


@pytest.mark.parametrize("typed", ["3.7", "2.7", "3.310", "<3.8"])
def test_what_can_be_no_python_of_ours_is_refused(tmp_path, typed):
    with pytest.raises(BadInput, match=r"is not a Python from 3\.8 on"):
        pythons(tmp_path, typed)


def test_a_later_python_gets_the_indexes_answer(project, index):
    index.add("core", "1.0.0", tag="cp312-cp312-any")
    index.add("core", "2.0.0")
    project.matrix(f'python: "{NEXT}", core: [1.0.0, 2.0.0]')
    project.call("plan", "--out", "plan.json")
    old, new = json.loads((project.folder / "plan.json").read_text())["cells"]
    assert old["result"]["reason"] == f"core 1.0.0 has no wheel for Python {NEXT}"
    assert new["lock"]["python"] == NEXT
