"""Times the report of a very large matrix, or of an archive: python benchmarks/report.py [CELLS [CHECKS] | FOLDER]"""

import gzip
import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from torchfarm.facts.locks import Lock, Pin
from torchfarm.facts.results.index import index_of
from torchfarm.facts.results.records import CellResult, Check, Results, now
from torchfarm.facts.results.storage import read_for_answers, read_results
from torchfarm.site.site import write_report

PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def made_up_cell(number: int, checks: int) -> CellResult:
    versions = {"torch": f"2.{number // 100}.0", "xformers": f"0.0.{number // 5 % 20}", "triton": "3.1.0"}
    python = f"3.{10 + number % 5}"
    packages = versions | {f"library-{place}": f"1.{number % 7}" for place in range(30)}
    pins = tuple(Pin(name=name, version=version, hashes=("0" * 64,)) for name, version in packages.items())
    return CellResult(
        id=f"py{python}-torch{versions['torch']}-xformers{versions['xformers']}",
        requested={"python": python, **versions},
        installed={"python": f"{python}.1", **packages},
        status="ran",
        date=now(),
        lock=Lock(python=f"{python}.1", pins=pins),
        checks=[made_up_check(number, place) for place in range(checks)],
    )


def made_up_check(cell: int, place: int) -> Check:
    if (cell + place) % 10:
        return Check(suite=f"suite-{place}", test="test_repro", role="repro", outcome="not-affected")
    # No two tracebacks are the same, which is the worst case for the page's size.
    message = f"RuntimeError: failure {place} in cell {cell}"
    traceback = '  File "module.py", line 12, in forward\n    return attend(query, key, value)\n' * 10 + message
    return Check(
        suite=f"suite-{place}",
        test="test_repro",
        role="repro",
        outcome="reproduced",
        message=message,
        traceback=traceback,
    )


def time_page(index: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        steps = {
            "load the page": lambda: page.goto(index.as_uri()),
            "open a cell": lambda: page.evaluate("document.querySelector('.tile').click()"),
            "show all Pythons": lambda: page.evaluate("location.hash = 'python=all'"),
            "search": lambda: page.evaluate("location.hash = 'q=failure 7 in'"),
            "pick versions": lambda: page.evaluate("location.hash = 'view=versions&my.torch=2.3'"),
        }
        for name, step in steps.items():
            start = time.perf_counter()
            step()
            page.locator("[aria-busy]").wait_for(state="detached")
            page.evaluate(PAINTED)
            print(f"{name}: {time.perf_counter() - start:.2f} s")


def main(cells: int = 2000, checks: int = 40) -> None:
    results = Results(cells=[made_up_cell(number, checks) for number in range(cells)])
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        index = write_report(results, Path(folder))
        seconds, size = time.perf_counter() - start, index.stat().st_size / 1e6
        print(f"write {cells} cells of {checks} checks: {seconds:.2f} s, index.html {size:.1f} MB")
        time_page(index)


def time_archive(archive: Path) -> None:
    print(f"kept in git: {sum(path.stat().st_size for path in archive.rglob('*')) / 1e6:.1f} MB")
    start = time.perf_counter()
    index_of(read_for_answers(archive))
    print(f"load the index: {time.perf_counter() - start:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        index = write_report(read_results(archive), Path(folder))
        page = index.read_bytes()
        print(f"index.html: {len(page) / 1e6:.1f} MB, {len(gzip.compress(page)) / 1e6:.2f} MB compressed")
        time_page(index)


if __name__ == "__main__":
    if sys.argv[1:] and Path(sys.argv[1]).is_dir():
        time_archive(Path(sys.argv[1]))
    else:
        main(*map(int, sys.argv[1:]))
