import pytest

from torchfarm.farm.matrix.reading import read_matrix
from torchfarm.support.errors import BadInput


def axes(folder, name):
    (folder / "matrix.yaml").write_text(f"profiles: {{default: [{{{name}: 0.7.0}}]}}")
    return read_matrix(folder / "matrix.yaml").profiles["default"][0].axes


@pytest.mark.parametrize(
    "name", ["torchrl", "botorch", "torchao", "torchx", "qtorch", "skorch", "gpytorch", "ptpython", "x-transformers"]
)
def test_a_package_that_is_named_after_another_is_an_axis(tmp_path, name):
    assert name in axes(tmp_path, name)


@pytest.mark.parametrize("name", ["torchh", "torc", "pytorch", "xformer", "tritons", "pyhton"])
def test_a_slip_is_refused(tmp_path, name):
    with pytest.raises(BadInput, match="Did you mean"):
        axes(tmp_path, name)
