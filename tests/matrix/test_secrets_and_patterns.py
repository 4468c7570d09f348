import pytest

from torchfarm.farm.matrix.reading import read_matrix
from torchfarm.support.errors import BadInput


def matrix_with(folder, top):
    path = folder / "matrix.yaml"
    path.write_text(f"profiles: {{default: {{torch: latest}}}}\n{top}\n")
    return read_matrix(path)


@pytest.mark.parametrize(
    ("pairs", "cure"),
    [
        ("GH_TOKEN:abc123", "Put a colon and a space after the name"),
        ("GH_TOKEN=abc123", "Put a colon and a space after the name"),
        ("GH_TOKEN abc123", "Put a colon and a space after the name"),
        ("GH_TOKEN=abc123, GH_TOKEN=abc123", "Keep one of them"),
        ("GH_TOKEN: *abc123", "Put quotes around it"),
        ("GH_TOKEN: *abc123!", "Put quotes around it"),
    ],
)
def test_a_mistyped_secret_is_not_quoted(project, pairs, cure):
    project.matrix("torch: latest", top=f"env: {{{pairs}}}")
    errors = project.call("run", code=2).stderr
    lines = (project.folder / "matrix.yaml").read_text().splitlines()
    assert f"matrix.yaml:{lines.index(f'env: {{{pairs}}}') + 1}:" in errors
    assert cure in errors
    (log,) = project.home.glob("farm-1/logs/*.log")
    assert "abc123" not in errors + log.read_text()


def test_leave_out_takes_paths_and_patterns(tmp_path):
    names = ["a.ckpt", ".b.ckpt", "runs/1/checkpoints", "x/y/c.pt", "data[1]", "x/kept.ckpt", "runs/1/kept"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    matrix = matrix_with(tmp_path, 'leave_out: ["*.ckpt", ./runs/*/checkpoints/, "**/*.pt", "data[1]", "*.none", gone]')
    assert [name for name in names if tmp_path / name not in matrix.leave_out] == ["x/kept.ckpt", "runs/1/kept"]


def test_a_pattern_without_quotes_gets_its_cure(tmp_path):
    with pytest.raises(BadInput, match=r"matrix.yaml:2: .*Put quotes around it"):
        matrix_with(tmp_path, "leave_out: [*.ckpt]")
