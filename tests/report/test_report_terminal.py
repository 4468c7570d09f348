import io

import pytest
from report_samples import MARKUP, cell, check, full_of, on_simulated, on_the_cpu, with_gpus

from torchfarm.facts.gpus.architectures import ARCHITECTURES
from torchfarm.facts.results.index import index_of
from torchfarm.facts.results.records import Results
from torchfarm.site.run_table import print_table


@pytest.fixture
def printed(capsys, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def show(results, details=False, columns=80):
        monkeypatch.setenv("COLUMNS", str(columns))
        print_table(index_of(results), details)
        return capsys.readouterr().out

    return show


def test_one_target_gets_its_verdicts_in_words(printed):
    lines = [" ".join(line.split()) for line in printed(on_the_cpu(), columns=120).splitlines()]
    assert lines[2:7] == [
        "py3.12-torch2.5.1-xformers0.0.28 ✓ works CPU",
        "py3.12-torch2.3.0-xformers0.0.26 ◐ works with anyattn CPU + stand-in Importing raises a TokenError",
        "py3.12-torch2.10.0-xformers0.0.35 ✗ broken CPU “check” fails",
        "py3.12-torch2.0.1-xformers0.0.20 ⊘ not installable torch 2.0.1 has no wheel",
        "py3.10-torch2.5.1-xformers0.0.28 ? not run The farm's own trouble: the disk is full",
    ]
    assert "check failed: mine::test_check: off by 3.8 (in py3.12-torch2.10.0-xformers0.0.35)" in lines


def test_gpus_get_a_column_each_and_only_simulated_ones_have_brackets(printed):
    lines = [" ".join(line.split()) for line in printed(with_gpus(), columns=120).splitlines()]
    assert [lines[0], *lines[2:7]] == [
        "cell CPU sm_61 sm_86 sm_90 sm_120",
        "py3.12-torch2.5.1-xformers0.0.28 ✓ (✓) (✓) ✓ (✗) no kernels for it",
        "py3.12-torch2.8.0-xformers0.0.32 ✓ (✗) (?) ? (✗) no kernels for it; xformers ends the process",
        "py3.12-torch2.8.0-xformersnone ✓ . . . .",
        "py3.12-torch2.4.0-xformers0.0.27 ✓ . . . .",
        "py3.12-torch2.0.1-xformers0.0.20 ⊘ not installable torch 2.0.1 has no wheel for Python 3.12",
    ]


def test_the_caption_tells_whether_the_simulated_gpus_had_values(printed):
    results = with_gpus()
    without_values = " ".join(printed(results).split())
    for entry in results.cells:
        entry.checks = [check for check in entry.checks if not check.shapes_only]
    with_values = " ".join(printed(results.model_copy()).split())
    assert "on shapes alone" in without_values and "values come from the CPU" not in without_values
    assert "values come from the CPU" in with_values and "on shapes alone" not in with_values


def test_failures_and_the_farms_errors_are_named_without_details_and_the_rest_with_them(printed):
    brief, detailed = (" ".join(printed(with_gpus(), details).split()) for details in (False, True))
    assert "attention::test_fix: no kernel found (in py3.12-torch2.5.1-xformers0.0.28, on simulated sm_90)" in brief
    assert "the simulator did not build (in py3.12-torch2.8.0-xformers0.0.32, on simulated sm_86)" in brief
    assert "Causes of ✗: no kernels for it (2); xformers ends the process (1)." in brief
    for words in (
        "works on simulated sm_86 reproduced: mask",
        "the simulator lacks: cudaGraphLaunch shapes and dtypes were checked, and no numbers",
        "probe crashed: health::test_probe: launch.h:188): invalid argument",
    ):
        assert words in detailed and words not in brief


@pytest.mark.parametrize(("columns", "lines_taken"), [(120, 1), (80, 2)])
def test_all_gpus_fit_the_screen_beside_a_long_id(printed, columns, lines_taken):
    name = "py3.12-torch2.3.0-xformers0.0.26.post1-triton3.1.0-forced-source"
    cells = [cell(id=name), *(on_simulated(each, id=name) for each in ARCHITECTURES)]
    lines = printed(Results(cells=cells), columns=columns).splitlines()
    assert max(map(len, lines)) <= columns
    assert " ".join(lines[3 : 3 + lines_taken]).split() == [name, "✓", *["(✓)"] * len(ARCHITECTURES)]
    assert lines[1].rindex(" ") + 1 == lines[2 + lines_taken].rindex("(✓)")


def test_many_suites_fit_80_columns_and_a_long_id_stays_whole(printed):
    suites = [f"a-failure-with-a-long-name-{number}" for number in range(30)]
    checks = [check(name, "reproduced", "repro", stand_in="bfloat16") for name in suites]
    long_id = "py3.12-torch2.3.0-xformers0.0.26.post1-triton3.1.0-numpy2.0.0-setuptools82.0.0-forced-source"
    text = printed(Results(cells=[cell(checks=checks), cell(id=long_id)]), details=True)
    assert [line for line in text.splitlines() if len(line) > 80] == [long_id]
    assert set(suites) <= set(text.replace(",", " ").split())


@pytest.mark.parametrize("details", [False, True])
def test_users_text_is_no_markup_and_no_escape(printed, details):
    text = printed(full_of(MARKUP), details)
    assert "[bold]x[/]" in text
    assert not {"\x1b", "\x00"} & set(text)


def test_a_long_table_is_summed_up_with_its_failures_and_listed_on_request(printed):
    results = with_gpus()
    results.cells += [cell(id=f"further-{number}") for number in range(50)]
    text = printed(results, columns=200)
    assert text.startswith("55 cells, 1 not installable.\nOn the CPU: 54 work.\nOn 4 simulated GPUs: ")
    for words in ("no kernels for it (2)", "attention::test_fix: no kernel found", "did not build", "shapes alone"):
        assert words in text
    assert "further-" not in text and len(text.splitlines()) < 12
    assert "further-49" in printed(results, details=True)


def test_an_ascii_stream_still_gets_the_table(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True)
    monkeypatch.setattr("sys.stdout", stream)
    print_table(index_of(with_gpus()))
    assert b"0.0.28 + (+) (+) + (x)" in b" ".join(stream.buffer.getvalue().split())
