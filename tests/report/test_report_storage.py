"""results.json is read one line at a time where it has torchfarm's layout, and whole where it has another."""

import json

import pytest
from report_samples import cell, check, with_gpus

from torchfarm.facts.locks import Lock, Pin
from torchfarm.facts.results.archive import write_archive
from torchfarm.facts.results.records import Check, Results
from torchfarm.facts.results.storage import read_results, write_results
from torchfarm.support.errors import BadInput


@pytest.fixture
def path(tmp_path):
    write_results(with_gpus(), tmp_path / "results.json")
    return tmp_path / "results.json"


@pytest.mark.parametrize("indent", [None, 0, 2])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_every_layout_gives_the_same_results(path, indent, newline):
    assert read_results(path) == with_gpus()
    path.write_text(json.dumps(json.loads(path.read_bytes()), indent=indent), newline=newline)
    assert read_results(path) == with_gpus()


def test_cells_inside_an_unknown_field_are_not_the_files_own(path):
    path.write_text(f'{{"format": 1, "cells": [], "later": {{\n"cells": [\n{cell().model_dump_json()}\n]}}}}')
    assert read_results(path).cells == []


@pytest.mark.parametrize(
    ("good", "bad", "words"),
    [
        (b'"outcome":"passed"', b'"outcome":"fine"', r"cells\.0\.checks\.\d+\.outcome"),
        (b'"date":null}', b'"date":"2026-01-01T00:00:00"}', r"cells\.0\.checks\.0\.date: .*timezone"),
        (b'"checks":[', b'"checks":[7,', r"cells\.0\.checks\.0"),
        (b'"cells": [\n', b'"cells": [\n7,\n', r"cells\.0"),
        (b"},\n", b"}\n", "not JSON"),
        (b'"format": 1', b'"format": 2', "newer format"),
    ],
)
def test_a_damaged_line_is_named(path, good, bad, words):
    path.write_bytes(path.read_bytes().replace(good, bad, 1))
    with pytest.raises(BadInput, match=words):
        read_results(path)


@pytest.mark.parametrize(
    "write", [write_archive, lambda results, folder: write_results(results, folder / "results.json")]
)
def test_a_checks_unknown_fields_survive(write, tmp_path):
    later = Check.model_validate(check("mine", "passed", "check").model_dump() | {"watts": {"peak": 300}})
    later = later.model_copy({"flaky": True})
    write(Results(cells=[cell(checks=[later])]), tmp_path)
    (stored,) = read_results(tmp_path).model_dump()["cells"][0]["checks"]
    assert (stored["watts"], stored["flaky"], "model_extra" in stored) == ({"peak": 300}, True, False)


def test_entries_share_equal_texts_and_pins_and_keep_different_ones(path):
    locks = [Lock(python="3.12.1", pins=(Pin(name="a", version="1"), Pin(name="b", version=each))) for each in "12"]
    cells = [cell(lock=lock, checks=[check("mine", "failed", "check", traceback="line\n" * 50)]) for lock in locks]
    write_results(Results(cells=cells), path)
    one, other = read_results(path).cells
    assert [one, other] == cells
    assert one.lock.pins[0] is other.lock.pins[0]
    assert one.checks[0].traceback is other.checks[0].traceback
