"""Every rule and case can be put into words, and no pasted text gets into a command as more than a requirement."""

import inspect
import re
import shlex
import string
from pathlib import Path

import pytest
from advice_samples import SUITES, diagnose, results, sources, traceback
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from packaging.requirements import Requirement

from torchfarm.advice.constraints import parse_cure
from torchfarm.advice.examination.examine import examine
from torchfarm.advice.machine.in_text import machine_in
from torchfarm.advice.planner.command import ANYATTN_FOLDER
from torchfarm.advice.rules.errors import read_errors
from torchfarm.advice.rules.problems import LOOKUPS
from torchfarm.advice.rules.rulebook import ANY_OTHER, Rulebook, rulebook
from torchfarm.facts.results.compact import read_shipped_index
from torchfarm.facts.results.storage import read_for_answers
from torchfarm.facts.suite_file import read_knowledge
from torchfarm.support import bundled

BOOK = rulebook()
NO_RESULTS = sources(results())
MODULES = {path.stem: path.read_text() for path in Path(inspect.getfile(type(BOOK))).parent.glob("*.py")}
MODULES["examine"] = Path(inspect.getfile(examine)).read_text()
MACHINES = [
    machine_in(text, NO_RESULTS.known_packages)
    for text in (
        "",
        "OS: Microsoft Windows 11\ntorch==2.1.0+cpu\nGPU 0: NVIDIA GeForce GTX 1080\nNvidia driver version: 472.12\n",
        "OS: macOS 14.1 (x86_64)\ntorch==2.2\ntorchvision==0.17.2\nPython 3.13.1",
        "OS: Linux\ntorch==2.6.0.dev20240101+rocm6.1\nGPU 0: AMD Radeon RX 7900\nxformers==0.0.30\n",
        "OS: Linux\ntorch==2.5.1+cu124\nGPU 0: NVIDIA B300\nPython 3.9.1",
    )
]
LOOKED_UP = [(name, each) for name, rule in BOOK.rules.items() if rule.lookup for each in rule.signatures]


def placeholders(*texts):
    return {field for text in texts for _, field, _, _ in string.Formatter().parse(text) if field}


@pytest.mark.parametrize("name", BOOK.rules)
def test_a_rule_can_be_put_into_words_without_its_lookup(name):
    rule = BOOK.rules[name]
    needed = placeholders(rule.title, rule.cause, rule.remedy, *(rule.cures or ()))
    for signature in rule.signatures:
        groups = {*re.compile(signature.error).groupindex, *rule.unnamed}
        assert rule.lookup_decides or needed <= groups
        assert all(
            placeholders(text) <= groups for key, text in rule.unnamed.items() if f"<{key}>" not in signature.error
        )
    assert name not in SUITES
    assert rule.lookup in (None, *LOOKUPS)
    assert set(rule.symptom_of) <= {ANY_OTHER, *SUITES, *BOOK.rules}


def test_what_ships_passes_the_checks_that_no_command_repeats():
    assert Rulebook.model_validate(BOOK.model_dump()) == BOOK
    assert {name: read_knowledge(bundled.SUITES / name / "suite.yaml") for name in SUITES} == SUITES
    assert read_shipped_index(bundled.PUBLISHED_RESULTS / "index.json") == read_for_answers(bundled.PUBLISHED_RESULTS)


def test_every_case_fact_and_lookup_is_used():
    code = "".join(MODULES.values())
    by_prefix = {f"{kind}-{way}" for kind in ("name", "required") for way in ("not-yet", "removed")}
    assert [key for key in (*BOOK.cases, *BOOK.facts) if f'"{key}"' not in code and key not in by_prefix] == []
    assert LOOKUPS.keys() <= {rule.lookup for rule in BOOK.rules.values()}


def test_a_case_has_only_placeholders_that_a_pattern_or_a_lookup_gives():
    groups = {name for _, signature in LOOKED_UP for name in re.compile(signature.error).groupindex}
    given_by_code = set(re.findall(r'"(\w+)"[:\]]|\b(\w+)=', "".join(MODULES.values())))
    known = groups.union(*given_by_code)
    for case in BOOK.cases.values():
        assert placeholders(case.title, case.cause, case.remedy) <= known
    assert placeholders(*BOOK.facts.values()) <= known


def test_every_cure_can_be_read():
    for name, knowledge in (SUITES | BOOK.rules).items():
        for text in knowledge.cures or ():
            assert placeholders(text) or parse_cure(text, name)


@pytest.mark.parametrize(("name", "signature"), LOOKED_UP, ids=[name for name, _ in LOOKED_UP])
@settings(
    max_examples=3,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(data=st.data())
def test_whatever_a_pattern_captures_its_lookup_gives_whole_sentences(name, signature, data):
    alphabet = st.characters(codec="ascii", exclude_categories=["Cc"])
    patterns = (*signature.context, signature.error)
    text = " ".join(data.draw(st.from_regex(pattern, fullmatch=True, alphabet=alphabet)) for pattern in patterns)
    for machine in MACHINES:
        for problem in read_errors(text, machine, NO_RESULTS).problems:
            assert problem.knowledge.title
            assert problem.knowledge.cause.endswith(".") and problem.knowledge.remedy.endswith(".")


FRAME = ("lantern/io.py", "<module>", "go()")
MESSAGES = [
    "ImportError: Please run `pip install einops {}`.",
    "ImportError: Please run `pip install {}`.",
    'ImportError: Please run pip install "einops{}"',
    "ImportError: numpy>=1.2{} is required",
    "ModuleNotFoundError: No module named 'cv2{}'",
    "PackageNotFoundError: No package metadata was found for einops{}",
    "sieve 1.0 requires numpy<2{}, but you have numpy 2.1.0 which is incompatible.",
    "The package `sieve` requires `numpy<2{}`, but `2.1.0` is installed",
    "The package `sieve` requires `numpy==={}`, but `2.1.0` is installed",
    "ERROR: No matching distribution found for torch-cluster==1.6.3+pt21cu118{}",
    "torch==2.1.0+cu118{}\nOS: Linux\nModuleNotFoundError: No module named 'torch_scatter'",
]
INTRUDERS = [
    " --index-url https://example.org/simple",
    "--pre",
    "-r evil.txt",
    "git+https://example.org/evil",
    "@https://example.org/evil.whl",
    "evil-1.0-py3-none-any.whl",
    "evil.tar.gz",
    "$(evil)",
    "&&evil",
    ";evil",
    "|evil%PATH%",
]


@pytest.mark.parametrize("message", MESSAGES)
def test_pasted_text_gets_no_option_address_file_or_shell_syntax_into_a_command(message):
    for intruder in INTRUDERS:
        for advice in diagnose(traceback(message.format(intruder), FRAME), results(), os="windows").advice:
            for line in advice.command.lines:
                assert not re.search(r"example\.org|[$`;&|%]", line), intruder
                for word in shlex.split(line.replace(ANYATTN_FOLDER, ""))[4:]:
                    if word != "--find-links" and not word.startswith("https://data.pyg.org/whl/"):
                        assert Requirement(word).url is None, intruder
                        assert not word.endswith((".whl", ".tar.gz")), intruder
