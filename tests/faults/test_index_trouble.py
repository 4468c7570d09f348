"""Whatever an index does wrong is the farm's trouble, and no finding about a cell."""

import json
import random
from contextlib import closing

import pytest
from kit import wheels
from kit.index import Index

from torchfarm.farm.resolve.pages import files_on, is_listing

LOGIN = b'<html><title>Sign in</title><form action="/login"><input name="user"></form><a href="/help">Help</a></html>'


def test_a_page_or_file_that_is_not_what_was_asked_for_is_an_error(project, index):
    for name in ("series", "exact", "needed", "swapped", "halved", "pointed", "sound"):
        index.add(name, "0.9.0", "1.0.0")
    index.add("needy", "0.9.0")
    index.add("needy", "1.0.0", requires=["needed"])
    index.publish(*wheels.sdist("plain", "1.0"))
    files = wheels.project_files("mine", "1.0")
    project.write(files | {"pyproject.toml": files["pyproject.toml"].replace("requires = []", 'requires = ["needed"]')})
    whole = index.files["halved-1.0.0-py3-none-any.whl"]["content"]

    def fault(path):
        if path in ("/simple/series/", "/simple/exact/", "/simple/needed/"):
            return LOGIN
        if path.startswith(("/files/swapped-1", "/files/pointed-1", "/files/plain-1")):
            return LOGIN
        if path.startswith("/files/halved-1"):
            return whole[: len(whole) // 2]
        return None

    index.fault = fault
    # With `auto`, uv would settle for the older release.
    troubled = ["series: 1.0", "exact: 1.0.0", "needy: auto", "swapped: auto", "pointed: 1.0.0"]
    troubled += ["halved: 1.0.0", "packages: plain, name: source", "packages: ., name: built"]
    project.matrix(*troubled, "sound: 2.0.0")
    cells = project.run(code=3)
    assert cells.pop("sound2.0.0")["status"] == "unresolvable"
    assert {name: cell["status"] for name, cell in cells.items()} == dict.fromkeys(cells, "error")
    assert len(cells) == len(troubled)
    assert "login page" in cells["exact1.0.0"]["reason"]

    index.fault = lambda path: None
    project.call("plan", "--out", "plan.json")
    locks = [cell["lock"] for cell in json.loads((project.folder / "plan.json").read_text())["cells"]]
    assert all(locks[:-1])
    assert "0.9.0" not in json.dumps(locks)


@pytest.mark.parametrize("status", [401, 403])
def test_a_refusal_of_one_page_is_an_error_and_no_reason_for_an_older_release(project, index, status):
    index.add("needed", "1.0.0")
    index.add("needy", "0.9.0")
    index.add("needy", "1.0.0", requires=["needed"])
    index.fault = lambda path: status if path == "/simple/needed/" else None
    project.matrix("needy: auto")
    (cell,) = project.run(code=3).values()
    assert cell["status"] == "error"
    assert str(status) in cell["reason"]


def test_an_index_that_refuses_everything_is_an_error(project, index):
    index.add("both", "1.0.0")
    with closing(Index(with_pytest=False)) as shut:
        shut.fault = lambda path: 403
        project.matrix("lib: [1.0, 1.0.0]", "both: [latest, auto]", top=f"indexes: {shut.url}")
        cells = project.run(code=3)
    assert [cell["status"] for cell in cells.values()] == ["error"] * 4
    assert "403" in cells["lib1.0"]["reason"]


@pytest.mark.parametrize("html", [False, True])
def test_a_wheel_is_measured_on_a_server_that_answers_501_to_a_range_from_the_end(project, index, html):
    index.add("big", "1.0.0", files={"big/zeros": bytes(9_000_000), "big/noise": random.Random(0).randbytes(300_000)})
    index.html, index.suffix_ranges = html, False
    project.matrix("big: 1.0.0")
    project.call("plan", "--out", "plan.json")
    (cell,) = json.loads((project.folder / "plan.json").read_text())["cells"]
    (size,) = [pin["size"] for pin in cell["lock"]["pins"] if pin["name"] == "big"]
    assert size == pytest.approx(9_300_000, rel=0.01)


def test_a_farm_that_cannot_be_written_while_resolving_is_an_error(project, index):
    index.add("tiny", "1.0.0", "2.0.0")
    project.matrix("tiny: [1.0.0, 2.0.0]")
    (project.home / "farm-1").mkdir(parents=True)
    (project.home / "farm-1/sizes").touch()
    assert [cell["status"] for cell in project.run(code=3).values()] == ["error"] * 2
    assert "sizes" in project.last.stderr


@pytest.mark.parametrize(
    ("page", "lists"),
    [
        ('{"meta": {"api-version": "1.1"}, "name": "lib", "files": []}', True),
        ("<!DOCTYPE html><html><body><h1>Links for lib</h1></body></html>", True),
        ("<html><head><title>lib</title></head><body></body></html>", True),
        ('<a href="lib-0.1-py2.7.egg">old</a>', True),
        (LOGIN.decode(), False),
        ('<html><body><div id="app"></div><script src="/sso.js"></script></body></html>', False),
        ('{"error": "token expired"}', False),
        ('<h1>Sign in</h1><a href="/vpn-client.zip">Get the client</a>', False),
        ('<html><head><meta http-equiv="refresh" content="0;url=/sso"></head></html>', False),
        ('<a href="lib-0.1.zip">source</a>', True),
        ("", False),
    ],
)
def test_a_package_without_files_is_told_from_a_page_in_its_place(page, lists):
    assert is_listing(page, "lib") == lists


def test_an_html_page_gives_all_that_a_json_page_does():
    page = """<base href="/store/"><A HREF='torch-2.5.1%2Bcpu-py3-none-any.whl#sha256=ab' data-yanked
        data-requires-python="&gt;=3.9" data-upload-time="2024-10-29T17:00:00Z">another text</A>"""
    (file,) = files_on(page, "http://127.0.0.1/simple/torch/")
    assert (str(file.version), file.sha256, file.yanked) == ("2.5.1+cpu", "ab", True)
    assert (file.upload_time.date().isoformat(), file.requires_python) == ("2024-10-29", ">=3.9")
    assert file.url == "http://127.0.0.1/store/torch-2.5.1%2Bcpu-py3-none-any.whl"
