"""Times the report of a very large matrix: python benchmarks/report.py [CELLS] [CHECKS]"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from torchfarm.locks.records import Lock, Pin
from torchfarm.report.site import write_report
from torchfarm.results.records import CellResult, Check, Results, now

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


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
