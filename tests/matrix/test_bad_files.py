from pathlib import Path

import pytest
from kit import wheels
from kit.project import PYTHON

from torchfarm.farm.run.session import open_session
from torchfarm.support.errors import BadInput

WHEEL = "a-1-py3-none-any.whl"
SOUND = wheels.wheel("a", "1")[1]
CASES = {
    "conda's file": (
        "-r env.yml",
        {"env.yml": "dependencies:\n  - python=3.11\n"},
        "env.yml: is not a requirements file",
    ),
    "conda's list": ("r.txt", {"r.txt": "# café\r\npluggy\r\nnumpy=1.2=py3\r\n"}, "r.txt:3: 'numpy=1.2=py3': no such"),
    "included": ("r.txt", {"r.txt": "-r more/s.txt", "more/s.txt": "\n--bogus"}, "s.txt:2: '--bogus': no such option"),
    "not there": ("r.txt", {"r.txt": "\n-r gone.txt"}, "r.txt:2: '-r gone.txt': that file cannot be read"),
    "no project": ("r.txt", {"r.txt": "pluggy\n-e ."}, "r.txt:2: '-e .': that folder has no pyproject.toml"),
    "no folder": ("r.txt", {"r.txt": "-f wheels"}, "r.txt:1: '-f wheels': there is no such folder"),
    "unset": ("r.txt", {"r.txt": "lib @ ${NO_SUCH_LINK}"}, "r.txt:1: uses ${NO_SUCH_LINK}, which is not set"),
    "lfs pointer": (f"./{WHEEL}", {WHEEL: "version 1\noid sha256:0"}, f"'./{WHEEL}': that file is no whole archive"),
    "another's wheel": ("r.txt", {"r.txt": f"b @ ./{WHEEL}", WHEEL: SOUND}, "that wheel is another package's"),
    "no metadata": (f"./{WHEEL}", {WHEEL: wheels.zipped({"a-1.dist-info/WHEEL": ""})}, "lacks a part of its meta"),
    "two wheels": (
        "r.txt",
        {"r.txt": f"./x/{WHEEL}\n./y/{WHEEL}", f"x/{WHEEL}": SOUND, f"y/{WHEEL}": SOUND},
        "two different files or links for a.",
    ),
    "editable release": ("r.txt", {"r.txt": "-e a==1"}, "r.txt:1: '-e a==1': only a folder can be editable"),
    "unquoted version": (".", {"pyproject.toml": "[project]\nname='a'\nversion=1"}, "`version` is not a string"),
    "no list": (".", {"pyproject.toml": "[project]\ndependencies='a'"}, "`dependencies` in [project] is not a list"),
    "bad toml": ("r.txt", {"r.txt": "-e ./x", "x/pyproject.toml": "[pro"}, "x/pyproject.toml: cannot be read"),
    "no table": (".", {"pyproject.toml": "project = 3"}, "pyproject.toml: `project` is not a table"),
    "cp1252": ("r.txt", {"r.txt": "# café\r\n".encode("cp1252")}, "r.txt: is not UTF-8 text"),
    "appended": ("r.txt", {"r.txt": b"a\r\n" + "b\r\n".encode("utf-16-le")}, "r.txt: has UTF-16 in it"),
    "no such user": ("~nobody-here/x", {}, "matrix.yaml:3: in packages[0]: ~nobody-here/x has no pyproject.toml"),
}


@pytest.fixture
def lock_of(project, monkeypatch):
    for name in ("TORCHFARM_HOME", "UV_DEFAULT_INDEX", "UV_NO_CONFIG"):
        monkeypatch.setenv(name, project.env[name])
    monkeypatch.delenv("UV_CACHE_DIR", raising=False)
    monkeypatch.chdir(project.folder)

    def lock(entry, files):
        project.matrix(f'python: "{PYTHON}"', top=f'packages: ["{entry}"]')
        for name, content in files.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        with open_session(None) as session:
            return session.resolver.resolve(session.cell("*", None)).lock

    return lock


@pytest.mark.parametrize(("entry", "files", "words"), CASES.values(), ids=CASES)
def test_a_bad_file_is_bad_input_and_names_itself(lock_of, entry, files, words):
    with pytest.raises(BadInput) as refusal:
        lock_of(entry, files)
    assert words in str(refusal.value)


def test_a_plan_replaces_only_a_plan(project):
    project.matrix(f'python: "{PYTHON}"')
    before = (project.folder / "matrix.yaml").read_text()
    assert "is not a plan" in project.call("plan", "--out", "matrix.yaml", code=2).stderr
    assert "is a folder" in project.call("plan", "--out", ".", code=2).stderr
    assert (project.folder / "matrix.yaml").read_text() == before

    project.call("plan", "--out", "plan.json")
    project.call("plan", "--out", "plan.json")
    plan = project.folder / "plan.json"
    plan.write_text(plan.read_text().replace('"block":0', '"block":5'))
    assert "is none of the matrix's" in project.call("run", "--plan", "plan.json", code=2).stderr


def test_a_file_from_powershell_is_read_beside_settings_that_uv_passes_over(lock_of, index):
    index.add("lib", "1.0", "2.0")
    files = {"r.txt": "# café\r\nlib<2\r\n".encode("utf-16"), "pyproject.toml": "[tool.uv]\nindex = ['x']"}
    assert lock_of("-r r.txt", files).versions["lib"] == "1.0"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "latin-1"])
def test_uv_gets_what_pip_would_read(lock_of, index, monkeypatch, encoding):
    index.add("lib", "1.0", "2.0", "3.0")
    index.add("other", "1.0")
    monkeypatch.setenv("BASE", "base")
    texts = {
        "deps/r.txt": "--requirement=${BASE}.txt\r\n-c 'my pins.txt'\r\n-f links\r\na\r\n",
        "deps/base.txt": "lib \\\r\n <3\t# why\r\nghost; python_version < '3'\r\n-r r.txt",
        "deps/my pins.txt": "lib!=2.0\r\nother==1.0",
    }
    files = {name: f"# coding: {encoding}, café\r\n{text}".encode(encoding) for name, text in texts.items()}
    versions = lock_of("-r deps/r.txt", files | {f"deps/links/{WHEEL}": SOUND}).versions
    assert {name: versions[name] for name in versions.keys() - wheels.PYTEST_AND_ITS_NEEDS} == {"lib": "1.0", "a": "1"}
