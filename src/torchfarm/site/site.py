"""Writes every file of the report."""

from pathlib import Path

from torchfarm.facts.contents.lookup import Contents
from torchfarm.facts.results.answer import newest_date
from torchfarm.facts.results.index import index_of
from torchfarm.facts.results.records import Results
from torchfarm.facts.results.storage import write_results
from torchfarm.site.atom import atom
from torchfarm.site.axes import axes_of
from torchfarm.site.badge import badge_svg
from torchfarm.site.contents_files import write_contents_files
from torchfarm.site.junit import junit
from torchfarm.site.markdown import markdown_report
from torchfarm.site.page import page_html
from torchfarm.site.untested import untested, untested_in_words
from torchfarm.support.files import write_atomically


def write_report(results: Results, out: Path) -> Path:
    """Returns the path of index.html."""
    # The results go first: everything else can be made again from them.
    write_results(results, out / "results.json")
    index = index_of(results)
    axes = axes_of(index.entries, requested_only=bool(index.project))
    write_atomically(out / "table.md", markdown_report(index, axes))
    write_atomically(out / "junit.xml", junit(index.entries, index.project, untested(index.suites)))
    write_atomically(out / "badge.svg", badge_svg(index))
    feed = atom(results.history, newest_date(index.entries), index.project, untested_in_words(index.suites))
    write_atomically(out / "changes.atom", feed)
    contents = Contents.beside(out)
    write_contents_files(contents, out)
    write_atomically(out / "index.html", page_html(index, axes, results.history, contents))
    return out / "index.html"
