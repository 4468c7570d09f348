"""Writes every file of the report."""

from pathlib import Path
from typing import Any, NamedTuple

from torchfarm.facts.contents.lookup import Contents
from torchfarm.facts.contents.zip_file import archive_beside
from torchfarm.facts.results.index import Index, index_of
from torchfarm.facts.results.out_folder import OutFolder
from torchfarm.facts.results.records import Results
from torchfarm.facts.stack import TORCH
from torchfarm.site.atom import atom
from torchfarm.site.axes import axes_of
from torchfarm.site.badge import badge_svg
from torchfarm.site.blocks import Blocks
from torchfarm.site.junit import junit
from torchfarm.site.libraries import libraries_data, libraries_markdown
from torchfarm.site.markdown import markdown_report
from torchfarm.site.markdown_syntax import paragraphs
from torchfarm.site.page import page_html
from torchfarm.site.payload import page_data
from torchfarm.support.files import check_ours, write_atomically

# What every release has written into each file.
_SIGNS = {
    "index.html": rb'title="What broke and what was cured" href="changes.atom"',
    "table.md": rb"\A## Compatibility(?s:.*)\n### Every cell\s",
    "junit.xml": rb'\?>\s+<testsuites name="[^"]*" tests="\d+" failures="\d+" errors="\d+" skipped="\d+">'
    rb'(</testsuites>|\s+<testsuite name="not reproduced"|\s+<testsuite [^>]*><properties><property name="verdict")',
    "badge.svg": rb'role="img" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11"><title>',
    "changes.atom": rb": what broke and what was cured</title>",
}


class Site(NamedTuple):
    page: Path
    answers: Index


def open_report(out: Path) -> OutFolder:
    """Refuses a folder in which a report would replace a file that torchfarm did not write."""
    folder = OutFolder(out)
    check_ours(out, _SIGNS, "--out")
    archive_beside(out)
    return folder


def write_report(results: Results, out: Path) -> Path:
    """Writes results.json and the site, and returns the path of index.html."""
    with open_report(out).writing(results) as held:
        return write_site(held, out).page


def write_site(results: Results, out: Path) -> Site:
    """Writes all that is made from results.json."""
    check_ours(out, _SIGNS, "--out")  # a file may have come since the folder was opened
    blocks = Blocks()
    index, recommendations = _index_and_recommendations(results, out, blocks)
    axes = axes_of(index.all_entries, requested_only=bool(index.project))
    write_atomically(
        out / "table.md", paragraphs([markdown_report(index, axes), libraries_markdown(results.libraries)])
    )
    write_atomically(out / "junit.xml", junit(index))
    write_atomically(out / "badge.svg", badge_svg(index))
    write_atomically(out / "changes.atom", atom(index, results.history))
    data = page_data(index, results.history, axes, Contents.beside(out), recommendations, blocks)
    data["libraries"] = libraries_data(results.libraries, blocks)
    blocks.write(out)
    write_atomically(out / "index.html", page_html(index, axes, data))
    blocks.remove_others(out)
    return Site(out / "index.html", index)


def _index_and_recommendations(results: Results, out: Path, blocks: Blocks) -> tuple[Index, dict[str, Any] | None]:
    """Builds the index and the planner's answers.

    There are none without a torch, nor for a project, which its users install by a name that the planner lacks.
    """
    if results.project or not any(TORCH in cell.installed for cell in results.cells):
        return index_of(results), None
    # Importing the planner takes longer than writing a project's whole report.
    from torchfarm.site.recommendations import recommendations_data, sources_of

    sources = sources_of(results, out)
    return sources.index, recommendations_data(sources, blocks)
