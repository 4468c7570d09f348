"""Writes every file of the report."""

from pathlib import Path

from torchfarm.files import write_atomically
from torchfarm.report.page import page
from torchfarm.report.rows import rows_of
from torchfarm.results.records import Results
from torchfarm.results.storage import write_results


def write_report(results: Results, out: Path) -> Path:
    """Returns the path of index.html."""
    write_results(results, out / "results.json")
    rows = rows_of(results)
    write_atomically(out / "index.html", page(results, rows))
    return out / "index.html"
