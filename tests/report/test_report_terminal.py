import io

import pytest
from report_samples import MARKUP, cell, check, full_of, sample

from torchfarm.report.terminal import print_table
from torchfarm.results.records import Results


@pytest.fixture
def printed(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def show(results):
        print_table(results)
        return capsys.readouterr().out

    return show


def test_it_gives_verdicts_evidence_reasons_and_failures(printed):
    words = " ".join(printed(sample()).split())
    for expected in (
        "py3.12-torch2.3.0-xformers0.0.26 ◐ works with anyattn CPU + stand-in reproduced: tokens",
        "✗ broken CPU check failed: mine::test_check: off by 3.8",
        "⊘ not installable torch 2.0.1 has no wheel",
        "? not run The farm's own trouble: the disk is full",
        "✓ works H100",
        "lost-shard ? not run",
    ):
        assert expected in words


def test_many_suites_fit_80_columns_and_a_long_id_stays_whole(printed):
    suites = [f"a-failure-with-a-long-name-{number}" for number in range(30)]
    checks = [check(name, "reproduced", "repro", stand_in="bfloat16") for name in suites]
    long_id = "py3.12-torch2.3.0-xformers0.0.26.post1-triton3.1.0-numpy2.0.0-setuptools82.0.0-forced-source"
    text = printed(Results(cells=[cell(checks=checks), cell(id=long_id)]))
    assert [line for line in text.splitlines() if len(line) > 80] == [long_id]
    assert set(suites) <= set(text.replace(",", " ").split())


def test_users_text_is_no_markup_and_no_escape(printed):
    text = printed(full_of(MARKUP))
    assert "[bold]x[/]" in text
    assert not {"\x1b", "\x00"} & set(text)


def test_an_ascii_stream_still_gets_the_table(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True)
    monkeypatch.setattr("sys.stdout", stream)
    print_table(sample())
    assert b"works with anyattn" in stream.buffer.getvalue()
