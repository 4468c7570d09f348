"""The page shows what `recommend`, `diagnose` and the contents index say. In Chromium, both give one answer."""

import json
import random
import re
import shlex
import shutil
from pathlib import Path
from urllib.parse import urlencode

import machine_samples
import pytest
import typer
from machine_samples import on_every_system
from report_samples import cell, of_a_project, on_simulated

from torchfarm.advice.paste.log import Log
from torchfarm.advice.paste.matching import find_in
from torchfarm.advice.paste.text import blocks
from torchfarm.advice.planner.command import ANYATTN_FOLDER
from torchfarm.advice.rules.rulebook import rules
from torchfarm.advice.sources import built_in_suites
from torchfarm.cli import recommend as recommend_command
from torchfarm.facts.contents.builds import Build
from torchfarm.facts.contents.folders import write_into
from torchfarm.facts.contents.lookup import Contents
from torchfarm.facts.contents.table import joined, table_of
from torchfarm.facts.contents.zip_file import Archive
from torchfarm.facts.locks import SystemLock
from torchfarm.facts.results.index import index_of
from torchfarm.facts.results.records import Results
from torchfarm.facts.results.storage import read_for_answers
from torchfarm.facts.systems import SYSTEMS
from torchfarm.site.patterns import for_javascript
from torchfarm.site.run_table import print_table
from torchfarm.site.site import write_report, write_site
from torchfarm.support import bundled

expect = pytest.importorskip("playwright.sync_api", reason="the page's tests need Playwright").expect

_READ_EACH = """async ([fragments, selector, parts]) => {
    const read = (element, part) => element.dataset[part] ?? element.querySelector(part)?.textContent ?? "";
    const seen = [];
    for (const fragment of fragments) {
        history.replaceState(null, "", `#${fragment}`);
        dispatchEvent(new Event("hashchange"));
        for (let tries = 0; tries < 5000 && document.querySelector("[aria-busy]"); tries++) await new Promise(setTimeout);
        seen.push([...document.querySelectorAll(selector)].map(each => parts.map(part => part ? read(each, part) : each.textContent)));
    }
    return seen;
}"""  # noqa: E501


@pytest.fixture
def site(browser, tmp_path):
    page, errors = browser.new_page(), []
    page.on("pageerror", errors.append)

    def open_site(results, archive=None, **state):
        (tmp_path / "contents.zip").unlink(missing_ok=True)
        write_into(tmp_path, archive or machine_samples.contents())
        page.goto(f"{write_report(results, tmp_path).as_uri()}#{urlencode(state)}")
        return page

    yield open_site
    page.close()
    assert errors == []


def read_each(page, states, selector, *parts):
    return page.evaluate(_READ_EACH, [list(map(urlencode, states)), selector, parts])


def recommended(asking, results, capsys):
    """Runs the command that the page names, and gives its install command as the page spells it."""
    words = shlex.split(asking)[2:]
    pairs = list(zip(words[::2], words[1::2], strict=True))
    options = {name.removeprefix("--"): value for name, value in pairs}
    options["keep"] = [value for name, value in pairs if name == "--keep"]
    with pytest.raises(typer.Exit):
        recommend_command.recommend(**options, results=results, as_json=True, offline=True)
    command = json.loads(capsys.readouterr().out)["command"] or ""
    return command.replace(ANYATTN_FOLDER, "./packages/anyattn")


def machines(count):
    generator = random.Random(count)
    for _ in range(count):
        state = {"os": generator.choice(list(SYSTEMS)), "xformers": generator.choice(["", "yes"])}
        state["gpu"] = generator.choice(["all", "cpu", "RX 7900 XTX", "GTX 980", "sm_61", "T4", "RTX 3090", "RTX 5090"])
        if state["gpu"] != "all":
            state["driver"] = generator.choice(["", "", "450.36", "470.57", "525", "570", "580.65"])
        yield state


def hold_equal_to_recommend(page, states, results, capsys):
    commands = []
    for [(asking, command, words)] in read_each(page, states, "#answer", "asking", ".command pre", ""):
        assert "holds no answer" not in words, asking
        assert command == recommended(asking, results, capsys), asking
        commands.append(command)
    return commands


def test_the_pages_command_is_that_of_recommend(site, tmp_path, capsys):
    kept = [{"my.torch": "2.5"}, {"my.python": "3.11"}, {"my.torch": "2.8.0", "my.python": "3.11", "os": "windows"}]
    states = [*machines(60), *({"view": "versions", **each} for each in kept)]
    commands = hold_equal_to_recommend(site(on_every_system()), states, tmp_path, capsys)
    for words in ("+cu", "xformers==", "torch==2.5.1"):
        assert any(words in command for command in commands), words


@pytest.fixture(scope="module")
def published_site(tmp_path_factory):
    out = tmp_path_factory.mktemp("published")
    shutil.copy(bundled.PUBLISHED_RESULTS / "contents.zip", out)
    return write_site(read_for_answers(bundled.PUBLISHED_RESULTS), out).page


@pytest.fixture
def published(browser, published_site):
    page, errors = browser.new_page(viewport={"width": 390, "height": 844}), []
    page.on("pageerror", errors.append)
    page.goto(published_site.as_uri())
    yield page
    page.close()
    assert errors == []


def go_to(page, **state):
    page.evaluate("fragment => { location.hash = fragment }", urlencode(state))


def test_the_libraries_view_minds_what_torch_itself_does_on_the_gpu(published):
    go_to(published, view="libraries", gpu="P100")
    expect(published.get_by_text("torch 2.8.0 has no kernels for this GPU")).to_be_visible()
    go_to(published, view="libraries", gpu="T4", library="transformers", torch="2.6")
    expect(published.locator("table.libraries .card")).to_contain_text("--keep transformers --keep triton==none")
    go_to(published, view="libraries", gpu="T4", library="torchao", torch="2.10")
    expect(published.locator("table.libraries .card")).to_contain_text("torchao with torch 2.10")
    expect(published.locator("table.libraries .card")).not_to_contain_text("triton==none")
    expect(published.locator("td:has(> div > [aria-expanded=true])")).to_contain_text("meant for torch>=2.11")


def test_a_run_without_xformers_is_no_pass_to_somebody_who_needs_it(published):
    expect(published.locator(".overview thead th.system.ran")).to_contain_text("(CPU, Wine)", use_inner_text=True)
    go_to(published, xformers="yes")
    windows = published.locator(".overview tr", has_text="2.5.1").locator("td.system.ran")
    expect(windows.locator(".installs-in-part")).to_have_count(1)


def test_it_is_so_for_the_published_results_too(published, capsys):
    assert published.evaluate("performance.getEntriesByType('resource').length") == 0
    states = [*machines(10), {"view": "versions", "my.torch": "2.5.1", "my.python": "3.12"}]
    assert any(hold_equal_to_recommend(published, states, None, capsys))


def test_no_path_of_the_building_machine_is_in_the_page(published_site):
    assert ANYATTN_FOLDER not in published_site.read_text("utf-8")


def test_a_phone_shows_the_command_on_its_first_screen(published):
    published.get_by_role("group", name="Your system").get_by_role("link", name="Windows").click()
    published.get_by_label("Card").fill("GeForce RTX 5090")
    published.keyboard.press("Enter")
    expect(published.locator("#answer h2")).to_have_text("For Windows, GeForce RTX 5090")
    for part in ("pre", "button", ".known"):
        expect(published.locator(f"#answer {part}")).to_be_in_viewport(ratio=1)
    published.get_by_label("Card").fill("M3 Max")
    published.keyboard.press("Enter")
    expect(published.locator("#answer h2")).to_have_text("For macOS on Arm")


def test_every_documented_link_leads_to_its_view(published):
    manual = (Path(__file__).parents[2] / "docs/report.md").read_text("utf-8")
    rows = [line for line in manual.partition("## Links and keys")[2].partition("\n## ")[0].split("\n") if "|" in line]
    links = [link for row in rows for link in re.findall(r"`(\S+=[^`]+)`", row.split("|")[1])]
    ran = next(each for each in read_for_answers(bundled.PUBLISHED_RESULTS).cells if each.device == "simulated")
    values = {"ID": ran.id, "GPU": ran.device_name, "NAME": ran.checks[0].suite, "TEXT": "no kernel image"}
    shown = {
        "lines": ".overview",
        "cell": "#cell-title:not(:text('No such cell'))",
        "view=versions": "#answer .command",
        "view=failures&": "a:text('← Known failures')",
        "view=failures": ".failure",
        "view=builds": "table.builds",
        "view=names": ".releases",
        "view=libraries&": "table.libraries .card",
        "view=libraries": "table.libraries",
        "view=changes": "#tab-changes[aria-current]",
        "view=simulation": "#tab-simulation[aria-current]",
        "q=": "#found-failures",
        "python=": "[id='python-3.12'][aria-current]",
        "xformers=": ".overview",
        "gpu=T4&xformers": "#with-xformers:checked",
        "": "#answer",
    }
    assert len(links) > 20
    # The published results may have no selection, and no run on another system. Other tests follow those links.
    for link in [link for link in links if "%2B" not in link]:
        fragment = re.sub(r"\b(?:ID|GPU|NAME|TEXT)\b", lambda word: values[word[0]], link)
        read_each(published, [{"view": "changes"}], "h1")
        published.evaluate("fragment => { location.hash = fragment }", fragment)
        selector = next(selector for start, selector in shown.items() if link.startswith(start))
        expect(published.locator(selector).first, link).to_be_visible()


@pytest.mark.parametrize(
    ("state", "options"),
    [
        ({"my.torch": "2.5.1", "gpu": "T4"}, "--os linux --gpu sm_75 --keep torch==2.5.1"),
        ({"driver": "550", "xformers": "yes"}, '--os linux --driver 550 --keep "xformers>0"'),
        ({"my.torch": '9"; $(rm x)'}, '--os linux --keep "torch==9 rm x"'),
    ],
)
def test_what_was_not_planned_gets_the_command_that_answers_it(site, state, options):
    page = site(on_every_system(), view="versions", **state)
    expect(page.locator("#answer pre")).to_have_text(f"torchfarm recommend {options}")


def test_a_project_is_installed_by_name(site):
    page = site(of_a_project(3), view="versions")
    expect(page.locator("#newest pre").first).to_contain_text(re.compile("pip install torch==.* mine"))
    page.get_by_label("torch").fill("2.5")
    expect(page.locator("#measured pre").first).to_contain_text(re.compile("pip install torch==2.5.1.* mine"))


def with_torches(*torches):
    """And the contents in which the default build of each is for CUDA 13."""
    results, archive = on_every_system(), machine_samples.contents()
    for torch in torches:
        fields = {"python": "3.12", "torch": torch, "xformers": "none", "lock": None}
        results.cells += [cell(systems={"windows": SystemLock(status="installs")}, **fields)]
        results.cells += [on_simulated("sm_120", **fields)]
        archive.builds[torch] = Build(torch, "linux", "default", "13.0", ("sm_75", "sm_120"), "measured")
    return results, archive


def test_one_build_serves_both_the_gpu_and_the_driver(site, tmp_path, capsys):
    states = [{"gpu": "RTX 5090", "driver": driver} for driver in ("570", "580")]
    commands = hold_equal_to_recommend(site(*with_torches("2.14.1")), states, tmp_path, capsys)
    assert ["torch==2.14.1" in command for command in commands] == [False, True]


def test_the_picker_puts_a_cell_for_one_patch_of_python_last_and_says_so(site):
    results = on_every_system()
    results.cells.append(cell("3.12.8", "2.11.0", "none"))
    page = site(results, view="versions", **{"my.python": "3.12", "my.torch": "2.11", "my.xformers": "none"})
    expect(page.locator("#measured .line").first).not_to_contain_text("alone")
    expect(page.locator("#measured .line").last).to_contain_text("This holds for Python 3.12.8 alone.")


def test_a_name_is_not_said_to_be_still_there_where_later_releases_are_unknown(site):
    page = site(on_every_system(), view="names", name="torch.nn.attention.sdpa_kernel")
    expect(page.locator(".history")).to_contain_text("It is still in 2.11.0.")
    page = site(on_every_system(), with_an_unknown_release(), view="names", name="torch.fading")
    page.reload()
    expect(page.locator(".history")).to_contain_text("last seen in 2.5.1: for 2.8.0, the records cannot tell.")


def with_an_unknown_release():
    names = {"2.2.2": "torch:fading", "2.5.1": "torch:fading", "2.8.0": "torch:fading?"}
    table = joined(table_of(release, ["torch", "torch:", name]) for release, name in names.items())
    return Archive({"torch": table}, {})


def raised(message, *places):
    frames = "".join(f'  File "{place}", line 7, in run\n    work()\n' for place in places)
    return f"Traceback (most recent call last):\n{frames}{message}\n"


def dressed(text, generator):
    """As a logger or a terminal may have changed it."""
    prefix = generator.choice(["", "[rank0]: ", "web-1  | ", "2026-01-02T03:04:05Z ", "\x1b[31m", "> ", "│ "])
    return "".join(prefix + line for line in text.splitlines(keepends=True))


def test_the_search_box_finds_a_signature_wherever_diagnose_does(site):
    known = built_in_suites() | rules()
    published = read_for_answers(bundled.PUBLISHED_RESULTS)
    seen = {check.suite: check for each in published.cells for check in each.checks if check.outcome == "reproduced"}
    messages = [check.message for check in seen.values() if check.message]
    messages += ["ModuleNotFoundError: No module named 'torch._six'", "KeyError: 'learning_rate'"]
    messages += ["AssertionError: Torch not compiled with CUDA enabled"]
    generator = random.Random(0)
    texts = [dressed(raised(message, "C:\\env\\Lib\\site-packages\\a.py"), generator) for message in messages]
    page = site(Results(cells=[cell()], suites=built_in_suites()))
    found = read_each(page, [{"q": text} for text in texts], ".match, .possible", "id", "h3")
    for text, cards in zip(texts, found, strict=True):
        fitting = {match.suite for match in find_in(Log(blocks(text)), known) if match.fit == "match"}
        sure = {name for name, title in cards if not title.startswith("Perhaps")}
        assert sure <= fitting, text
        assert not fitting or fitting & {name for name, _ in cards}, text
    assert sum(map(bool, found)) > 10


def test_a_rule_gets_the_errors_own_words_and_leaves_its_lookup_to_diagnose(site):
    page = site(on_every_system())
    text = raised("ModuleNotFoundError: No module named 'torch._six'", "train.py")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("text => navigator.clipboard.writeText(text)", text.replace("\n", "\nweb-1  | "))
    page.get_by_role("searchbox").press("Control+V")
    expect(page.locator(".match h3")).to_contain_text("The installed torch lacks")
    expect(page.locator(".match .message")).to_have_text("ModuleNotFoundError: No module named 'torch._six'")
    expect(page.locator(".match .history")).to_contain_text("last in 2.2.2")
    expect(page.locator(".match pre")).to_have_text("torchfarm diagnose error.txt")


def test_every_built_in_pattern_compiles_in_the_browser_and_odd_syntax_matches_alike(browser):
    patterns = [r"(?i)a{,2}b\Z", r"\A(?P<x>[]a])(?P=x)", r"a++\++[+]+", r"(?s)a.b", r"(?>a|b)c{1,2}+"]
    texts = ["AAB", "b\n", "]]", "aa", "a++", "a\nb", "bcc", "xb"]
    for knowledge in (*built_in_suites().values(), *rules().values()):
        for signature in knowledge.signatures:
            patterns += [signature.error, *signature.context, *signature.unless]
    page = browser.new_page()
    test_each = "([patterns, texts]) => patterns.map(each => texts.map(text => new RegExp(...each).test(text)))"
    found = page.evaluate(test_each, [[list(for_javascript(each)) for each in patterns], texts])
    page.close()
    assert found == [[bool(re.search(pattern, text)) for text in texts] for pattern in patterns]


def test_a_name_is_looked_up_as_the_index_does_and_only_when_asked(site, tmp_path):
    contents, page = Contents(machine_samples.contents()), site(on_every_system())
    assert page.evaluate("performance.getEntriesByType('resource').length") == 0
    names = ["nn.attention", "nn.attention.sdpa_kernel", "nn.attention.x", "_six.x", "vague", "vague.x", "x.y.z", "nn"]
    states = [{"view": "names", "name": f"torch.{name}"} for name in names]
    for name, chips in zip(names, read_each(page, states, ".releases .pill", "state"), strict=True):
        presence = contents.path(f"torch.{name}")
        assert chips == [[presence.of(release)] for release in contents.releases("torch")], name
    page.get_by_role("searchbox").fill("since when does torch.nn.attention exist?")
    expect(page.locator(".history")).to_contain_text("after torch 2.2.2: the first recorded release with it is 2.5.1")
    shutil.rmtree(tmp_path / "contents")
    page.reload()
    expect(page.locator("#name")).to_contain_text("could not be loaded")


def test_another_system_is_never_shown_as_a_pass(site):
    page = site(on_every_system(), os="windows", gpu="RTX 5090")
    expect(page.locator("#view :is(.tile.works, .tile.simulated)")).to_have_count(0)
    line = page.locator(".grid tbody", has_text="2.8.0")
    expect(line.locator(".hint")).to_contain_text("needs cu128")
    expect(line.locator(".tile.warns")).to_contain_text("installs, not runon Linux: xformers ends the process")
    expect(page.locator(".grid tbody", has_text="2.2.2").locator(".hint")).to_contain_text("no build known")
    page.get_by_role("link", name="macOS on Arm").click()
    expect(page.get_by_role("group", name="Your GPU")).to_have_count(0)
    page.locator(".tile.installs-in-part").first.click()
    panel = page.get_by_role("dialog")
    panel.get_by_text("Packages there").first.click()
    expect(panel.locator(".line").first).to_contain_text("installs without xformers, not run")
    expect(panel.locator(".line pre")).to_have_text("torch 2.11.0\ntorchvision 0.26.0")


def test_an_old_gpu_is_told_of_the_builds_that_serve_it_and_how_that_is_known(site):
    page = site(on_every_system())
    expect(page.locator(".overview tr", has_text="2.8.0").first).to_contain_text("try cu126")
    page.goto(f"{page.url.partition('#')[0]}#view=builds&torch=2.8.0&gpu=GTX 1080&driver=550")
    expect(page.get_by_role("row").filter(has_text="default")).to_contain_text(re.compile("no code for your.*measured"))
    row = page.get_by_role("row").filter(has_text="cu126")
    expect(row).to_contain_text(re.compile("fits.*from upstream's documents"))
    assert row.get_by_role("link").first.get_attribute("href").startswith("https://")


def test_a_suite_without_a_test_is_not_reproduced_in_every_form(site, tmp_path, capsys):
    page = site(on_every_system(), view="failures")
    expect(page.locator(".failure", has_text="A DLL is missing")).to_contain_text("not reproduced")
    page.get_by_role("link", name="A DLL is missing").click()
    expect(page.locator("#view .notice")).to_contain_text("has no test")
    page.get_by_role("searchbox").fill("OSError: made-up.dll is absent")
    expect(page.locator(".match")).to_contain_text("not reproduced")
    print_table(index_of(on_every_system()))
    files = [(tmp_path / name).read_text("utf-8") for name in ("table.md", "junit.xml", "changes.atom")]
    for text in (capsys.readouterr().out, *files):
        assert re.search(r"not\s+reproduced.*dll", text, re.DOTALL)
    assert "| installs, not run | installs without xformers, not run |" in files[0]
