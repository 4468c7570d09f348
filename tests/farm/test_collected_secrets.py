import base64
import bz2
import gzip
import io
import json
import lzma
import pickle
import sqlite3
import tarfile
import zipfile
from contextlib import closing
from xml.etree import ElementTree

import pytest
from kit.secrets import nothing_noted  # noqa: F401

from torchfarm.support.secrets import file_formats
from torchfarm.support.secrets.scrub import Scrubber, hide_secrets_in_files

PASSWORD = 'Rt5<w"8&Nc/3\\uYé2'
TOKEN = "tk_ZpLmQwXsVbNrTyHgFdCaEu"
TELLING = """
    import base64, os, pathlib, pickle

    def test_logs_in(request):
        raise OSError(f"refused {os.environ['LOGIN']} and {request.config.getoption('api_key')}")

    def test_sends_a_header():
        raise OSError("Basic " + base64.b64encode(f"me:{os.environ['HUB_TOKEN']}".encode()).decode())

    def test_is_shortened():
        assert os.environ["HUB_TOKEN"] + "-" * 30 == "y" * 50

    def test_differs():
        assert "-" * 50 + os.environ["MY_PASSPHRASE"] == "-" * 50 + os.environ["MY_PASSPHRASE"][:22] + "!"

    def test_connects():
        raise OSError(os.environ["DATABASE_URL"].replace("@", " ").replace(":", " "))

    def test_leaves_files():
        folder = pathlib.Path("kept", os.environ["HUB_TOKEN"])
        folder.mkdir(parents=True)
        (folder / f"{os.environ['HUB_TOKEN']}.txt").write_text("fine")
        pathlib.Path("kept/state.pkl").write_bytes(pickle.dumps(dict(os.environ)))
"""


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def published(tmp_path):
    def publish(files, secrets=(PASSWORD, TOKEN)):
        for name, data in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(data)
        hide_secrets_in_files(tmp_path, Scrubber({"<project>": "/some/project"}, secrets=secrets))
        return files_in(tmp_path)

    return publish


def test_a_run_publishes_no_secret_from_the_matrix_or_the_command_line(project):
    project.env["MINE"] = PASSWORD
    variables = {"LOGIN": "${MINE}", "HUB_TOKEN": TOKEN, "DATABASE_URL": "mysql://me:plum-tart-81@db.example/x"}
    variables["MY_PASSPHRASE"] = "walnut and lemon under the old bridge"
    project.matrix("name: x", top=f"isolation: session\nenv: {json.dumps(variables)}", tests=TELLING)
    project.write({"conftest.py": "def pytest_addoption(parser): parser.addoption('--api-key')"})
    project.call("plan", "--out", "reports/plan.json")
    arguments = ["--", "--junitxml=kept/junit.xml", "--api-key=fig-jam-2207"]
    (cell,) = project.run("-v", "--details", "--collect", "kept", *arguments, code=1).values()

    farm = project.home / "farm-1"
    outputs = files_in(project.folder / "reports") | files_in(farm / "results") | files_in(farm / "logs")
    everything = repr(outputs) + project.last.stdout + project.last.stderr
    header = base64.b64encode(f"me:{TOKEN}".encode()).decode()
    parts = ["Rt5", "8&amp;Nc", "plum-tart", "fig-jam", header[4:12], header[-12:-4], TOKEN[:7], TOKEN[-7:]]
    parts += ["walnut", "lemon", "bridge"]
    assert [part for part in parts if part in everything] == []
    kept = files_in(project.folder / "reports/files" / cell["id"] / "kept")
    assert set(kept) == {"junit.xml", "_secret_/_secret_.txt", "state.pkl.left-out.txt"}
    failure = ElementTree.fromstring(kept["junit.xml"]).find(".//failure")
    assert failure.get("message") == "OSError: refused <secret> and <secret>"
    assert "warning: kept/state.pkl is left out" in project.last.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1"])
def test_xml_stays_well_formed_and_keeps_its_own_tags(published, encoding):
    root = ElementTree.Element("project", link=f"https://host.example/?token=abc&next={TOKEN}")
    ElementTree.SubElement(root, "secret").text = f"{PASSWORD} in /some/project/a.py"
    after = ElementTree.fromstring(published({"a.xml": ElementTree.tostring(root, encoding)})["a.xml"])
    assert after.get("link") == "https://host.example/?token=<secret>&next=<secret>"
    assert after.findtext("secret") == "<secret> in <project>/a.py"


def test_json_stays_well_formed(published):
    data = {PASSWORD: json.dumps([PASSWORD, "https://me:word@host.example/?sig=abc"])}
    after = json.loads(published({"a.json": json.dumps(data).encode()})["a.json"])
    assert json.loads(after["<secret>"]) == ["<secret>", "https://host.example/?sig=<secret>"]


def test_json_that_only_looks_as_if_it_held_a_login_is_kept(published):
    files = {"a.json": b'[{"a":"http://host:port"},"me@host.example"]'}
    assert published(files) == files


def test_json_whose_number_is_a_secret_is_left_out(published):
    assert set(published({"a.json": b'{"pin": 80417263}'}, secrets=["80417263"])) == {"a.json.left-out.txt"}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "utf-8-sig", "latin-1"])
def test_text_keeps_its_encoding(published, encoding):
    assert published({"a.log": f"à {PASSWORD}\r\n".encode(encoding)}) == {"a.log": "à <secret>\r\n".encode(encoding)}


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("member", data)
    return buffer.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("member")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def database(data):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("create table context as select 'user', ?", [data.decode()])
        return connection.serialize()


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        bz2.compress,
        lzma.compress,
        zipped,
        database,
        pickle.dumps,
        lambda data: tarred(zipped(gzip.compress(data))),
        lambda data: data.decode().encode("utf-16-be"),
        lambda data: gzip.compress(json.dumps(data.decode()).encode()),
    ],
)
def test_data_that_holds_a_secret_is_left_out_and_other_data_is_untouched(published, pack, capsys):
    innocent = pack(b"nothing " * 50)
    after = published({"bad": pack(f"{'nothing ' * 50}{PASSWORD}".encode()), "good": innocent})
    assert set(after) == {"good", "bad.left-out.txt"} and after["good"] == innocent
    assert b"it holds a secret" in after["bad.left-out.txt"]
    assert capsys.readouterr().err == f"warning: {after['bad.left-out.txt'].decode()}"


@pytest.mark.parametrize("data", [gzip.compress(b"cut short" * 99)[:-12], b"\x28\xb5\x2f\xfd of zstd"])
def test_an_archive_that_cannot_be_searched_is_left_out(published, data):
    assert b"cannot be searched" in published({"a": data})["a.left-out.txt"]


def test_a_very_large_file_is_searched_across_its_blocks(published, monkeypatch):
    monkeypatch.setattr(file_formats, "LARGEST_TEXT", 100)
    monkeypatch.setattr(file_formats, "BLOCK", 100)
    after = published({"bad": b"." * 196 + b"sesame-1", "good": b"." * 300}, secrets=["sesame-1"])
    assert set(after) == {"bad.left-out.txt", "good"}


def test_names_that_become_equal_lose_no_file(published, tmp_path):
    (tmp_path / f"empty-{TOKEN}").mkdir()
    files = {f"{TOKEN}.log": b"1", f"{TOKEN.encode().hex()}.log": b"2", "_secret_.log": b"3", f"{PASSWORD}/a": b"4"}
    assert sorted(published(files).values()) == [b"1", b"2", b"3", b"4"]
    assert {path.name.lstrip("_") for path in tmp_path.rglob("*")} == {"secret_.log", "secret_", "a"}
