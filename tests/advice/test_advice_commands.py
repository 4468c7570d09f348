import json
import sys
from pathlib import Path
from typing import Any

import pytest
from advice_samples import (
    BROKEN,
    FAILURES,
    HALF_AND_FLOAT,
    HEALTHY,
    SUITES,
    call,
    cell,
    no_operator,
    repro,
    results,
    sources,
    words,
)
from typer.testing import Result

from torchfarm.advice.machine.record import Machine
from torchfarm.advice.paste.text import MAX_BYTES
from torchfarm.advice.render.check_summary import advise
from torchfarm.facts.contents.lookup import published
from torchfarm.facts.results.archive import write_archive
from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.records import CellResult, Check, Results
from torchfarm.facts.results.storage import write_results
from torchfarm.support.errors import BadInput

TOKENS = "triton-tokenize-error"
SOUND = cell("3.12", "2.3.1", "0.0.27", HEALTHY, *repro(TOKENS, "not-affected"), also={"triton": "2.3.1"})
FAULTY = cell("3.12", "2.3.0", "0.0.26.post1", *repro(TOKENS), also={"triton": "3.1.0"})
NO_WHEEL = cell("3.12", "2.0.1", "0.0.20", status="unresolvable", installed={}, checks=[], reason="no wheel")
FREEZE = "Python 3.12.4\ntorch==2.3.0\nxformers==0.0.26.post1\ntriton==3.1.0\n"


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    own = Knowledge.model_validate({"title": "The queue is stuck", "signatures": "queue \\d+ is stuck"})
    write_archive(Results(cells=[SOUND, FAULTY, NO_WHEEL], suites={"stuck": own}), tmp_path)
    monkeypatch.setattr("torchfarm.support.bundled.PUBLISHED_RESULTS", tmp_path)
    published.cache_clear()
    yield
    published.cache_clear()  # or later tests would get this folder's contents


def check(own: CellResult, known: Results) -> None:
    advise(own, results(own), Machine(os="linux", packages=own.installed, lists_all=True), sources(known))


def run(*arguments: str, text: str | bytes = "") -> Result:
    return call(*arguments, "--offline", text=text)


def answer(*arguments: str, text: str | bytes = "") -> tuple[int, Any]:
    done = run(*arguments, "--json", text=text)
    return done.exit_code, json.loads(done.stdout)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_diagnose_names_the_failure_the_versions_and_a_way_out(encoding: str) -> None:
    code, said = answer("diagnose", "-", text=(FREEZE + FAILURES[TOKENS].replace("3.10", "3.12")).encode(encoding))
    assert (code, [match["suite"] for match in said["matches"]]) == (0, [TOKENS])
    assert said["environment"] == {"python": "3.12.4", "torch": "2.3.0", "xformers": "0.0.26.post1", "triton": "3.1.0"}
    assert said["recommended"]["id"] == SOUND.id


def test_a_traceback_without_versions_starts_from_where_the_failure_was_seen(tmp_path: Path) -> None:
    newest = cell("3.12", "2.9.1", "0.0.33", HEALTHY, *repro(TOKENS, "not-affected"))
    write_archive(Results(cells=[newest, SOUND, FAULTY]), tmp_path)
    said = answer("diagnose", "-", text=FAILURES[TOKENS].replace("3.10", "3.12"))[1]
    assert (said["recommended"]["id"], said["recommended"]["packages"]["torch"]) == (SOUND.id, "2.3.1")
    assert said["assumed"] == {"torch": "2.3.0", "xformers": "0.0.26.post1"}


@pytest.mark.parametrize(
    ("arguments", "text", "advised"),
    [
        (["diagnose", "-"], FAILURES["no-operator-on-cpu"], True),
        (["diagnose", "-"], FAILURES["triton-ops-removed"], False),
        (["recommend", "--keep", "xformers==0.0.26.post1"], "", True),
        (["recommend", "--keep", "torch==2.3.1"], "", False),
    ],
)
def test_advising_anyattn_says_how_to_get_it(arguments: list[str], text: str, advised: bool) -> None:
    assert run(*arguments, text=text).stdout.count("packages/anyattn") == advised


def test_recommend_says_whether_the_starting_versions_were_measured() -> None:
    def said(text: str) -> str:
        return run("recommend", "--from", "-", "--details", text=text).stdout

    assert "Measured with these versions: works with anyattn" in said(FREEZE)
    assert "not measured together" in said(FREEZE.replace("2.3.0", "2.2.0"))


def test_no_other_versions_are_offered_for_a_failure_that_none_was_seen_to_cure() -> None:
    assert answer("diagnose", "-", text=FAILURES["no-operator-on-cpu"])[1]["recommended"] is None


def test_diagnose_prints_cause_and_remedy_and_keeps_pasted_text_inert() -> None:
    printed = run(
        "diagnose", "-", "--details", text="TypeError: Got unsupported ScalarType BFloat16 [bold]\x07\x1b(0"
    ).stdout
    assert "BFloat16 [bold]" in printed
    assert not {"\x07", "\x1b"} & set(printed)
    assert words(SUITES["bfloat16-to-numpy"].cause) in words(printed)
    assert words(SUITES["bfloat16-to-numpy"].remedy) in words(printed)


def test_an_undecided_text_gets_a_question_and_no_match() -> None:
    done = run("diagnose", "-", text=no_operator())
    assert done.exit_code == 1
    assert "cannot decide" in done.stdout
    assert words(SUITES["no-operator-on-cpu"].ask) in words(done.stdout)


def test_a_maintainers_own_suite_is_matched() -> None:
    assert answer("diagnose", "-", text="OSError: queue 7 is stuck")[1]["matches"][0]["suite"] == "stuck"


def test_versions_alone_list_what_was_measured_there() -> None:
    code, said = answer("diagnose", "-", text=FREEZE)
    assert (code, said["matches"]) == (0, [])
    assert [(each["suite"], each["cells"], each["unknown"]) for each in said["measured"]] == [(TOKENS, [FAULTY.id], {})]


def test_a_deciding_version_that_the_text_lacks_is_named() -> None:
    printed = words(run("diagnose", "-", "--details", text="Python 3.12.4\nxformers==0.0.26.post1").stdout)
    assert "with triton 3.1.0, which the text does not give" in printed


def test_versions_that_could_not_be_installed_say_so() -> None:
    said = answer("diagnose", "-", text="python 3.12.1\ntorch 2.0.1\nxformers 0.0.20")[1]
    assert said["not_installable"] == [{"id": NO_WHEEL.id, "reason": "no wheel"}]


@pytest.mark.parametrize("text", [FREEZE.replace("3.1.0", "2.3.0"), FREEZE.replace("3.12", "3.11"), "Python 3.12.4"])
def test_nothing_is_claimed_for_other_versions(text: str) -> None:
    code, said = answer("diagnose", "-", text=text)
    assert (code, said["measured"]) == (0 if said["matches"] else 1, [])


@pytest.mark.parametrize("text", [f"{FREEZE}KeyError: 'a'", FREEZE + HALF_AND_FLOAT, bytes(range(256))])
def test_an_error_that_nothing_fits_exits_1(text: str | bytes) -> None:
    code, said = answer("diagnose", "-", text=text)
    assert (code, said["matches"]) == (1, [])


def test_bad_input_names_its_cause(tmp_path: Path) -> None:
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    for arguments, cause in [
        (["diagnose", str(tmp_path / "huge")], "limit of 200 MB"),
        (["diagnose", str(tmp_path)], "cannot be read"),
        (["diagnose", "-"], "is empty"),
        (["recommend", "--results", str(tmp_path / "absent")], "cannot be read"),
        (["recommend", "--from", __file__.replace("test_advice_commands", "absent")], "cannot be read"),
        (["recommend", "--python", str(tmp_path / "absent")], "cannot be run"),
        (["recommend", "--python", "false"], "did not list its packages"),
        (["recommend", "--python", sys.executable, "--from", "-"], "Use one of them"),
    ]:
        with pytest.raises(BadInput, match=cause):
            run(*arguments)


def test_recommend_prints_changes_evidence_and_command() -> None:
    printed = run("recommend", "--from", "-", "--keep", "python==3.12", "--details", text=FREEZE).stdout
    assert "xformers 0.0.26.post1 -> 0.0.27" in words(printed)
    assert f"{SOUND.id} ran on a CPU" in printed
    assert "\n  python -m pip install torch==2.3.1 torchvision==0.18.1 torchaudio==2.3.1 xformers==0.0.27\n" in printed


def test_recommend_labels_what_needs_anyattn_and_another_build() -> None:
    code, said = answer("recommend", "--keep", "torch==2.3.0+cpu", "--keep", "xformers>0")
    (offer,) = said["cells"]
    assert (code, offer["installed"], offer["verdict"]) == (0, FAULTY.installed, "works-with-anyattn")
    assert any("+cpu" in caveat for caveat in offer["caveats"])


def test_recommend_keeps_the_nearest_apart_when_nothing_honours_the_pins() -> None:
    code, said = answer("recommend", "--keep", "torch==2.0.1")
    assert (code, said["cells"], said["nearest"][0]["gives_up"]) == (1, [], ["torch==2.0.1"])
    assert "no wheel" in said["reason"]


def test_check_ends_with_the_fault_its_remedy_and_the_nearest_that_works(capsys: pytest.CaptureFixture[str]) -> None:
    check(FAULTY, results(SOUND, FAULTY))
    printed = words(capsys.readouterr().out)
    assert words(SUITES[TOKENS].remedy) in printed
    assert "python -m pip install torch==2.3.1 xformers==0.0.27" in printed


def test_check_finds_the_cause_of_a_failed_probe(capsys: pytest.CaptureFixture[str]) -> None:
    probe = Check(suite="health", test="test_kernels", role="probe", outcome="failed", traceback=FAILURES[TOKENS])
    check(cell("3.12", "2.3.0", "0.0.26.post1", probe), Results())
    assert words(SUITES[TOKENS].cause) in words(capsys.readouterr().out)


@pytest.mark.parametrize("probe", [HEALTHY, BROKEN])
def test_check_offers_no_change_to_a_sound_environment_nor_the_versions_that_just_failed(
    probe: Check, capsys: pytest.CaptureFixture[str]
) -> None:
    check(SOUND.model_copy(update={"checks": [probe]}), results(SOUND))
    printed = capsys.readouterr().out
    assert ("broken" if probe is BROKEN else "works") in printed
    assert "pip install" not in printed


def test_a_projects_results_with_made_up_versions_are_gone_by(tmp_path: Path) -> None:
    def ran(torch: str, lantern: str, check: Check) -> CellResult:
        requested = {"torch": torch, "lantern": lantern}
        return cell("3.11", torch, None, check, id=f"{torch}-{lantern}", requested=requested, also={"lantern": lantern})

    cells = [ran("1.0.0", "0.1", HEALTHY), ran("1.1.0", "0.2", HEALTHY), ran("1.2.0", "0.2", BROKEN)]
    write_results(Results(cells=cells), tmp_path / "own.json")
    options = ["recommend", "--results", str(tmp_path / "own.json"), "--os", "linux"]
    assert [offer["id"] for offer in answer(*options)[1]["cells"]] == ["1.1.0-0.2", "1.0.0-0.1"]
    code, said = answer(*options, "--keep", "lantern==0.1")
    assert (code, {"torch==1.0.0", "lantern==0.1"} <= set(said["command"].split())) == (0, True)
    code, said = answer(*options, "--keep", "torch==1.2")
    assert (code, said["cells"], said["nearest"][0]["gives_up"]) == (1, [], ["torch==1.2"])


def test_a_forced_cell_is_installed_as_it_ran(tmp_path: Path) -> None:
    forced = cell("3.12", "2.5.1", "0.0.27", force=True, metadata_allows=False)
    write_archive(Results(cells=[forced]), tmp_path)
    (offer,) = answer("recommend", "--keep", "xformers==0.0.27", "--os", "linux")[1]["cells"]
    assert offer["command"] == "python -m pip install --no-deps torch==2.5.1 xformers==0.0.27"
    assert any("metadata forbids" in caveat for caveat in offer["caveats"])


def test_the_json_has_each_field_that_the_manual_shows() -> None:
    said = answer("diagnose", "-", text=FREEZE + FAILURES[TOKENS].replace("3.10", "3.12"))[1]
    fields = """matches unexplained hints cut_off undecided look_alikes environment other_environments machine target
        recommended assumed reason at_these_versions measured not_installable checked unchecked"""
    assert set(fields.split()) <= said.keys()
    fields = "suite title cause remedy evidence harmless command notes source seen_on basis"
    assert set(fields.split()) <= said["matches"][0].keys()
    assert said["matches"][0]["seen_on"] == said["recommended"]["absent_on"] == [{"target": "cpu", "method": "real"}]
    said = answer("recommend", "--from", "-", text=FREEZE)[1]
    assert {"cells", "command", "machine", "start", "problem", "reason", "nearest"} <= said.keys()
    fields = "command packages build changes caveats verdict system target method installed targets"
    assert set(fields.split()) <= said["cells"][0].keys()
