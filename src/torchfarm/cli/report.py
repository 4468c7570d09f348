"""`torchfarm report`."""

from pathlib import Path
from typing import Annotated

import typer

from torchfarm.cli import options
from torchfarm.cli.ending import exit_code, publish, strict_exit_code
from torchfarm.cli.options import FailOn
from torchfarm.facts.contents.folders import is_archive, to_carry, write_into
from torchfarm.facts.results.archiving import add_to_archive
from torchfarm.facts.results.changes import marked, replacing, with_history
from torchfarm.facts.results.merge import check_comparable, merge
from torchfarm.facts.results.out_folder import OutFolder
from torchfarm.facts.results.previous import read_previous
from torchfarm.facts.results.records import Results
from torchfarm.facts.results.storage import read_results
from torchfarm.site.site import open_report
from torchfarm.support.errors import BadInput
from torchfarm.support.text import counted


def report(
    results: Annotated[list[Path], typer.Argument(help="Results files, or the folders that hold them.")],
    out: Annotated[Path | None, typer.Option("--out", metavar="DIR", help="The folder to write to.")] = None,
    previous: options.Previous = None,
    fail_on: Annotated[
        options.FailOn | None,
        typer.Option("--fail-on", help="What makes the exit code 1. Default: never; with --strict, failure."),
    ] = None,
    details: options.Details = False,
    strict: options.Strict = False,
    archive: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Merge them into the results that this folder keeps for git.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="With --archive: drop its other cells. Its history goes on.")
    ] = False,
) -> None:
    _check_options(results, out, archive, replace)
    site = open_report(out) if out else None
    folders = [folder for folder in (out, archive) if folder]
    merged, baseline = _merge_with_history(results, site, previous)
    contents = to_carry([*results, *folders], previous)
    if archive:
        merged = add_to_archive(merged, archive, replace)
        cells = {cell.id for cell in merged.cells}
        print(f"Archive: {archive} holds {counted(len(cells), 'cell')}.")
    for folder in folders:
        write_into(folder, contents)
    if site:
        publish(merged, site, details=details)
    raise typer.Exit(_choose_exit_code(merged, baseline, fail_on, strict))


def _check_options(sources: list[Path], out: Path | None, archive: Path | None, replace: bool) -> None:
    if out is None and archive is None:
        raise BadInput("Missing option '--out'. Name a folder for the report, or one for --archive.")
    if replace and archive is None:
        raise BadInput("--replace is about an archive. Give --archive DIR too.")
    if all(map(is_archive, sources)):
        raise BadInput("A zip file holds no results. Name a results file too, or its folder.")


def _merge_with_history(sources: list[Path], site: OutFolder | None, previous: str | None) -> tuple[Results, Results]:
    """Returns the merged results, and the baseline that they were compared with."""
    merged = merge(read_results(path) for path in sources if not is_archive(path))
    baseline = Results()
    if previous:
        baseline = read_previous(previous)
        check_comparable(baseline, merged)
        merged = with_history(marked(merged, unreported=False), baseline)
    if site:
        site.forget_other_projects(merged)
    return replacing(merged, site.earlier if site else Results()), baseline


def _choose_exit_code(results: Results, baseline: Results, fail_on: FailOn | None, strict: bool) -> int:
    if fail_on is None:
        fail_on = FailOn.failure if strict else FailOn.never
    code = exit_code(results, baseline, fail_on)
    if strict:
        code |= strict_exit_code(results, baseline)
    return code
