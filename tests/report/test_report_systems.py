"""Each form of the report, with runs from several systems."""

import xml.etree.ElementTree as ET

import pytest
from report_samples import cell, check, failing_test, own_test, project_cell

from torchfarm.facts.results.changes import with_history
from torchfarm.facts.results.index import index_of
from torchfarm.facts.results.records import PlannedCell, Results
from torchfarm.facts.results.tested_install import install_command
from torchfarm.facts.systems import WINDOWS
from torchfarm.site.run_table import print_table
from torchfarm.site.site import write_report

WINE = {"system": "windows", "wine": "10.0"}
RESOLVED = {"systems": {"windows": {"status": "installs"}}}
FAILS = [check(outcome="failed", message="OSError: fbgemm.dll")]


def alone(torch, *arguments, **fields):
    return cell("3.12", torch, "none", *arguments, triton="none", **fields)


def several():
    """2.4.0 breaks under Wine, 2.5.1 works on real Windows alone, and 2.6.0 was only resolved for Windows."""
    on_linux = [alone(torch, **RESOLVED) for torch in ("2.4.0", "2.5.1", "2.6.0")]
    on_windows = [alone("2.4.0", FAILS, **WINE), alone("2.5.1", FAILS, **WINE), alone("2.5.1", system="windows")]
    return Results(cells=[*on_linux, *on_windows, alone("2.7.0", system="macos")])


def of_a_project():
    passing, failing = [own_test("test_path")], [failing_test("test_path", "OSError: bad name")]
    cells = [project_cell("3.12", "2.8.0", passing), project_cell("3.12", "2.8.0", failing, system="windows")]
    return Results(project="mine", cells=cells, planned=[PlannedCell(id=cells[0].id, system="macos")])


def test_the_terminal_has_a_column_for_each_system(capsys):
    print_table(index_of(several()))
    printed = capsys.readouterr().out
    header, _, *lines = (line.split() for line in printed.splitlines()[:6])
    assert header == ["cell", "Linux", "Windows", "macOS"]
    assert ["".join(line[1:4]) for line in lines] == ["✓[✗].", "✓✓.", "✓..", "..✓"]
    said = " ".join(printed.split())
    assert "On the CPU under Windows: 1 works. On the CPU under Wine: 1 broken." in said
    assert "In square brackets: under Wine." in said


def test_a_run_under_wine_alone_says_so_in_every_file(tmp_path, capsys):
    results = with_history(Results(cells=[alone("2.4.0", FAILS, **WINE)]), Results(cells=[alone("2.4.0", **WINE)]))
    write_report(results, tmp_path)
    print_table(index_of(results))
    texts = [(tmp_path / name).read_text() for name in ("table.md", "junit.xml", "badge.svg", "changes.atom")]
    assert all("CPU under Wine" in text for text in [*texts, capsys.readouterr().out])


def test_in_markdown_a_run_takes_the_place_of_a_resolution(tmp_path):
    write_report(several(), tmp_path)
    table = (tmp_path / "table.md").read_text()
    assert "| torch | xformers | Python | Linux | Windows | macOS on Arm |" in table
    for torch, on_windows in [("2.4.0", r"\[✗\] 1"), ("2.5.1", "✓"), ("2.6.0", "○")]:
        assert f"| {torch} | none | 3.12 | ✓ | {on_windows} | ? |" in table


def test_a_projects_junit_and_badge_count_each_system_apart(tmp_path):
    write_report(of_a_project(), tmp_path)
    suites = [
        (each.get("name"), each.get("failures"), each.get("skipped"))
        for each in ET.parse(tmp_path / "junit.xml").getroot()
    ]
    name = "py3.12-torch2.8.0"
    assert suites == [(name, "0", "0"), (f"{name}+windows", "1", "0"), (f"{name}+macos", "0", "1")]
    assert ET.parse(tmp_path / "badge.svg").getroot()[0].text.split(" · ") == [
        "mine: Linux, CPU: 1 of 1 work (1 passed)",
        "CPU under Windows: 0 of 1 work (1 failed, 0 passed)",
        "CPU under macOS: 0 of 1 work",
    ]


@pytest.mark.parametrize(
    ("run", "stands"),
    [
        (alone("2.5.1", id="another-name", **WINE), True),
        (alone("2.5.1", id="another-name", force=True, **WINE), False),
        (alone("2.5.0", id=alone("2.5.1").id, **WINE), False),
        (alone("2.5.1+cu124", **WINE), False),
        (cell("3.10", "2.5.1", "none", **WINE), False),
        (cell("3.12", "2.5.1", "0.0.28", **WINE), False),
        (alone("2.5.1", status="error", **WINE), False),
    ],
)
def test_only_an_answer_for_the_same_releases_outranks_a_resolution(run, stands):
    index = index_of(Results(cells=[alone("2.5.1", **RESOLVED), run]))
    (on_linux,) = index.combinations.values()
    assert bool(index.counterpart(on_linux, WINDOWS)) == stands


def test_the_command_of_a_cuda_build_names_its_index():
    command = install_command(alone("2.8.0+cu128", system="windows"))
    assert command.endswith("install torch==2.8.0+cu128 --extra-index-url https://download.pytorch.org/whl/cu128")


@pytest.fixture
def visit(browser, tmp_path):
    page = browser.new_page()
    errors = []
    page.on("pageerror", lambda error: errors.append(error))

    def open_report(results, *fragments):
        address = write_report(results, tmp_path).as_uri()
        for fragment in fragments:
            page.goto("about:blank")
            page.goto(f"{address}#{fragment}")
            yield page

    yield open_report
    page.close()
    assert errors == []


def looks(tiles):
    return [name.removeprefix("tile ") for name in tiles.evaluate_all("all => all.map(each => each.className)")]


def test_the_site_tells_wine_from_windows_and_both_from_resolving(visit):
    pages = visit(several(), "", "os=windows", "os=linux&gpu=cpu")
    assert looks(next(pages).locator("tbody td:nth-child(3) .tile")) == ["installs", "works", "broken wine"]
    page = next(pages)
    assert looks(page.locator(".tile")) == ["installs", "works", "broken wine"]
    page.locator(".tile.wine").click()
    panel = page.locator("#cell").inner_text()
    assert "ran on a CPU under Wine" in panel and "Wine 10.0" in panel and "Dockerfile" not in panel
    assert looks(next(pages).locator(".tile")) == ["works"] * 3


@pytest.mark.parametrize("results", [several(), of_a_project(), Results(cells=several().cells[3:])])
def test_every_view_opens_on_every_system(visit, results):
    views = ["gpu=sm_86", "view=versions&my.torch=2.4", "view=failures&suite=health", "q=OSError"]
    cells = [f"cell={answer.address.replace('+', '%2B')}" for answer in index_of(results).all_entries[-2:]]
    fragments = [f"os={system}&{view}" for system in ("linux", "windows", "macos") for view in [*views, *cells]]
    (page,) = visit(results, "")
    for fragment in fragments:
        page.evaluate(
            "to => { history.pushState(null, '', to); dispatchEvent(new Event('hashchange')); }", f"#{fragment}"
        )
        assert page.locator("#view > *").count() > 1 and "No such cell" not in page.locator("#cell").inner_text()
