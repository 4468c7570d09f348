"""No command replaces a file that torchfarm did not write, or loses what another command wrote."""

import json
import lzma
import os
import threading
import zipfile

import pytest
from report_samples import MARKUP, cell, check, full_of, of_a_project, sample

from torchfarm.facts.contents.folders import write_into
from torchfarm.facts.contents.table import table_of
from torchfarm.facts.contents.zip_file import Archive, archive_beside
from torchfarm.facts.results.archiving import add_to_archive
from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.out_folder import OutFolder
from torchfarm.facts.results.records import Results
from torchfarm.facts.results.storage import read_results, write_results
from torchfarm.site.site import open_report, write_report
from torchfarm.support.errors import BadInput

THEIRS = {
    "index.html": "<!doctype html><title>Coverage</title>",
    "junit.xml": '<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="all" tests="1" failures="0" errors="0" '
    'skipped="0">\n<testsuite name="pytest"><testcase name="test_a"/></testsuite></testsuites>',
    "table.md": "## Compatibility\n\nWe support torch 2.",
    "badge.svg": '<svg role="img"><title>coverage: 93%</title></svg>',
    "changes.atom": "<feed><title>Releases</title></feed>",
    "contents.zip": "PK",
}
LEAVES_A_LOG = "import pathlib\n\ndef test_logs():\n    assert pathlib.Path('run.log').write_text('new')\n"


def texts_in(folder):
    return {path.name: path.read_text() for path in folder.rglob("*") if path.is_file()}


def at_once(work, count=6):
    threads = [threading.Thread(target=work, args=(number,)) for number in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


@pytest.mark.parametrize("name", THEIRS)
def test_a_file_of_the_users_is_refused_even_in_a_report(name, tmp_path):
    write_report(sample(), tmp_path)
    (tmp_path / name).write_text(THEIRS[name])
    before = texts_in(tmp_path)
    with pytest.raises(BadInput, match=name):
        write_report(Results(), tmp_path)
    assert texts_in(tmp_path) == before


@pytest.mark.parametrize("command", [["run"], ["check"], ["report", "ours.json", "--archive", "kept"]])
def test_each_command_refuses_before_it_does_any_work(project, index, command):
    project.matrix("name: x")
    project.write({"ours.json": '{"format": 1, "cells": []}', "mine/table.md": "mine"})
    assert "table.md: torchfarm did not write it" in project.call(*command, "--out", "mine", code=2).stderr
    assert texts_in(project.folder / "mine") == {"table.md": "mine"}
    assert not index.requests and not (project.folder / "kept").exists()


UNTESTED = Results(suites={"heard-of": Knowledge(title="Heard of", has_test=False)})


@pytest.mark.parametrize("results", [Results(), UNTESTED, sample(), of_a_project(3), full_of(MARKUP)])
def test_any_report_is_known_as_ours_even_with_the_line_ends_of_windows(results, tmp_path):
    write_report(results, tmp_path)
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert len(open_report(tmp_path).earlier.cells) == len(results.cells)


def test_an_archive_deletes_and_replaces_only_its_own_files(tmp_path):
    add_to_archive(sample(), tmp_path)
    theirs = tmp_path / "cells/notes-0123456789.json.xz"
    theirs.write_bytes(lzma.compress(b"[]"))
    add_to_archive(Results(cells=[cell(id="new")]), tmp_path, replace=True)
    assert sorted(path.name.partition("-")[0] for path in theirs.parent.iterdir()) == ["new", "notes"]
    (tmp_path / "index.json").write_text('{"pages": []}')
    with pytest.raises(BadInput, match="did not write it"):
        add_to_archive(sample(), tmp_path)
    assert read_results(tmp_path).cells == [cell(id="new")]


def test_a_zip_file_of_the_users_stops_a_merge_before_the_archive_changes(project):
    project.write({"ours.json": '{"format": 1, "cells": []}', "kept/notes.txt": ""})
    zipfile.ZipFile(project.folder / "kept/contents.zip", "w").close()
    project.call("report", "ours.json", "--archive", "kept", code=2)
    assert sorted(os.listdir(project.folder / "kept")) == ["contents.zip", "notes.txt"]


def test_collecting_replaces_only_what_was_collected(project):
    project.matrix("name: x", tests=LEAVES_A_LOG)
    name = project.run("--collect", "*.log")["x"]["id"]
    files = project.folder / "reports/files" / name
    (files / "notes.txt").write_text("mine")
    assert "notes.txt: torchfarm did not" in project.call("run", "--collect", "*.log", code=2).stderr
    assert texts_in(files) == {"run.log": "new", "notes.txt": "mine"}

    (project.folder / "reports/.collected.json").unlink()
    project.run()
    assert "torchfarm did not" in project.call("run", "--collect", "*.log", code=2).stderr

    # As a release left it that kept no list.
    results = project.folder / "reports/results.json"
    results.write_text(results.read_text().replace('"owner_is_known": true,', ""))
    (files / "notes.txt").unlink()
    (files / "run.log").rename(files / "old.log")
    project.run("--collect", "*.log")
    assert texts_in(files) == {"run.log": "new"}


def test_writers_of_one_archive_lose_nothing_and_leave_no_lock(tmp_path):
    def add(number):
        add_to_archive(Results(cells=[cell(id=f"{number}-{each}") for each in range(10)]), tmp_path)
        write_into(tmp_path, Archive({"torch": table_of(f"2.{number}.0", ["torch"])}))

    at_once(add)
    assert len(read_results(tmp_path).cells) == 60
    assert len(archive_beside(tmp_path).table("torch").releases) == 6
    assert sorted(os.listdir(tmp_path)) == ["cells", "contents.zip", "index.json", "sweep.json"]


def test_writers_of_one_report_keep_each_others_cells_and_replace_the_earlier(tmp_path):
    write_results(Results(cells=[cell(id="earlier")]), tmp_path / "results.json")
    folders = [OutFolder(tmp_path) for _ in range(6)]

    def write_twice(number):
        for cells in ("a", "ab"):
            with folders[number].writing(Results(cells=[cell(id=f"{number}{each}") for each in cells])):
                pass

    at_once(write_twice)
    assert sorted(each.id for each in read_results(tmp_path).cells) == [f"{n}{c}" for n in range(6) for c in "ab"]


def test_a_results_file_of_any_size_is_read(tmp_path, monkeypatch):
    write_results(sample(), tmp_path / "results.json")
    real = os.stat

    def as_if_huge(*arguments, **options):
        status = list(real(*arguments, **options))
        status[6] = 10**10
        return os.stat_result(status)

    monkeypatch.setattr(os, "stat", as_if_huge)
    assert (tmp_path / "results.json").stat().st_size == 10**10
    assert read_results(tmp_path).cells == sample().cells


@pytest.mark.parametrize("text", ["\udcff", "\u2028\x00", "\U0001f600"])
def test_odd_values_are_read_back_from_every_file(text, tmp_path):
    odd = check(text, "failed", "check", message=text, seconds=float("inf"))
    results = Results(project=text, cells=[cell(id=text, checks=[odd])])
    write_report(results, tmp_path / "site")
    add_to_archive(results, tmp_path / "kept")
    for place in ("site", "kept", "kept/index.json"):
        assert read_results(tmp_path / place).cells[0].checks[0].outcome == "failed"
    assert json.loads((tmp_path / "site/results.json").read_text())["format"] == 1
