"""Where the built-in files are: inside the wheel, or in the checkout of an editable install."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parents[1]

MATRIX = _ROOT / "matrix.yaml"
SUITES = _ROOT / "suites"
GATE = SUITES / "no-kernel-image"
DOCKERFILES = _ROOT / "dockerfiles"
ANYATTN = _ROOT / "packages/anyattn/src/anyattn"
PUBLISHED_RESULTS = _ROOT / "reports/published"
CELL_RUNNER = _PACKAGE.parent / "torchfarm_cell"
