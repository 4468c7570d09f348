"""The page, in a real Chromium."""

import re
from datetime import timedelta
from urllib.parse import parse_qs, urlencode

import pytest
from report_samples import (
    DATE,
    MARKUP,
    TOKEN_ERROR,
    cell,
    check,
    failing_test,
    full_of,
    of_a_project,
    on_simulated,
    on_the_cpu,
    own_test,
    project_cell,
    sample,
    with_gpus,
    with_parts,
)

from torchfarm.facts.gpus.architectures import ARCHITECTURES
from torchfarm.facts.locks import SystemLock
from torchfarm.facts.results.index import index_of
from torchfarm.facts.results.records import CellResult, PlannedCell, Results
from torchfarm.facts.results.storage import read_results
from torchfarm.facts.results.tested_install import install_command
from torchfarm.facts.results.verdict import SYMBOLS
from torchfarm.site import payload
from torchfarm.site.parts import as_asked
from torchfarm.site.site import write_report
from torchfarm.support import bundled

playwright_api = pytest.importorskip("playwright.sync_api", reason="the page's tests need Playwright")
expect = playwright_api.expect

COVERED = "py3.12-torch2.3.0-xformers0.0.26"


def test_the_table_is_readable_without_javascript(browser, tmp_path):
    page = browser.new_page(java_script_enabled=False)
    page.goto(write_report(sample(), tmp_path).as_uri())
    expect(page.get_by_role("row").filter(has_text=COVERED)).to_contain_text("◐ works with anyattn")
    expect(page.get_by_role("row").filter(has_text="lost-shard")).to_contain_text("? not run")
    page.close()


@pytest.mark.parametrize("layout", ["packed", "aligned"])
def test_the_grid_shows_every_cell_with_its_symbol_and_evidence(visit, layout):
    page = visit(layout=layout)
    assert sorted(page.locator(".tile .symbol").all_inner_texts()) == sorted("✓✓✓◐✗⊘??")
    headings = [text.split()[1] for text in page.locator(".grid tbody th").all_inner_texts()]
    assert headings == ["2.10.0", "2.5.1", "2.4.0", "2.3.0", "2.1", "2.0.1", "2.3.0"]  # the forced cell stands apart
    expect(page.locator(".tile.works-with-anyattn")).to_contain_text("triton 3.1.0py 3.12 · CPU + stand-in")
    expect(page.get_by_role("group", name="Your GPU")).to_have_count(0)
    expect(page.locator(".tile.broken .mark")).to_have_text("!")
    expect(page.locator(".tile.works .mark")).to_have_text("+")
    expect(page.locator("#view .caveat")).to_contain_text("cannot prove")


def test_many_columns_shrink_to_fit_and_keep_their_places(visit):
    cells = [cell(torch=f"2.{n // 2}.0", xformers=f"0.0.{n}") for n in range(30)]
    page = visit(Results(cells=cells), layout="aligned")
    column = page.get_by_role("columnheader", name="xformers 0.0.29").bounding_box()
    square = page.get_by_role("link", name="torch 2.14.0 · xformers 0.0.29").bounding_box()
    assert column["x"] <= square["x"] < column["x"] + column["width"] <= page.viewport_size["width"]


def test_filters_live_in_the_url(visit):
    page = visit()
    page.get_by_role("link", name="3.10", exact=True).click()
    page.locator("#only-works").click()
    assert page.url.endswith("#python=3.10&only=works")
    page.reload()
    expect(page.locator(".tile")).to_have_count(2)
    expect(page.locator(".cells tbody tr:visible")).to_have_count(2)
    page.go_back()
    expect(page.locator(".tile")).to_have_count(3)


@pytest.mark.parametrize(("elsewhere", "opens_on", "tiles"), [(5, "3.11", 25), (20, "All", 45)])
def test_a_large_matrix_opens_on_one_python_only_if_that_hides_little(visit, elsewhere, opens_on, tiles):
    cells = [cell("3.11", f"2.{minor}.0") for minor in range(25)] + [
        cell(xformers=f"0.0.{n}") for n in range(elsewhere)
    ]
    page = visit(Results(cells=cells))
    expect(page.get_by_role("group", name="Python").locator("[aria-current]")).to_have_text(opens_on)
    expect(page.locator(".tile")).to_have_count(tiles)


def test_one_tile_names_only_the_pythons_with_its_result(visit):
    cells = [cell(python) for python in ("3.8", "3.9", "3.10", "3.12")] + [
        cell("3.11", checks=[check(outcome="failed")])
    ]
    page = visit(Results(cells=cells))
    expect(page.locator(".tile.works")).to_contain_text("py 3.8–3.10, 3.12 · CPU")
    expect(page.locator(".tile.broken")).to_contain_text("py 3.11 · CPU")
    page.locator(".tile.works").click()
    page.get_by_text("The same result in 3 other cells").click()
    expect(page.get_by_role("dialog").get_by_role("link", name=cells[0].id)).to_be_visible()


def test_a_python_that_was_not_tried_on_a_gpu_points_to_those_that_were(visit):
    tried = [on_simulated("sm_89"), on_simulated("sm_89", check(outcome="failed"), python="3.13")]
    elsewhere = [on_simulated("sm_86", torch="2.6.0"), cell("3.11"), cell("3.11", "2.6.0")]
    page = visit(Results(cells=tried + elsewhere), gpu="sm_89", python="3.11")
    assert squares(page) == ["not-run untried"] * 2
    alone, with_twins = page.locator(".tile").all()
    expect(alone).not_to_contain_text("with py")
    expect(with_twins).to_contain_text("with py 3.12: works, simulated; with py 3.13: broken, simulated")
    with_twins.click()
    page.get_by_role("dialog").get_by_role("link", name="Python 3.13").click()
    expect(page.get_by_role("dialog").locator(".pill.broken.simulated").first).to_be_visible()


def test_a_tile_is_dated_only_by_a_result_from_before_the_sweep(visit):
    ages = {"2.6.0": [0, 1], "2.5.1": [0, 9, 2]}
    cells = []
    for torch, days_old in ages.items():
        for minor, days in enumerate(days_old, start=10):
            cells.append(cell(f"3.{minor}", torch, date=DATE - timedelta(days)))
    fresh, old = visit(Results(cells=cells)).locator(".tile").all_inner_texts()
    assert "py 3.10–3.11" in fresh
    assert "2026" not in fresh
    assert "py 3.10–3.12" in old
    assert "2026-02-23" in old


def test_what_does_not_install_comes_last_in_its_line(visit):
    refused = cell("3.8", xformers="0.0.27", status="unresolvable", reason="no wheel")
    page = visit(Results(cells=[refused, cell()]), layout="packed")
    assert page.locator(".tile .symbol").all_inner_texts() == ["✓", "⊘"]


def test_a_patch_of_python_that_fails_is_not_shown_as_its_series(visit):
    patch = cell("3.13.8", checks=[check(outcome="failed")])
    page = visit(Results(cells=[cell("3.12"), cell("3.13"), patch]))
    expect(page.locator(".tile.broken")).to_contain_text("py 3.13.8 ")
    expect(page.locator(".tile.works")).to_contain_text("py 3.12–3.13 ")


def test_an_unresolvable_cell_stands_by_the_release_it_tried_and_is_not_forced(visit):
    refused = {"status": "unresolvable", "metadata_allows": False, "reason": "torch 2.5.1 has no wheel for Python 3.8"}
    page = visit(Results(cells=[cell(), cell("3.8", "latest", "auto", **refused)]), layout="packed")
    expect(page.locator(".grid tbody th")).to_have_text(["torch 2.5.1"])
    page.locator(".tile.not-installable").click()
    expect(page.get_by_role("dialog")).to_contain_text("any xformers")
    expect(page.get_by_role("dialog")).not_to_contain_text("Forced")


def test_the_keyboard_alone_reaches_a_cell_and_comes_back(visit):
    page = visit(layout="packed")
    page.locator("#python-all").focus()
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("[id='python-3.12'][aria-current]")).to_be_focused()
    page.locator(".tile").first.focus()
    for key in ("ArrowDown", "ArrowRight", "ArrowDown", "ArrowDown", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("dialog")).to_contain_text(COVERED)
    page.keyboard.press("Escape")
    expect(page.locator(".tile.works-with-anyattn")).to_be_focused()
    assert "cell=" not in page.url
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()


def test_a_cell_holds_what_is_needed_to_repeat_it(visit):
    panel = visit(cell=COVERED).get_by_role("dialog")
    for title in ("Traceback", "Lock (requirements.txt)"):
        panel.get_by_text(title, exact=True).click()
    for words in ("in unroll", "stand-in: open gate", "sdpa-math", "2026-03-04", "torch==2.3.0 --hash=sha256:abab"):
        expect(panel).to_contain_text(words)
    expect(panel).to_contain_text(f"torchfarm run --profile nightly --cell {COVERED}")
    panel.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    panel.get_by_label("Copy the install command").click()
    expect(panel.get_by_label("Copy the install command")).to_have_text("Copied")
    assert panel.page.evaluate("navigator.clipboard.readText()") == install_command(sample().cells[1])


def test_picked_versions_show_what_breaks_and_how_to_ask_for_more(visit):
    page = visit(view="versions")
    page.get_by_label("Python").fill("3.12.4")
    page.get_by_label("torch").fill("2.10")
    expect(page.locator("#measured")).to_contain_text("off by 3.8")
    expect(page.locator("#answer pre")).to_have_text(
        "torchfarm recommend --os linux --keep python==3.12 --keep torch==2.10"
    )
    page.reload()
    expect(page.get_by_label("torch", exact=True)).to_have_value("2.10")
    page.get_by_label("torch", exact=True).fill("2.1")
    expect(page.locator("#measured")).to_contain_text("was not tested")


def test_a_failure_lists_only_the_versions_that_gave_an_answer(visit):
    page = visit(view="failures")
    expect(page.locator(".failure").filter(has_text="alignment")).to_contain_text("needs a GPU")
    page.get_by_role("link", name="Importing raises a TokenError").click()
    expect(page.locator(".chips .pill")).to_have_text(["~ 0.0.26 1/2", "✓ 0.0.28 0/1"])
    repro, fix = (block.bounding_box() for block in page.locator("pre").all())
    assert repro["y"] == fix["y"] and repro["x"] < fix["x"]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ('File "xformers/x.py"\n  TokenError: bad quote at line 7', "Its signature matches"),
        (TOKEN_ERROR, "other failures can give it too"),
        ("pylint TokenError: bad quote at line 7", "0 known failures and 0 cells"),
        ("OFF BY 3.8", "torch 2.10.0"),
        ("no wheel", "torch 2.0.1 has no wheel"),
        ("([*", "0 known failures and 0 cells"),
    ],
)
def test_search(visit, query, words):
    page = visit()
    page.get_by_role("searchbox").fill(query)
    page.reload()
    expect(page.locator("#view")).to_contain_text(words)


def test_changes_name_the_packages_that_moved(visit):
    expect(visit(view="changes").locator(".card")).to_contain_text("passed → failednumpy 1.26.4 → 2.0.0")


def test_markup_stays_text_in_every_view(visit):
    page = visit(full_of(MARKUP))
    page.locator(".tile.broken").click()
    page.get_by_text("Traceback", exact=True).first.click()
    expect(page.locator(".check pre")).to_contain_text("</script><img src=x")
    assert page.locator("img").count() == 0
    for state in ({}, {"view": "versions"}, {"view": "changes"}, {"q": "<img"}, {"view": "failures", "suite": MARKUP}):
        visit(full_of(MARKUP), **state).reload()
        expect(page.locator("#view")).to_contain_text("</script><img src=x")
        assert page.locator("img, a[href^='javascript']").count() == 0


def test_markup_stays_text_across_gpus(visit):
    results = full_of(MARKUP)
    results.cells.append(on_simulated("sm_86", check(outcome="needs-gpu", simulator_gap=MARKUP), id=MARKUP))
    page = visit(results)
    expect(page.locator(".overview thead")).to_contain_text("</script><img src=x")
    page.locator(".tile.simulated").click()
    page.get_by_text("No answer here").click()
    expect(page.locator(".check")).to_contain_text("the simulator lacks </script><img src=x")
    assert page.locator("img").count() == 0


@pytest.mark.parametrize(
    "requests",
    [[], [{}], [{"python": "3.9"}, {"python": "3.12"}], [{"python": "3.9", "attrs": v} for v in ("latest", "23.1")]],
    ids=["no cells", "no fields", "only Pythons", "no torch"],
)
def test_any_matrix_has_every_view(visit, requests):
    cells = [CellResult(id=f"c{n}", status="ran", requested=r, checks=[check()]) for n, r in enumerate(requests)]
    page = visit(Results(cells=cells))
    expect(page.locator(".tile.works")).to_have_count(len(cells))
    for view in ("versions", "failures", "changes"):
        visit(Results(cells=cells), view=view, cell="c0").reload()
        expect(page.get_by_role("dialog")).to_contain_text("✓ works" if cells else "No such cell")


@pytest.mark.parametrize("width", [360, 800])
def test_a_narrow_overview_counts_the_tests_on_each_target(visit, width):
    results = of_a_project(3)
    results.cells += [on_simulated(name, own_test("test_a"), id=results.cells[0].id) for name in ARCHITECTURES]
    page = visit(results)
    page.set_viewport_size({"width": width, "height": 700})
    counts = page.locator(".overview .tile .counts").all()
    assert len(counts) > len(ARCHITECTURES)
    assert all(each.is_visible() and each.bounding_box()["width"] > 60 for each in counts)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_no_view_overflows_a_phone_and_dark_is_dark(visit):
    page = visit()
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    nine = Results(cells=[cell(), *map(on_simulated, ARCHITECTURES)])
    for results, suite in ((on_the_cpu(), "tokens"), (with_gpus(), "mask"), (nine, "health")):
        for state in ({}, {"layout": "aligned"}, {"view": "versions"}, {"view": "failures", "suite": suite}):
            visit(results, **state).reload()
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 20, 24)"


def squares(page):
    """Each tile's classes, which hold its verdict and its kind of evidence."""
    return [
        name.removeprefix("tile ") for name in page.locator(".tile").evaluate_all("all => all.map(a => a.className)")
    ]


def test_the_page_opens_on_torch_by_gpu_and_tells_the_evidence_apart(visit):
    page = visit(with_gpus())
    expect(page.locator(".overview thead strong")).to_contain_text(["GTX", "RTX", "H100", "RTX", "CPU"])
    expect(page.locator(".overview tbody th")).to_contain_text(["2.8.0triton 3.1.0xformers 0.0.32", "2.5.1", "2.4.0"])
    assert squares(page) == [
        *("broken simulated", "not-run simulated", "not-run", "broken simulated", "works"),
        *("works simulated", "works simulated", "works gpu", "broken simulated", "works"),
        *["not-run untried"] * 4,
        "works",
    ]
    page.get_by_role("link", name="What a simulation cannot show").click()
    expect(page.locator("#view")).to_contain_text("A fault inside a precompiled kernel")


def marks(tile):
    return tile.locator(".part").evaluate_all("all => all.map(mark => mark.innerText.replace('\\n', ' '))")


def test_a_tile_has_torchs_colour_and_a_mark_for_each_part(visit):
    page = visit(with_parts())
    expect(page.locator(".overview tbody th")).to_contain_text(["xformers 0.0.28"])
    p100, t4, rtx_50, gb10, cpu = page.locator(".overview tbody tr").first.locator(".tile").all()
    assert squares(page)[:5] == [*["works simulated"] * 3, "broken simulated", "works"]
    assert marks(p100) == ["✓ torch", "⊘ compile", "? xformers"]
    assert marks(t4) == ["✓ torch", "✗ compile", "✓ xformers"]
    assert marks(rtx_50) == ["✓ torch", "✓ compile", "✗ xformers"]
    assert (marks(gb10), marks(cpu)) == ([], ["✓ torch"])
    expect(page.get_by_label("Causes")).to_contain_text("GPU too old to compile: torch 2.5.1 on sm_60")
    expect(page.locator("#view")).to_contain_text("The GB10 comes only in Arm machines")

    page.get_by_label("I need xformers").check()
    assert squares(page) == ["not-run untried", "works simulated", *["broken simulated"] * 2, "works"]
    assert marks(t4) == ["✓ torch", "✗ compile", "✓ xformers"]
    t4.click()
    page.get_by_role("link", name="as seen in").click()
    expect(page.locator("#cell-title")).to_contain_text("no xformers")


def test_a_failing_triton_shows_without_the_script_and_in_markdown(tmp_path):
    page = write_report(with_parts(), tmp_path).read_text("utf-8")
    assert page.count("✓ works; with triton: ✗ broken") == 2
    assert "torch works, but not torch.compile or triton" in (tmp_path / "table.md").read_text("utf-8")


def test_every_gpu_fits_the_first_view(visit):
    checks = [check(test=f"test_probe_{name}_computes") for name in ("torch_compile", "xformers")]
    elsewhere = {name: SystemLock(status="installs") for name in ("windows", "macos", "linux-arm")}
    page = visit(Results(cells=[cell(systems=elsewhere), *(on_simulated(name, *checks) for name in ARCHITECTURES)]))
    page.set_viewport_size({"width": 1280, "height": 800})
    widths = page.locator(".scrolls, .overview .tile").evaluate_all(
        "all => all.map(a => a.scrollWidth - a.clientWidth)"
    )
    assert widths == [0] * (len(ARCHITECTURES) + 5)


def test_a_chosen_gpu_gets_its_own_grid_and_is_kept_in_the_url(visit):
    page = visit(with_gpus())
    page.get_by_role("group", name="Your GPU").get_by_role("link", name="RTX 50").click()
    assert page.url.endswith("#gpu=sm_120")
    page.reload()
    assert sorted(squares(page)) == [*["broken simulated"] * 2, "not-installable", *["not-run untried"] * 2]
    expect(page.locator(".tile.broken .why")).to_have_text(["xformers ends the process", "no kernels for it"])
    page.locator(".tile.untried").first.click()
    page.reload()
    expect(page.get_by_role("dialog")).to_contain_text("? not run on sm_120 (RTX 50)")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Your versions").click()
    expect(page.locator("#answer h2")).to_have_text("For Linux, RTX 50")
    page.get_by_label("Card").fill("GeForce RTX 3060 Ti")
    page.keyboard.press("Enter")
    expect(page.locator("#answer .known")).to_contain_text("on simulated sm_86")
    expect(page.locator("#gpu-sm_86")).to_have_attribute("aria-current", "true")


def test_a_gpu_that_nothing_ran_on_never_gets_the_cpus_verdict(visit):
    assert set(squares(visit(gpu="RTX 4090"))) == {"not-run untried", "not-installable"}
    expect(visit(with_gpus(), gpu="<b>").locator(".notice")).to_contain_text("no GPU called “<b>”")


def test_a_simulated_cell_says_what_it_did_not_check(visit):
    panel = visit(with_gpus(), cell=f"{cell().id}@Simulated RTX 3090").get_by_role("dialog")
    for title in ("No answer here", "Passed or not affected"):
        panel.get_by_text(title).click()
    for words in ("? simulator gap", "lacks cudaGraphLaunch", "and no numbers", "--simulate-gpu sm_86"):
        expect(panel).to_contain_text(words)
    panel.get_by_role("link", name="sm_90").click()
    expect(panel).to_contain_text("✓ works ran on a real NVIDIA H100 PCIe")


def test_a_cpus_tick_has_a_line_apart_from_the_gpus(visit):
    page = visit(with_gpus(), view="failures", suite="mask")
    expect(page.locator(".affected > *")).to_have_text(["a CPU", "✓ 2.5.1 0/1", "simulated sm_86", "✗ 2.5.1 1/1"])
    page.locator("#gpu-sm_120").click()
    expect(page.locator("#view")).to_contain_text("no version is called affected or safe")


def test_earlier_links_still_lead_to_their_results(visit):
    expect(visit(sample(), device="gpu").locator(".tile.works")).to_contain_text("real H100")
    expect(visit(sample(), device="cpu").locator(".tile.works")).to_have_count(3)
    expect(visit(sample(), only="broken").locator(".tile")).to_have_count(1)
    expect(visit(sample(), cell=f"{cell().id}@H100").get_by_role("dialog")).to_contain_text("driver 570.1")


def test_a_plain_install_is_listed_before_a_newer_forced_one(visit):
    results = Results(cells=[cell(xformers="0.0.31", force=True), cell(xformers="0.0.28")])
    page = visit(results, view="versions", **{"my.torch": "2.5.1"})
    expect(page.locator("#measured")).to_contain_text(re.compile("0.0.28.*0.0.31", re.DOTALL))


def test_a_lost_cell_whose_torch_is_not_known_gets_no_line(visit):
    results = with_gpus()
    results.planned.append(PlannedCell(id="lost", requested={"python": "3.12", "torch": "auto", "xformers": "0.0.36"}))
    expect(visit(results).locator(".overview tbody th").first).to_contain_text("2.8.0")


@pytest.mark.parametrize("results", [with_gpus(), of_a_project()], ids=["built-in", "project"])
def test_details_in_a_block_load_on_demand_and_show_the_same(visit, monkeypatch, tmp_path, results):
    links = [{"cell": results.cells[0].id}, {"view": "failures"}, {"view": "changes"}, {"q": "error"}]
    links.append({"view": "versions", "my.python": "3.12"})

    def texts(page):
        for link in links:
            page.evaluate("fragment => { location.hash = fragment }", urlencode(link))
            page.reload()
            expect(page.locator("[aria-busy]")).to_have_count(0)
            yield page.locator("body").text_content().partition('{"project"')[0]

    in_one_file = list(texts(visit(results)))
    assert not (tmp_path / "contents").exists()
    monkeypatch.setattr(payload, "_MOST_DETAIL_BYTES_IN_THE_PAGE", 0)
    page, requests = visit(results), []
    page.on("request", lambda request: requests.append(request.url))
    page.reload()
    expect(page.locator(".tile").first).to_be_visible()
    assert len(requests) == 1
    assert list(texts(page)) == in_one_file
    assert sum("/block-" in url for url in requests) >= len(links)


def test_a_page_without_its_blocks_keeps_its_table_and_says_what_it_lacks(browser, monkeypatch, tmp_path):
    monkeypatch.setattr(payload, "_MOST_DETAIL_BYTES_IN_THE_PAGE", 0)
    index, page = write_report(sample(), tmp_path), browser.new_page()
    (tmp_path / "contents").rename(tmp_path / "away")
    page.goto(index.as_uri())
    page.locator(".tile.works").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("could not be loaded")
    (tmp_path / "away").rename(tmp_path / "contents")
    page.keyboard.press("Escape")
    page.locator(".tile.works").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("Run it yourself")
    page.close()


def test_the_published_results_fill_every_view(visit, tmp_path):
    results = read_results(bundled.PUBLISHED_RESULTS)
    index = index_of(results)
    page = visit(results)
    assert (tmp_path / "index.html").stat().st_size < 2_000_000

    def go(**state):
        page.evaluate("fragment => { location.hash = fragment }", urlencode(state))

    for target in index.targets:
        go(gpu=target.name, python="all", layout="packed")
        verdicts = {answer.cell.id: as_asked(answer, index).verdict for answer in index.on(target)}
        page.reload()
        tiles = page.locator(".tile").evaluate_all("tiles => tiles.map(tile => [tile.hash, tile.innerText])")
        shown = {parse_qs(link[1:])["cell"][0].partition("@")[0]: text for link, text in tiles}
        assert {verdicts[name] for name in shown} >= set(verdicts.values()) - {"not-run"}
        assert not {name: text for name, text in shown.items() if not text.startswith(SYMBOLS[verdicts[name]])}, target
    for name, knowledge in results.suites.items():
        go(view="failures", suite=name)
        expect(page.locator("#view h1")).to_have_text(knowledge.title)
    failed, error = next((each, c) for each in results.cells for c in each.checks if c.outcome == "reproduced")
    go(q=error.message)
    expect(page.locator("#found-cells")).to_be_visible()
    go(view="versions", **{"my.torch": failed.installed["torch"]})
    expect(page.locator("#measured .line").first).to_be_visible()
    page.set_viewport_size({"width": 360, "height": 700})
    go(python="all", cell=failed.id)
    expect(page.get_by_role("dialog")).to_contain_text(f"--cell {failed.id}")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize(
    "state",
    [
        {},
        {"view": "versions", "my.torch": "9"},
        {"view": "failures"},
        {"view": "changes"},
        {"q": "float_"},
        {"q": "zzz"},
    ],
)
def test_a_projects_page_says_nothing_of_what_had_no_part(visit, state):
    page = visit(of_a_project(30), **state)
    for summary in page.locator("#view summary").all():
        summary.click()
    expect(page).to_have_title("Which Python and torch does mine work with? · torchfarm")
    expect(page.locator(".brand")).to_have_text("mine")
    tips = page.locator("[title]").evaluate_all("all => all.map(each => each.title).join()")
    assert not re.search("anyattn|xformers|triton|pitfall|gpu|cuda", page.inner_text("body") + tips, re.IGNORECASE)


def test_a_cell_of_many_tests_gives_each_error_once_and_finds_any_test(visit):
    page = visit(of_a_project())
    page.locator(".tile.broken", has_text="501 failed, 1,000 passed, 1 skipped").click()
    panel = page.locator("#cell")
    expect(panel.locator(".check")).to_have_count(2)
    expect(panel).to_contain_text("499 more tests with this error")
    expect(panel).to_contain_text("python -m pip install torch==2.8.0 numpy==2.0.0 mine")
    failure = panel.locator(".check", has_text="test_sum")
    expect(failure.locator("pre")).to_have_text("torchfarm run --cell some-cell -- 'tests/test_mine.py::test_sum'")
    failure.get_by_text("Captured output").click()
    expect(failure).to_contain_text("test_sum says hello")
    panel.get_by_text("All 1,502 tests").click()
    panel.get_by_label("Find a test").fill("SHAPE[1499")
    expect(panel.locator("details .check")).to_have_text(["✓ passedtests/test_mine.py::test_shape[1499]"])


def test_a_flaky_test_is_neither_a_plain_pass_nor_a_failure(visit):
    page = visit(of_a_project(30), cell="py3.12-torch2.5.1")
    expect(page.locator("#cell .check")).to_contain_text("~ flakytests/test_mine.py::test_timingTimeoutError")
    page = visit(of_a_project(30), view="failures")
    names = ["test_shape[0] and 9 more tests", "test_sum", "test_timing"]
    expect(page.locator(".card h3")).to_have_text([f"tests/test_mine.py::{name}" for name in names])


def test_a_projects_name_and_output_stay_text(visit):
    test = failing_test(MARKUP, MARKUP, output=MARKUP, rerun=MARKUP)
    page = visit(
        Results(project=MARKUP, cells=[project_cell("3.12", "2.5.1", [test], id="a")]), cell="a", view="failures"
    )
    page.get_by_text("Captured output").click()
    expect(page.locator("#cell details pre")).to_contain_text("<img src=x")
    expect(page.locator("img")).to_have_count(0)


def test_a_failure_of_a_later_selection_is_found_from_the_whole_run(visit):
    results = of_a_project(3)
    later = project_cell("3.10", "2.5.1", [failing_test("test_new", "OSError: since")], some_tests=True)
    results.cells.append(later)
    page = visit(results, cell=later.id)
    page.get_by_role("link", name="Selected tests ran later: broken.").click()
    expect(page.get_by_role("dialog")).to_contain_text("test_new")
    expect(visit(results, view="failures").locator(".card", has_text="OSError: since")).to_be_visible()
