import hashlib
import json
import os
import shutil
from contextlib import closing

import pytest
from kit.index import Index
from kit.project import PYTHON, check, outcomes
from kit.secrets import nothing_noted  # noqa: F401

from torchfarm.support.secrets import credentials
from torchfarm.support.secrets.scrub import Scrubber, hide_secrets_in_files

TOKEN = "hf_QwErTyUiOpAsDfGh4k7JkLzXcVbNm9182736"
PHRASE = "lantern-otter-meadow-violin-harbour-quince"
KEY = "-----START-----\nMIIEvQsecondLINE\nthirdlineofthekey\n-----STOP-----"
TELLING = """
    import os, pathlib

    def test_compares():
        assert os.environ["T"] == "other"

    def test_compares_a_phrase():
        assert [os.environ["P"], os.environ["P"]] == []

    def test_compares_with_its_start():
        assert "x" * 50 + os.environ["T"] == "x" * 50 + os.environ["T"][:25]

    def test_quotes():
        print(os.environ["K"])
        pathlib.Path("left.log").write_text("key: " + os.environ["K"] + "\\r\\n")
        pathlib.Path("left.bin").write_bytes(b"\\xff" + b"data")
        raise ValueError({"key": os.environ["K"], "bytes": os.environ["K"].encode()})

    def test_postgres():
        import lib
        raise OSError("postgres: curl -f https://example.org/health")
"""


def written(project):
    """All that a user may publish or send, and the stored results."""
    farm = project.home / "farm-1"
    paths = [*project.folder.glob("reports/**/*"), *project.folder.glob("*.json"), *project.folder.glob("cell/*")]
    paths += [*farm.glob("results/**/*"), *farm.glob("logs/*")]
    return "\n".join(path.read_text(errors="replace") for path in paths if path.is_file())


def test_no_file_and_no_terminal_gets_a_secret_and_innocent_words_stay(project, index):
    index.add("lib", "1.0")
    index.add("other", "1.0")
    index.login = "bob:sesame-4711"
    files = index.url.replace("//", "//bob:${WORD}@").replace("simple", "files")
    queries = []

    def fault(path):
        queries.append(path.partition("?")[2])
        return 403 if "/lib-" in path and not path.endswith("?token=s3cr3tT0KEN") else None

    index.fault = fault
    for name, query in (("lib", "?token=s3cr3tT0KEN"), ("other", "?raw=true&sig=typed-in-the-file")):
        index.files[f"{name}-1.0-py3-none-any.whl{query}"] = index.files.pop(f"{name}-1.0-py3-none-any.whl")
    project.env |= {"DL": "s3cr3tT0KEN", "WORD": "sesame-4711", "T": TOKEN, "P": PHRASE, "K": KEY}
    project.env |= {"POSTGRES_PASSWORD": "postgres", "UV_DEFAULT_INDEX": index.url.replace("//", f"//{index.login}@")}
    project.write({"r.txt": f"lib @ {files}/lib-1.0-py3-none-any.whl?token=${{DL}}\n"})
    packages = ["-r r.txt", f"other @ {files}/other-1.0-py3-none-any.whl?raw=true&sig=typed-in-the-file"]
    top = f"packages: {json.dumps(packages)}\nisolation: session\n" + 'env: {T: "${T}", P: "${P}", K: "${K}"}'
    project.matrix("name: x", top=top, tests=TELLING)

    project.call("plan", "--out", "plan.json")
    shutil.rmtree(project.home)  # as on another machine, which has to fetch the links itself
    queries.clear()
    (cell,) = project.run("--plan", "plan.json", "--details", "--collect", "left.*", code=1).values()
    project.call("export", "*", "--out", "cell")

    assert {"token=s3cr3tT0KEN", "raw=true&sig=typed-in-the-file"} <= set(queries)
    assert set(outcomes(cell).values()) == {"failed"}
    everything = written(project) + project.last.stdout + project.last.stderr
    parts = ["s3cr3tT0KEN", "sesame", "typed-in", "secondLINE", "thirdline", "lantern", "-quince"]
    parts += [TOKEN[start : start + 6] for start in range(len(TOKEN) - 5)]
    assert [part for part in parts if part in everything] == []
    assert "lib-1.0-py3-none-any.whl?token=${DL}" in (project.folder / "cell/requirements.txt").read_text()
    assert "\nARG DL\n" in (project.folder / "cell/Dockerfile").read_text()
    assert check(cell, "test_postgres")["message"] == "OSError: postgres: curl -f https://example.org/health"
    left = project.folder / "reports/files" / cell["id"]
    assert (left / "left.log").read_bytes() == b"key: <secret>\r\n"
    assert (left / "left.bin").read_bytes() == b"\xffdata"


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("lib @ ${U}", "FILE?token=Zq7Kx2Lm9Pw4#sha256=HASH"),
        ("lib @ FILE?token=${U}", "a'Zq7Kx2Lm9Pw4"),
        ("lib @ FILE?key=Zq7Kx2Lm9Pw4", "unused"),
    ],
)
def test_a_lock_has_no_token_however_uv_rewrites_the_link(project, index, line, value):
    index.add("lib", "1.0")
    name = "lib-1.0-py3-none-any.whl"
    wheel = index.files[name]
    for query in ("token=Zq7Kx2Lm9Pw4", "token=a%27Zq7Kx2Lm9Pw4", "token=a'Zq7Kx2Lm9Pw4", "key=Zq7Kx2Lm9Pw4"):
        index.files[f"{name}?{query}"] = wheel
    address = f"{index.url.replace('simple', 'files')}/{name}"
    project.env["U"] = value.replace("FILE", address).replace("HASH", hashlib.sha256(wheel["content"]).hexdigest())
    project.write({"r.txt": line.replace("FILE", address)})
    project.matrix("name: x", top="packages: [-r r.txt]", tests="def test_imports(): import lib")
    (cell,) = project.run().values()
    assert set(outcomes(cell).values()) == {"passed"}
    assert "Zq7Kx2" not in written(project)


def test_a_link_with_a_typed_password_installs(project):
    with closing(Index(with_pytest=False)) as private:
        private.add("lib", "1.0")
        private.login = "bob:Zq7Kx2Lm9Pw4"
        files = private.url.replace("//", f"//{private.login}@").replace("simple", "files")
        project.write({"r.txt": f"lib @ {files}/lib-1.0-py3-none-any.whl"})
        project.matrix("name: x", top="packages: [-r r.txt]", tests="def test_imports(): import lib")
        (cell,) = project.run().values()
    assert set(outcomes(cell).values()) == {"passed"}
    assert "Zq7Kx2" not in written(project)


def test_a_field_of_a_secret_in_json_is_one_too(monkeypatch, tmp_path):
    monkeypatch.setenv("ACCOUNT", '{"user": "someone", "password": "open-sesame"}')
    credentials.note_variables("${ACCOUNT}")
    (tmp_path / "latin.log").write_bytes(b"caf\xe9 someone open-sesame")
    hide_secrets_in_files(tmp_path, Scrubber({}))
    assert (tmp_path / "latin.log").read_bytes() == b"caf\xe9 someone <secret>"


@pytest.mark.parametrize(("password", "code"), [("pa/ssword99", 2), ("pa#ssword99", 2), ("12/ssword99", 3)])
def test_a_password_that_is_not_escaped_is_not_shown(project, index, password, code):
    # With `12/`, what stands before the colon is taken for the host.
    login = f"127.0.0.1:{password}".replace(":12/", f":{index.server.server_port}/")
    project.env["UV_DEFAULT_INDEX"] = index.url.replace("//", f"//{login}@")
    project.matrix(f'python: "{PYTHON}"')
    done = project.call("run", code=code)
    assert "ssword99" not in done.stdout + done.stderr + written(project)
    assert ("%2F" in done.stderr) == (code == 2)


def test_a_faulty_line_is_quoted_without_its_secrets(project, index):
    place = index.url.removeprefix("http://")
    project.matrix("name: x", top=f'packages: ["lib http://me:pa/ss-word@{place}/lib.whl?token=abc123"]')
    said = project.call("plan", code=2).stderr
    assert f"'lib http://<secret>@{place}/lib.whl?token=<secret>' is not a requirement" in said


@pytest.mark.parametrize(
    ("secret", "said", "shown"),
    [
        (PHRASE, "'lantern-otte...arbour-quince' == ''", "'<secret>...<secret>' == ''"),
        (PHRASE, "lantern-ot\n[...]\nbour-quince", "<secret>\n[...]\n<secret>"),
        (TOKEN, f"{TOKEN[20:]} was refused", "<secret> was refused"),
        ('a"b\\c/d e', json.dumps({"k": 'a"b\\c/d e'}), '{"k": "<secret>"}'),
        ("a+b/c=d&e", "GET /?q=a%2Bb%2Fc%3Dd%26e", "GET /?q=<secret>"),
        ("postgres", "test_postgres: 'postgres', 'a\\npostgres'", "test_postgres: '<secret>', 'a\\n<secret>'"),
        ("unrelated", "https://me:a/b@c@host.example/x@v1", "https://host.example/x@v1"),
        (
            "unrelated",
            "https://host.example/x?a=1&access_token=abc",
            "https://host.example/x?a=1&access_token=<secret>",
        ),
    ],
)
def test_a_secret_is_hidden_however_it_is_written(secret, said, shown):
    assert Scrubber({}, secrets=[secret]).text(said) == shown


@pytest.mark.parametrize(
    "said",
    [
        "connecting to localhost... postgresql is down",
        "https://example.org:8080/@scope/name and ssh-free mail@example.org",
        '{"link":"https://example.org","mail":"me@example.org"}',
        "test_url[s3://alice@bucket/x] of ssh://git@example.org/a, https://example.org/list?page_token=2",
        "test_db_connects",
        "curl -i https://example.org/a; curl -f https://example.org/b",
        "MultiheadAttention under python3.11 took 200000 tokens, see /etc/hub/token",
    ],
)
def test_innocent_text_stays(monkeypatch, said):
    for name, value in {"MAX_NEW_TOKENS": "200000", "HF_TOKEN_PATH": "/etc/hub/token", "DB_SECRET": "tokens"}.items():
        monkeypatch.setitem(os.environ, name, value)
    monkeypatch.setenv("DB_PASSWORD", "test_db")
    secrets = ["postgresql://app:hunter22@localhost/app", "/data/python3.11/MultiheadAttention.pt"]
    assert Scrubber({}, secrets=secrets).text(said) == said


def test_an_installer_may_tell_any_secret_of_the_host(monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "postgres")
    scrubber = Scrubber({}, ["https://me:12/word@wheels.example/simple"])
    said = "postgres for test_postgres; Authorization: Basic bWU6MTIvd29yZA==; https://me:12/word@wheels.example/a/b"
    assert scrubber.log(said) == "<secret> for test_postgres; Authorization: Basic <secret>; <index>/b"
