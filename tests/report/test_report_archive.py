"""The archive that git keeps, and its compact index."""

import json
import zlib
from datetime import timedelta

import pytest
import typer
from report_samples import DATE, MARKUP, cell, check, full_of, of_a_project, sample, with_gpus
from typer.testing import CliRunner

from torchfarm.cli.report import report
from torchfarm.facts.results import storage
from torchfarm.facts.results.archive import write_archive
from torchfarm.facts.results.archiving import add_to_archive
from torchfarm.facts.results.changes import with_history
from torchfarm.facts.results.index import index_of
from torchfarm.facts.results.records import Results
from torchfarm.facts.results.storage import read_for_answers, read_results, write_results
from torchfarm.facts.results.tested_install import install_command
from torchfarm.support import bundled
from torchfarm.support.errors import BadInput

app = typer.Typer()
app.command()(report)


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def with_a_past():
    results = with_history(Results(cells=[cell(checks=[check("other")], date=DATE + timedelta(1))]), sample())
    results.cells.append(cell(id="../Up", later_field={"a": [1]}, stages={"resolve": 0.5}, cached=True))
    return results.model_copy(update={"later_list": [1]})


def answers_of(results):
    index, answers = index_of(results), []
    for answer in index.entries:
        checks = [(each.suite, each.test, each.outcome, each.message, each.ran_on) for each in answer.checks]
        versions = [answer.version(name) for name in ("python", "torch", "xformers", "triton")]
        result = (answer.verdict, answer.method, answer.causes, answer.brief, answer.evidence, answer.counts)
        stands = answer is index.combinations[answer.cell.id].answers.get(answer.target)
        answers.append((answer.address, result, stands, versions, checks, install_command(answer.cell, index.project)))
    return index.targets, index.project, answers


SAMPLES = [Results(), sample(), with_gpus(), with_a_past(), of_a_project(9), full_of(MARKUP)]


@pytest.mark.parametrize("results", SAMPLES)
def test_an_archive_loses_nothing_and_its_index_gives_the_same_answers(results, tmp_path):
    write_archive(results, tmp_path)
    assert read_results(tmp_path).model_dump() == results.model_dump()
    assert answers_of(read_for_answers(tmp_path)) == answers_of(results)


def test_the_published_index_gives_the_answers_of_the_whole_results():
    whole, compact = read_results(bundled.PUBLISHED_RESULTS), read_for_answers(bundled.PUBLISHED_RESULTS)
    assert whole.cells
    assert answers_of(compact) == answers_of(whole)
    of_results = [path for path in bundled.PUBLISHED_RESULTS.rglob("*") if path.name != "libraries.zip"]
    assert sum(path.stat().st_size for path in of_results) < 11_000_000
    shipped = [*bundled.PUBLISHED_RESULTS.glob("contents*"), bundled.PUBLISHED_RESULTS / "index.json"]
    assert sum(len(zlib.compress(path.read_bytes())) for path in shipped) < 4_000_000  # the wheel's code takes the rest


def test_no_fix_fails_in_the_published_results():
    cells = read_for_answers(bundled.PUBLISHED_RESULTS).cells
    assert [f"{cell.key}: {check.full_name}" for cell in cells for check in cell.checks if check.fails_the_run] == []


def test_a_cause_that_only_the_traceback_tells_survives_in_the_index(tmp_path):
    failed = check(outcome="failed", message="TokenError: at line 3", traceback="in xformers")
    write_archive(Results(cells=[cell(checks=[failed])], suites=sample().suites), tmp_path)
    assert index_of(read_for_answers(tmp_path)).entries[0].causes[0].suite == "tokens"


def test_only_what_changed_gets_new_bytes(tmp_path):
    add_to_archive(with_gpus(), tmp_path)
    before = files_in(tmp_path)
    add_to_archive(with_gpus(), tmp_path)
    assert files_in(tmp_path) == before

    later = DATE + timedelta(1)
    confirmed = cell(torch="2.4.0", xformers="0.0.27", confirmed=later, cached=True)
    broken = cell(torch="2.8.0", xformers="none", checks=[check(outcome="failed")], date=later)
    kept = add_to_archive(Results(cells=[confirmed, broken]), tmp_path)
    after = files_in(tmp_path)
    assert [name.rpartition("-")[0] for name in before.keys() - after.keys()] == [f"cells/{broken.id}"]
    assert len(after) == len(before)
    assert len(kept.cells) == len(with_gpus().cells)
    assert [(change.cell, change.kind) for change in read_results(tmp_path).history] == [(broken.id, "broke")]


def test_the_command_takes_in_a_results_file_merges_replaces_and_gives_all_back(tmp_path):
    def run(*arguments):
        assert CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).exit_code == 0

    archive, new, site = tmp_path / "published", tmp_path / "new.json", tmp_path / "site"
    write_results(with_gpus(), archive / "results.json")
    write_results(Results(cells=[cell("3.11")]), new)
    run(new, "--archive", archive)
    assert not (archive / "results.json").exists()
    run(archive / "results.json", "--out", site, "--previous", archive)
    assert read_results(site).cells == [*with_gpus().cells, cell("3.11")]
    run(new, "--archive", archive, "--replace")
    assert read_results(archive).cells == [cell("3.11")]


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:50])])
def test_a_damaged_archive_is_named_and_left_alone(damage, tmp_path):
    write_archive(sample(), tmp_path)
    path = next((tmp_path / "cells").iterdir())
    damage(path)
    before = files_in(tmp_path)
    with pytest.raises(BadInput, match=path.name):
        add_to_archive(with_gpus(), tmp_path)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("name", ["sweep.json", "index.json"])
@pytest.mark.parametrize("line", [{"file": "../outside"}, {"file": 3}, 7, {"file": "a", "shared": {"checks": "b"}}])
def test_an_edited_archive_is_bad_input(name, line, tmp_path):
    write_archive(sample(), tmp_path)
    path = tmp_path / name
    path.write_text(json.dumps(json.loads(path.read_text()) | {"cells": [line]}))
    with pytest.raises(BadInput, match="Restore it"):
        read_results(path)


@pytest.mark.parametrize(("write", "step"), [(add_to_archive, "with_entries"), (write_results, "_read_file")])
def test_a_reader_starts_again_when_a_merge_removes_its_files(tmp_path, monkeypatch, write, step):
    write(Results(cells=[cell()]), tmp_path if write is add_to_archive else tmp_path / "results.json")
    newer = Results(cells=[cell(date=DATE + timedelta(1))])
    original = getattr(storage, step)

    def after_a_merge(*arguments):
        monkeypatch.setattr(storage, step, original)
        add_to_archive(newer, tmp_path)
        return original(*arguments)

    monkeypatch.setattr(storage, step, after_a_merge)
    assert read_results(tmp_path).cells == newer.cells
