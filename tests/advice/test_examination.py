"""`diagnose --python`, on a real interpreter with a tiny torch and extensions that gcc links."""

import os
import shlex
import shutil
import subprocess
import sys
import venv

import pytest
from advice_samples import results, sources, traceback

from torchfarm.advice.diagnosis import diagnose
from torchfarm.advice.examination.examine import examine
from torchfarm.advice.machine.at_python import machine_at
from torchfarm.advice.machine.options import with_options
from torchfarm.advice.render.diagnosis_text import show_diagnosis
from torchfarm.facts.libraries.catalog import shipped_catalog

pytestmark = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("gcc"), reason="needs gcc on Linux")

EXPORTED, ABSENT = "_ZN3c105relayEi", "_ZN3c105relayEl"
TORCH = """
import ctypes, os
from torch import version
ctypes.CDLL(os.path.join(os.path.dirname(__file__), "lib", "libc10.so"), ctypes.RTLD_GLOBAL)

def ones(*sizes, device):
    raise RuntimeError("Found no NVIDIA driver on your system.")
"""


class Environment:
    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.python = str(folder / "bin/python")
        (self.site,) = folder.glob("lib/python*/site-packages")

    def add(self, name, version, source="", library=None, requires=None):
        """`library` is a path inside the package, and its C source."""
        package, metadata = self.site / name, self.site / f"{name}-{version}.dist-info"
        package.mkdir(exist_ok=True)
        metadata.mkdir(exist_ok=True)
        (package / "__init__.py").write_text(source)
        needs = f"Requires-Dist: {requires}\n" if requires else ""
        (metadata / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n{needs}")
        if library:
            path, code = library
            (package / path).parent.mkdir(exist_ok=True)
            command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", package / path]
            subprocess.run(command, input=code, text=True, check=True)
            (metadata / "RECORD").write_text(f"{name}/{path},,\n")

    def add_library(self, name, version, source=""):
        self.add(name, version, source)
        for module in shipped_catalog().entry_modules(name)[1:]:
            path = self.site / f"{module.replace('.', '/')}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()

    def add_torch(self, source=TORCH, cuda=None):
        self.add("torch", "2.4.0", source, ("lib/libc10.so", f"void {EXPORTED}(void) {{}}"))
        (self.site / "torch/version.py").write_text(f"cuda = {cuda!r}\n")

    def add_extension(self, name, symbol, attribute=""):
        code = f"{attribute} void {symbol}(void); void run(void) {{ {symbol}(); }}"
        self.add(name, "1.0", library=("_C.abi3.so", code), requires="torch")

    def examined(self, gpu=None, driver=None, text=""):
        machine, known = with_options(machine_at(self.python, text), gpu, None, driver), sources(results())
        return diagnose(text, machine, known, examine(self.python, machine, known, needs_torch=not text))


@pytest.fixture
def environment(tmp_path, monkeypatch):
    """With no nvidia-smi in reach, whatever this machine has."""
    (tmp_path / "tools").mkdir()
    for tool in ("gcc", "as", "ld"):
        os.symlink(shutil.which(tool), tmp_path / "tools" / tool)
    monkeypatch.setenv("PATH", str(tmp_path / "tools"))
    return Environment(tmp_path / "env")


def test_a_sound_environment_says_what_was_and_was_not_checked(environment, capsys):
    environment.add_torch(cuda="12.1")
    environment.add_extension("sieve", EXPORTED)
    environment.add_extension("optional", ABSENT, "__attribute__((weak))")
    found = environment.examined("RTX 4090", "550.54")
    show_diagnosis(found, results(), details=True)
    printed = " ".join(capsys.readouterr().out.split())
    assert (found.errors.problems, found.found_something) == ([], True)
    assert "`import sieve` passed" in printed
    assert "Not checked: a GPU, since none was found" in printed
    assert not list(environment.site.rglob("__pycache__"))


def test_an_extension_for_another_torch_is_found_though_its_import_passes(environment):
    environment.add_torch()
    environment.add_extension("sieve", ABSENT)
    (match,) = environment.examined().errors.problems
    assert match.knowledge.title == "sieve was built for another torch"
    assert ABSENT in match.evidence[0]


def test_a_companion_is_held_to_the_torch_that_it_requires(environment):
    environment.add_torch()
    environment.add("torchvision", "0.16.0", "raise RuntimeError('no operator')", requires="torch (==2.1.0)")
    found = environment.examined()
    assert found.advice[0].command.packages == {"torchvision": "0.19.0"}
    assert found.found_something


@pytest.mark.parametrize(
    ("gpu", "driver", "rule"), [("RTX 5090", None, "gpu-not-in-build"), (None, "470.57", "driver-too-old")]
)
def test_torch_is_checked_against_the_gpu_and_driver_even_if_its_import_crashes(environment, gpu, driver, rule):
    environment.add_torch("import os; os.abort()", cuda="12.1")
    found = environment.examined(gpu, driver)
    assert [match.id for match in found.errors.problems] == [rule]
    assert found.errors.unexplained.startswith("`import torch` failed: Fatal Python error: Aborted")
    assert not found.found_something


def test_extensions_are_checked_even_if_torch_crashes(environment):
    environment.add_torch("import os; os.abort()")
    environment.add_extension("sieve", ABSENT)
    found = environment.examined()
    assert [match.id for match in found.errors.problems] == ["undefined-symbol"]
    assert "Aborted" in found.errors.unexplained


def test_a_failed_import_is_diagnosed_as_a_paste_would_be(environment):
    environment.add_torch("raise ImportError('libcudnn.so.9: cannot open shared object file: No such file')")
    found = environment.examined()
    assert ([match.id for match in found.errors.problems], found.found_something) == (["cuda-library-absent"], True)


def test_the_extensions_after_one_that_crashes_are_still_tried(environment):
    environment.add_torch()
    environment.add("torchvision", "0.19.0", "import os; os._exit(3)", requires="torch==2.4.0")
    environment.add("torchaudio", "2.4.0", requires="torch==2.4.0")
    found = environment.examined()
    assert found.errors.unexplained == "`import torchvision` failed: Python ended with exit code 3."
    assert found.examination.checked == ["`import torch` passed.", "`import torchaudio` passed."]


def test_an_environment_without_torch_says_so_and_blames_no_code(environment, capsys):
    found = environment.examined()
    assert [match.id for match in found.errors.problems] == ["package-absent"]
    show_diagnosis(found, results(), True)
    said = capsys.readouterr().out
    assert "has no torch to examine" in said and "The code" not in said and "message" not in said


REFUSES_TORCH = "raise ImportError('PyTorch >= 2.6 is required but found 2.4.0')"
NO_ADAM = traceback("ImportError: cannot import name 'AdamW' from 'transformers'", ("tuner/fit.py", "<module>", "go()"))


def newest(package):
    return str(shipped_catalog().releases(package)[-1].version)


def test_a_library_that_refuses_the_installed_torch_goes_back(environment):
    environment.add_torch()
    environment.add("transformers", newest("transformers"), REFUSES_TORCH)
    found = environment.examined()
    assert found.found_something
    assert "transformers" in found.errors.faults[0].knowledge.title
    assert list(found.advice[0].command.packages) == ["transformers"]


def test_a_library_whose_import_fails_in_an_unknown_way_is_no_pass(environment):
    environment.add_torch()
    environment.add_library("timm", "1.0.9", "raise KeyError('registry')")
    found = environment.examined()
    assert (found.found_something, found.errors.unexplained) == (False, "`import timm` failed: KeyError: 'registry'")


@pytest.mark.parametrize("source", ["", "raise KeyError('registry')", "import os; os.abort()"])
def test_a_traceback_is_answered_as_well_with_an_interpreter_as_without(environment, source):
    environment.add_torch()
    environment.add_library("transformers", "4.51.3")
    environment.add_library("timm", "1.0.9", source)
    for alone in ("", NO_ADAM):
        found = environment.examined(text=alone)
        assert found.found_something == bool(alone or not source)
    assert found.advice[0].command.packages == {"transformers": "4.49.0"}
    assert bool(found.examination.unexplained) == bool(source)


@pytest.mark.parametrize("has_a_library", [True, False])
def test_a_program_without_torch_is_not_given_one(environment, has_a_library):
    if has_a_library:
        environment.add_library("transformers", "4.51.3")
    found = environment.examined(text="ModuleNotFoundError: No module named 'cv2'")
    assert list(found.advice[0].command.packages) == ["opencv-python"]
    assert ("`import transformers` passed." in found.examination.checked) == has_a_library
    assert "torch" in environment.examined(text="No module named 'torch'").errors.faults[0].knowledge.title


def test_an_unknown_error_stays_unknown_beside_a_sound_environment(environment):
    environment.add_torch()
    found = environment.examined(text=traceback("KeyError: 'epoch'", ("app.py", "main", "go()")))
    assert (found.found_something, found.errors.unexplained) == (False, "KeyError: 'epoch'")


@pytest.mark.parametrize("has_pip", [True, False])
def test_the_command_runs_that_interpreter_even_from_a_path_with_spaces(tmp_path, has_pip):
    environment = Environment(tmp_path / "my env")
    environment.add_torch()
    if has_pip:
        environment.add("pip", "25.0")
    (line,) = environment.examined(text="ModuleNotFoundError: No module named 'cv2'").advice[0].command.lines
    program, *arguments = shlex.split(line)
    if has_pip:
        assert [program, *arguments[:3]] == [environment.python, "-m", "pip", "install"]
    else:
        assert [os.path.basename(program), *arguments[:4]] == ["uv", "pip", "install", "--python", environment.python]
    assert "opencv-python" in arguments
