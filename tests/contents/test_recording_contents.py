"""A run records tiny releases, and the lookups are held against what Python and the compiler do with them."""

import shutil
import subprocess
from contextlib import closing

import pytest
from kit.index import Index
from kit.project import Project

from torchfarm.facts.contents.lookup import Contents
from torchfarm.facts.contents.zip_file import SYMBOLS

RECORDS = "record_contents: true"
LIBRARY = """
#include <string>
namespace c10 {
void warn(const std::string&, long) {}
void check(%s) {}
__attribute__((visibility("hidden"))) void inner() {}
inline int& counter() { static int local; return local; }
int count() { return counter() + std::to_string(1).size(); }
}
"""
OLD_WARN = "_ZN3c104warnERKSsl"
NEW_WARN = "_ZN3c104warnERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEl"
MACOS_WARN = "__ZN3c104warnERKNSt3__112basic_stringIcNS0_11char_traitsIcEENS0_9allocatorIcEEEEx"
TORCH = """
import sys, types
from torch import version
_C = types.ModuleType("torch._C")
_C._cuda_getArchFlags = lambda: {architectures!r}
def compiled_with_cxx11_abi():
    return {abi}
class Tensor:
    {method} = None
if sys.platform == "win32":
    on_windows = True
def __getattr__(name):
    if name == "lazy":
        return 1
    raise AttributeError(name)
"""
OLD_FILES = {"torch/_six.py": "string_classes = (str,)", "torch/library.py": "def impl(): ..."}
NEW_FILES = {
    "torch/library.py": "def impl(): ...\ndef register_fake(): ...",
    "torch/nn/attention/__init__.py": "def sdpa_kernel(): ...",
    "torch/needs_more.py": "import not_installed\ndef helper(): ...",
    "torch/fatal.py": "import os\nbefore = 1\nos._exit(3)",
    "torch/optional.py": "NAMES = ['fused']\nif not NAMES:\n    globals().update(dict.fromkeys(NAMES))",
    "torch/anything.py": "def __getattr__(name):\n    return name",
}


def compiled(folder, abi, parameter):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    command = ["g++", "-shared", "-fPIC", f"-D_GLIBCXX_USE_CXX11_ABI={abi:d}", "-o", folder / "lib.so", "-xc++", "-"]
    subprocess.run(command, input=LIBRARY % parameter, text=True, check=True)
    return (folder / "lib.so").read_bytes()


def add_torch(index, version, cuda, files, architectures="sm_75", abi=True, method="view"):
    code = TORCH.format(architectures=architectures, abi=abi, method=method)
    index.add(
        "torch", version, code=code, files={"torch/version.py": f"cuda = {cuda!r}", "torch/nn/__init__.py": "", **files}
    )


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """Two shards, each with one torch, and their report."""
    folder = tmp_path_factory.mktemp("swept")
    with closing(Index()) as index:
        old = OLD_FILES | {"torch/lib/libc10.so": compiled(folder, False, "int")}
        new = NEW_FILES | {"torch/lib/libc10.so": compiled(folder, True, "int, bool")}
        add_torch(index, "1.0.0", "11.7", old, "sm_60 sm_86", abi=False)
        add_torch(index, "1.1.0", "12.8", new, "sm_75 sm_120", method="mT")
        index.add("triton", "1.0.0", code="raise ImportError('no driver')")
        project = Project(folder, index)
        project.matrix('torch: "1.0.0", triton: auto', 'torch: "1.1.0"', top=RECORDS)
        said = [project.call("run", "--shard", f"{n}/2", "--out", f"shards/{n}", "--fail-on", "never") for n in (1, 2)]
        project.warnings = "".join(each.stdout + each.stderr for each in said)
        project.call("report", "shards/1", "shards/2/results.json", "--out", "site", "--archive", "kept")
        yield project


@pytest.fixture
def contents(swept):
    return Contents.beside(swept.folder / "site")


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("torch.nn.attention", "lacks", "has"),
        ("torch.nn.attention.sdpa_kernel", "lacks", "has"),
        ("torch._six.string_classes", "has", "lacks"),
        ("torch.library.register_fake", "lacks", "has"),
        ("torch.library.register_fkae", "lacks", "lacks"),
        ("torch.Tensor.mT", "lacks", "has"),
        ("torch.lazy", "has", "has"),
        ("torch.on_windows", "unknown", "unknown"),
        ("torch.needs_more.helper", "lacks", "has"),
        ("torch.needs_more.other", "lacks", "lacks"),
        ("torch.fatal.before", "lacks", "has"),
        ("torch.optional.fused", "lacks", "unknown"),
        ("torch.optional.other", "lacks", "lacks"),
        ("torch.anything.at_all", "lacks", "unknown"),
    ],
)
def test_each_release_has_its_own_names(contents, path, old, new):
    presence = contents.path(path)
    assert (presence.of("1.0.0"), presence.of("1.1.0"), presence.of("1.2.0")) == (old, new, "unknown")


def test_a_typos_neighbours_are_those_of_that_release(contents):
    assert "register_fake" in contents.names_in("torch.library")
    assert "register_fake" not in contents.names_in("torch.library", "1.0")


def test_a_symbol_tells_the_abi_from_the_release(contents):
    for symbol, abi, exact, respelled in [
        (OLD_WARN, "pre-cxx11", ["1.0.0"], ["1.1.0"]),
        (NEW_WARN, "cxx11", ["1.1.0"], ["1.0.0"]),
        (MACOS_WARN, "libc++", [], ["1.0.0", "1.1.0"]),
    ]:
        found = contents.symbol(symbol)
        assert (found.function, found.abi) == ("c10::warn", abi)
        assert [export.torch for export in found.exact] == exact
        assert [export.torch for export in found.respelled] == respelled
    changed = contents.symbol("_ZN3c105checkEi")
    assert [(export.torch, export.cxx11_abi) for export in changed.exact] == [("1.0.0", False)]
    assert changed.other_signature == ("1.1.0",)
    assert contents.symbol("_ZN3c105innerEv").lacks == ("1.0.0", "1.1.0")


def test_only_symbols_that_an_extension_can_ask_for_are_kept(contents):
    kept = [symbol for symbol, _ in contents.archive.table(SYMBOLS).starting_with("_Z")]
    assert "_ZN3c105countEv" in kept
    assert not [symbol for symbol in kept if symbol.startswith(("_ZZ", "_ZNSt", "_ZSt"))]


def test_a_build_is_measured(contents):
    old, new = contents.build("1.0.0"), contents.build("1.1.0+cu128")
    assert (old.method, old.cuda, old.serves("6.1"), old.serves("12.0")) == ("measured", "11.7", True, False)
    assert (new.index, new.serves("6.1"), new.serves("12.0")) == ("default", False, True)
    assert (old.runs_with("470.82.01"), new.runs_with("470.82.01")) == (True, False)


def test_a_release_that_cannot_be_imported_is_a_warning_and_is_not_said_to_lack_anything(swept, contents):
    assert "warning: triton 1.0.0 was not recorded" in swept.warnings
    assert contents.path("triton.language").of("1.0.0") == "unknown"


def test_the_report_and_the_archive_get_the_same_file_in_any_order(swept):
    swept.call("report", "shards/2", "shards/1/contents.zip", "--out", "other")
    files = {(swept.folder / name / "contents.zip").read_bytes() for name in ("site", "kept", "other")}
    assert len(files) == 1
    assert "holds no results" in swept.call("report", "site/contents.zip", "--out", "none", code=2).stderr


def test_a_recorded_release_opens_no_cell_and_a_lost_record_opens_one(swept):
    def run(*options):
        said = swept.call("run", "--cell", "*torch1.1.0", *options)
        return "They install about" in said.stdout + said.stderr

    assert not run("--out", "from-store")
    for record in swept.home.glob("*/results/contents-*"):
        record.unlink()
    assert not run("--out", "from-previous", "--previous", "site")
    assert Contents.beside(swept.folder / "from-previous").releases("torch") == ("1.0.0", "1.1.0")
    assert run("--out", "anew")
    assert Contents.beside(swept.folder / "anew").releases("torch") == ("1.1.0",)

    swept.matrix('torch: "1.1.0"')
    assert not run("--out", "not-asked")
    assert not (swept.folder / "not-asked/contents.zip").exists()


def test_a_forced_cell_is_not_recorded_and_pytorchs_own_build_keeps_its_name(project, index):
    add_torch(index, "2.6.0", "12.4", {})
    with closing(Index(with_pytest=False, path="/whl/cu126")) as own:
        add_torch(own, "2.6.0+cu126", "12.6", {}, "sm_90")
        project.matrix(f"torch: latest, indexes: {own.url}", 'torch: "2.6.0", force: true', top=RECORDS)
        project.run()
    contents = Contents.beside(project.folder / "reports")
    assert list(contents.archive.builds) == ["2.6.0+cu126"]
    assert contents.build("2.6.0+cu126").architectures == ("sm_90",)
    assert contents.build("2.6.0+cu126", "windows").method == "documented"


def test_bad_input_is_refused(project):
    project.matrix(f"torch: latest, {RECORDS}")
    assert "'record_contents' belongs at the top" in project.call("plan", code=2).stderr
    project.matrix("torch: none", top=RECORDS)
    project.write({"reports/contents.zip": "half a download"})
    assert "contents.zip is damaged" in project.call("run", code=2).stderr
