"""Measures `torchfarm report` and its page: python benchmarks/report.py [PART...] [--times N] [--checks N]

The parts are `command` (time and peak memory), `page` (bytes and time in Chromium) and `small` (the report that ends a
run of four cells). `--times 10` repeats every cell of the published results, and `--checks 2` every check. Needs POSIX.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlparse
from urllib.request import url2pathname

from torchfarm.facts.results.records import CellResult, Check, PlannedCell, Results
from torchfarm.facts.results.storage import read_results, write_results
from torchfarm.support.bundled import PUBLISHED_RESULTS

PARTS = ("command", "page", "small")
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
# A run has imported the farm by the time that it reports.
END_OF_A_RUN = """
import gc, sys, time
from pathlib import Path
gc.disable()
import torchfarm.cli.main, torchfarm.farm.run.farm
from torchfarm.facts.results.storage import read_results
results = read_results(Path(sys.argv[1]))
start = time.process_time()
from torchfarm.cli.ending import publish
from torchfarm.site.site import open_report
publish(results, open_report(Path(sys.argv[1])))
print(time.process_time() - start, start)
"""

Cell = TypeVar("Cell", bound=PlannedCell)


def repeated(cells: list[Cell], times: int) -> list[Cell]:
    return [*cells, *(cell.model_copy(update={"id": f"{cell.id}-{n}"}) for n in range(1, times) for cell in cells)]


def write_enlarged(folder: Path, times: int, checks: int) -> None:
    results = read_results(PUBLISHED_RESULTS)
    for cell in results.cells:
        cell.checks += [
            each.model_copy({"test": f"{each.test}[{n}]"}) for n in range(1, checks) for each in cell.checks
        ]
    results.cells, results.planned = repeated(results.cells, times), repeated(results.planned, times)
    folder.mkdir()
    write_results(results, folder / "results.json")
    shutil.copy(PUBLISHED_RESULTS / "contents.zip", folder)


def time_command(label: str, source: Path, out: Path) -> None:
    start = time.perf_counter()
    command = [sys.executable, "-m", "torchfarm", "report", str(source), "--out", str(out)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        lines = len(process.stdout.readlines())
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The report failed.")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    times = f"{time.perf_counter() - start:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU)"
    print(f"{label}: {times}, {megabytes:.0f} MB, {lines} lines printed")


def time_page(index: Path) -> None:
    from playwright.sync_api import sync_playwright  # it would count towards the children's peak memory

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        sizes: list[int] = []
        page.on("request", lambda request: sizes.append(os.path.getsize(url2pathname(urlparse(request.url).path))))
        steps = {
            "load the page": lambda: page.goto(index.as_uri()),
            "open a cell": lambda: page.evaluate("document.querySelector('.tile').click()"),
            "show all Pythons": lambda: page.evaluate("location.hash = 'python=all'"),
            "search": lambda: page.evaluate("location.hash = 'q=no kernel image'"),
            "pick versions": lambda: page.evaluate("location.hash = 'view=versions&my.torch=2.3'"),
        }
        for name, step in steps.items():
            sizes.clear()
            start = time.perf_counter()
            step()
            page.evaluate(PAINTED)
            page.wait_for_selector("[aria-busy]", state="detached")
            page.evaluate(PAINTED)
            print(f"{name}: {time.perf_counter() - start:.2f} s, {sum(sizes) / 1e6:.2f} MB loaded")


def time_small_run(folder: Path) -> None:
    checks = [Check(suite="tests", test=f"test_{n}", role="check", outcome="passed") for n in range(20)]
    versions = [{"python": "3.12", "torch": f"2.{minor}.0"} for minor in range(4, 8)]
    cells = [
        CellResult(id=f"torch{each['torch']}", requested=each, installed=each, status="ran", checks=checks)
        for each in versions
    ]
    write_results(Results(project="mine", cells=cells), folder / "results.json")
    outputs = [subprocess.check_output([sys.executable, "-c", END_OF_A_RUN, folder]) for _ in range(5)]
    report, before = min(tuple(map(float, output.split()[-2:])) for output in outputs)
    print(f"report of four cells: {report * 1000:.0f} ms of CPU, {report / before:.2f} of the farm's own start")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--times", type=int, default=1)
    parser.add_argument("--checks", type=int, default=1)
    options = parser.parse_args()
    parts = set(options.parts or PARTS)
    if not parts.issubset(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    with tempfile.TemporaryDirectory() as name:
        folder, source = Path(name), PUBLISHED_RESULTS
        if options.times * options.checks > 1:
            source = folder / "enlarged"
            with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts at its parent's
                pool.submit(write_enlarged, source, options.times, options.checks).result()
        if parts & {"command", "page"}:
            time_command("report into a new folder", source, folder / "site")
        if "command" in parts:
            time_command("report over the last one", source, folder / "site")
        if "page" in parts:
            time_page(folder / "site/index.html")
        if "small" in parts:
            time_small_run(folder / "small")


if __name__ == "__main__":
    main()
