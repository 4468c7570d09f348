"""Nothing is advised that is known not to install, start or cure, and each refusal names its real obstacle."""

import itertools
import random
from dataclasses import replace

import pytest
from advice_samples import (
    BROKEN,
    HEALTHY,
    cell,
    companions,
    diagnose,
    on_gpu,
    packages_of,
    recommend,
    repro,
    results,
    sources,
    traceback,
)

from torchfarm.advice import recommendation
from torchfarm.advice.machine.options import with_options
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.planner.builds import objection
from torchfarm.advice.recommendation import parse_keeps
from torchfarm.advice.render.recommendation_text import show_recommendation
from torchfarm.facts.contents.builds import Build
from torchfarm.facts.contents.lookup import Contents
from torchfarm.facts.contents.zip_file import Archive
from torchfarm.facts.locks import SystemLock
from torchfarm.facts.results.records import Check

OLD_GPUS, NEW_GPUS = ("sm_60", "sm_75", "sm_86"), ("sm_75", "sm_86", "sm_120")
UNDOCUMENTED = "2.99.0"
DEFAULTS = {
    "2.5.1": ("12.4", OLD_GPUS),
    "2.8.0": ("12.8", NEW_GPUS),
    "2.11.0": ("13.0", NEW_GPUS),
    "2.14.1": ("13.0", NEW_GPUS),
    UNDOCUMENTED: ("13.2", NEW_GPUS),
}
BUILDS = {torch: Build(torch, "linux", "default", *facts, "measured") for torch, facts in DEFAULTS.items()}
CONTENTS = Contents(Archive({}, BUILDS))
ELSEWHERE = {name: SystemLock(status="installs") for name in ("windows", "linux-arm", "macos")}


def swept(torch):
    host = cell("3.12", torch, None, also=companions(torch), systems=ELSEWHERE)
    yield host
    for gpu in ("sm_61", "sm_86", "sm_120"):
        yield on_gpu(host, gpu, HEALTHY if BUILDS[torch].serves(gpu) else BROKEN)


KNOWN = results(*itertools.chain.from_iterable(map(swept, DEFAULTS)))


def recommended(*keeps, gpu=None, os="linux", driver=None, known=KNOWN, versions=None):
    machine = with_options(Machine(packages=versions or {}), gpu, os, driver)
    return recommend(known, machine, *keeps, contents=CONTENTS)


def first_command(answer):
    return answer.offers[0].command


@pytest.fixture
def printed(capsys):
    return lambda: " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("os", ["linux", "windows", "linux-arm"])
def test_no_offered_build_is_one_that_the_gpu_or_the_driver_refuses(os):
    gpus = [None, "sm_61", "sm_86", "sm_120"]
    drivers = [None, "470", "550.54", "570", "570.133.07", "580", "12.4", "12.8", "13.0"]
    checked = 0
    for gpu, driver in itertools.product(gpus, drivers):
        answer = recommended(gpu=gpu, os=os, driver=driver)
        for offer in answer.offers:
            if offer.plan.build:
                assert objection(offer.plan.build, answer.machine) is None, (gpu, driver, offer.command.text)
                checked += 1
    assert checked


@pytest.mark.parametrize("driver", ["570", "570.133.07", "12.8"])
def test_one_build_serves_both_the_gpu_and_the_driver(driver):
    assert "torch==2.11.0+cu128" in first_command(recommended(gpu="RTX 5090", driver=driver)).text


def test_the_command_pins_the_companions():
    command = first_command(recommended("torch==2.8.0"))
    assert "torchvision==0.23.0" in command.text
    assert command.packages["torchvision"] == "0.23.0"


@pytest.mark.parametrize(("python", "torch"), [("3.13", "2.5.1"), ("3.11", "1.13.1")])
def test_a_companion_without_a_wheel_for_that_python_is_never_named(python, torch):
    known = results(cell(python, torch, None), cell("3.10", torch, None))
    for each in (python, "3.10"):
        assert ("torchvision" in first_command(recommended(f"python=={each}", known=known)).text) == (each == "3.10")
    assert recommended(f"python=={python}", "torchvision>0", known=known).offers == []


def test_a_companion_that_was_mismatched_on_purpose_is_not_in_step_on_an_untried_gpu():
    right = cell("3.12", "2.5.1", None, also={"torchaudio": "2.5.1"})
    wrong = cell("3.12", "2.5.1", None, BROKEN, also={"torchaudio": "2.11.0"}, id="mismatched")
    assert first_command(recommended(gpu="sm_86", known=results(right, wrong))).packages["torchaudio"] == "2.5.1"


@pytest.mark.parametrize("os", ["windows", "linux-arm"])
def test_a_build_that_is_not_recorded_is_called_unknown(os):
    answer = recommended(f"torch=={UNDOCUMENTED}", gpu="sm_120", os=os)
    assert f"No recorded build of torch=={UNDOCUMENTED} is known to work" in answer.reason
    assert recommended(f"torch=={UNDOCUMENTED}", gpu="none", os=os).offers


def test_what_keeps_a_working_combination_away_is_named_before_other_failures():
    broken = [cell(python, "2.14.1", "0.0.36") for python in ("3.9", "3.10", "3.11")]
    known = results(*(on_gpu(host, "sm_120", BROKEN) for host in broken), *KNOWN.cells)
    reason = recommended("torch==2.14.1", gpu="sm_120", driver="570", known=known).reason
    assert "needs driver 580 or later" in reason


@pytest.mark.parametrize(("gpu", "has_xformers"), [("sm_86", True), ("sm_120", False)])
def test_their_xformers_gives_way_to_anyattn_only_where_none_serves_the_gpu(gpu, has_xformers):
    host = cell("3.12", "2.5.1", "0.0.28")
    known = results(host, on_gpu(host, "sm_86"), *KNOWN.cells)
    command = first_command(recommended(gpu=gpu, known=known, versions={"torch": "2.5.1", "xformers": "0.0.23"}))
    assert command.packages["xformers"] == ("0.0.28" if has_xformers else "none")
    assert ("anyattn --enable" in command.text) != has_xformers


INSPECT = "python-3-13-8-inspect"
INDENTATION = traceback(
    "IndentationError: expected an indented block after function definition on line 4",
    ("torch/_sources.py", "parse_def", "ast.parse(source)"),
).replace("3.10", "3.13")


def on_patch(torch, *checks):
    entry = cell("3.13", torch, None, *checks, id=f"3.13.8-{torch}")
    entry.requested["python"] = entry.installed["python"] = "3.13.8"
    return entry


OF_THE_SERIES = [cell("3.13", torch, None, HEALTHY, *repro(INSPECT, "not-affected")) for torch in ("2.8.0", "2.11.0")]
ONE_BAD_PATCH = results(*OF_THE_SERIES, on_patch("2.11.0", BROKEN, repro(INSPECT)[0]))


@pytest.mark.parametrize("versions", ["", "torch==2.11.0\n", "Python 3.13.8\ntorch==2.11.0\n"])
def test_the_cure_for_a_patch_of_python_is_another_patch(versions):
    command = diagnose(versions + INDENTATION, ONE_BAD_PATCH, contents=CONTENTS).advice[0].command
    assert 'uv venv --seed --python "==3.13.*,>=3.13.9"' in command.text


def test_the_new_environment_is_not_made_with_the_python_that_is_too_old():
    error = traceback("TypeError: unsupported operand type(s) for |: 'type' and 'NoneType'", ("a/b.py", "f", "go()"))
    command = diagnose(error.replace("3.10", "3.9"), os="linux").advice[0].command
    assert "--python 3.1" in command.text


@pytest.mark.parametrize(
    ("python", "verdict", "conditional"),
    [("3.13", "works", [True]), ("3.13.5", "works", []), ("3.13.8", "broken", [False])],
)
def test_a_cell_for_one_patch_of_python_counts_for_that_patch_alone(python, verdict, conditional, printed):
    versions = {"python": python, "torch": "2.11.0"}
    answer = recommended(known=ONE_BAD_PATCH, versions=versions)
    assert [each.verdict for each in answer.at_start] == [verdict]
    show_recommendation(answer)
    assert ("!=3.13.8" in printed()) == (verdict == "broken")
    found = diagnose("", ONE_BAD_PATCH, machine=Machine(packages=versions), contents=CONTENTS)
    assert [each.is_conditional for each in found.measured if each.suite == INSPECT] == conditional


def test_a_probe_that_failed_for_another_cause_is_not_counted_as_the_failure():
    probe = Check(suite="no-kernel-image", test="test_probe", role="probe", outcome="failed")
    host = OF_THE_SERIES[1]
    known = results(host, on_gpu(host, "sm_61", *repro("no-kernel-image")), on_patch("2.11.0", probe))
    (measured,) = diagnose("torch==2.11.0", known, contents=CONTENTS).measured
    assert [answer.target.name for answer in measured.failed] == ["sm_61"]


@pytest.mark.parametrize("gpu", [None, "sm_120"])
@pytest.mark.parametrize("versions", ["", "torch==2.11.0\n"])
def test_a_missing_package_is_not_cured_by_a_torch_from_before_it_was_needed(versions, gpu):
    suite = "torchaudio-needs-torchcodec"
    known = results(
        cell("3.11", "2.0.1", None, HEALTHY, *repro(suite, "not-affected"), also={"torchaudio": "2.0.2"}),
        cell("3.11", "2.11.0", None, HEALTHY, *repro(suite), also={"torchaudio": "2.11.0"}),
    )
    text = versions + "ImportError: TorchCodec is required for load_with_torchcodec."
    machine = with_options(Machine(packages={"torch": "2.11.0"} if versions else {}), gpu, None, None)
    found = diagnose(text, known, machine=machine, contents=CONTENTS)
    assert list(packages_of(found)) == (["torchcodec"] if versions else [])
    assert versions or "depends on your torch" in found.reason


def test_an_answer_does_not_depend_on_the_questions_before_it():
    machines = itertools.product([None, "sm_61", "sm_87", "sm_120"], ["linux", "windows"], [None, "570"])
    keeps = [(), ("torch==2.8.0+cu126",), ("python==3.12", "numpy<2"), ("torchvision<0.23",)]
    questions = list(itertools.product(machines, keeps))
    random.Random(0).shuffle(questions)
    shared = sources(KNOWN, CONTENTS)
    for options, kept in questions:
        machine = with_options(Machine(), *options)
        asked = [
            recommendation.recommend(machine, parse_keeps(kept), each, most=2) for each in (shared, replace(shared))
        ]
        first, second = (([offer.command for offer in each.offers], each.reason) for each in asked)
        assert first == second, (options, kept)
