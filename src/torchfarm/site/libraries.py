"""The newest release of each library that works with each torch, for the terminal, for Markdown and for the page."""

from collections.abc import Sequence
from typing import Any, Literal

from torchfarm.facts.results.library_searches import IN_WORDS, JobOutcome, LibrarySearch, places_in_words
from torchfarm.facts.results.targets import Target
from torchfarm.facts.results.version_order import series, version_key
from torchfarm.site.blocks import Blocks
from torchfarm.site.markdown_syntax import escaped, paragraphs, table
from torchfarm.support.grouping import grouped
from torchfarm.support.text import printable

_MOST_BYTES_IN_THE_PAGE = 30_000
_Shown = JobOutcome | Literal["none-works", "none-installs"]
_WORDS = IN_WORDS | {"none-works": "no release works", "none-installs": "no release installs"}
_METHOD = (
    "Each release ran one small job with random weights, on Linux. The GPUs were simulated, so a library's own "
    "precompiled kernels were only seen to launch."
)


def libraries_text(searches: Sequence[LibrarySearch]) -> str:
    lines = []
    for torch, together in grouped(searches, lambda search: search.torch).items():
        width = max(len(search.library) for search in together)
        lines.append(f"torch {torch}, Python {together[0].python}")
        lines += (f"  {search.library:{width}}  {_in_full(search)}" for search in together)
    return "\n".join(lines)


def libraries_markdown(searches: Sequence[LibrarySearch]) -> str:
    if not searches:
        return ""
    libraries = sorted({search.library for search in searches})
    lines = []
    for torch, together in grouped(_newest_first(searches), lambda search: series(search.torch)).items():
        answers = {search.library: _in_brief(search) for search in together}
        lines.append([torch, *(answers.get(library, "not run") for library in libraries)])
    heading = "### The newest release of each library that works\n"
    return paragraphs([heading, table(["torch", *libraries], lines), f"{escaped(_METHOD)}\n"])


def libraries_data(searches: Sequence[LibrarySearch], blocks: Blocks) -> dict[str, Any] | None:
    if not searches:
        return None
    targets = sorted({Target(name) for search in searches for name in search.targets}, key=lambda each: each.order)
    data = {
        "method": _METHOD,
        "words": _WORDS,
        "targets": [{"name": each.name, "title": each.title, "cards": each.cards} for each in targets],
        "searches": [_search_data(search) for search in _newest_first(searches)],
    }
    return blocks.add_if_larger(data, _MOST_BYTES_IN_THE_PAGE)


def _search_data(search: LibrarySearch) -> dict[str, Any]:
    fields = search.model_dump(mode="json")
    for finding in (finding for trial in fields["trials"] for finding in trial["findings"]):
        finding |= {name: printable(finding[name]) for name in ("message", "traceback")}
    return fields | {"answers": {target: _answer(search, target) for target in search.targets}}


def _newest_first(searches: Sequence[LibrarySearch]) -> list[LibrarySearch]:
    return sorted(searches, key=lambda search: version_key(series(search.torch)), reverse=True)


def _answer(search: LibrarySearch, target: str) -> tuple[str | None, _Shown]:
    """Gives the release that stands for a target, if one does, and its outcome."""
    answer = search.answer_on(target)
    if answer is None:
        return None, "none-works" if search.trials else "none-installs"
    trial, finding = answer
    return (None if finding.outcome == "no-kernels" else trial.version), finding.outcome


def _in_full(search: LibrarySearch) -> str:
    parts = []
    for (version, outcome), targets in grouped(search.targets, lambda target: _answer(search, target)).items():
        words = " ".join(filter(None, [version, _WORDS[outcome]]))
        parts.append(f"{words} on {places_in_words(targets)}")
    return "; ".join(parts)


def _in_brief(search: LibrarySearch) -> str:
    """Gives one release where all targets agree, and otherwise each with its targets."""
    answers = {target: _answer(search, target) for target in search.targets}
    releases = {
        target: "?" if outcome == "no-answer" else version or "none"
        for target, (version, outcome) in answers.items()
        if outcome != "no-kernels"
    }
    alike = grouped(releases, releases.__getitem__)
    if len(alike) == 1:
        return next(iter(alike))
    return "; ".join(f"{words} on {', '.join(Target(each).title for each in alike[words])}" for words in alike)
