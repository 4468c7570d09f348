"""`torchfarm report`: merges stored results and renders them."""

from pathlib import Path
from typing import Annotated

import typer

from torchfarm.errors import BadInput


def report(
    results: Annotated[list[Path], typer.Argument(help="Results files, or the folders that hold them.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the report to.")],
    previous: Annotated[
        Path | None, typer.Option(metavar="RESULTS", help="Earlier results, to show what broke and what was cured.")
    ] = None,
) -> None:
    """Merge result files and render the report."""
    from torchfarm.report.site import write_report
    from torchfarm.report.terminal import print_table
    from torchfarm.results.changes import with_history
    from torchfarm.results.merge import merge
    from torchfarm.results.storage import read_results

    for place in (out, *out.parents):
        if place.exists() and not place.is_dir():
            raise BadInput(f"--out {out}: {place} is a file. Name a folder.")
    merged = merge(map(read_results, results))
    if previous:
        merged = with_history(merged, read_results(previous))
    index = write_report(merged, out)
    print_table(merged)
    print(f"Report: {index}")
