"""Each form is made by the encoder that makes it in real life."""

import base64
import html
import json
import pprint
import shlex
import string
from urllib.parse import quote, quote_plus
from xml.sax.saxutils import escape, quoteattr

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kit.secrets import nothing_noted  # noqa: F401

from torchfarm.support.secrets import credentials
from torchfarm.support.secrets.scrub import Scrubber

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)

ESCAPERS = {
    "xml": escape,
    "attribute": quoteattr,
    "html": html.escape,
    "references": lambda text: "".join(f"&#{ord(each)};" for each in text),
    "json": json.dumps,
    "json of php": lambda text: json.dumps(text).replace("/", "\\/"),
    "json of go": lambda text: json.dumps(text, ensure_ascii=False).replace("<", "\\u003c").replace("&", "\\u0026"),
    "repr": repr,
    "ascii": ascii,
    "bytes": lambda text: repr(text.encode()),
    "url": quote,
    "form": quote_plus,
    "lower url": lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
    "shell": shlex.quote,
}
ENCODERS = {
    "base64": base64.b64encode,
    "urlsafe": base64.urlsafe_b64encode,
    "hex": lambda data: data.hex().encode(),
    "HEX": base64.b16encode,
}
# No stretch of these looks like a token, so each must be found as a whole.
secrets = st.builds(
    "{}zq{}jv{}wy{}".format,
    *[st.text(string.punctuation + " ntx4é日😀", min_size=size, max_size=3) for size in (0, 1, 1, 0)],
).filter(lambda secret: secret == secret.strip())
layers = st.lists(st.sampled_from(list(ESCAPERS)), max_size=2)


def escaped(text, names):
    for name in names:
        text = ESCAPERS[name](text)
    return text


@seeded
@given(secrets, layers)
def test_a_secret_is_hidden_under_any_escaping(secret, names):
    said = escaped(f"before {secret} after", names)
    shown = Scrubber({}, secrets=[secret]).text(said)
    start, _, end = shown.partition("<secret>")
    assert len(start) < len(shown) and said.startswith(start) and said.endswith(end)
    assert len(start) <= len(escaped("before '\"", names)) and len(end) <= len(escaped("'\" after", names))


@seeded
@given(secrets, st.sampled_from(list(ENCODERS)), st.binary(max_size=5), st.binary(max_size=5), layers)
def test_an_encoded_secret_is_hidden_at_any_alignment(secret, name, before, after, names):
    said = ENCODERS[name](before + secret.encode() + after).decode()
    scrubber = Scrubber({}, secrets=[secret])
    start, marker, end = scrubber.text(said).partition("<secret>")
    assert (
        marker and len(start) <= len(ENCODERS[name](before + b"x")) and len(end) <= len(ENCODERS[name](after + b"xxx"))
    )
    assert "<secret>" in scrubber.text(escaped(said, names))


@seeded
@given(st.text(string.printable), layers)
def test_text_without_a_secret_stays(text, names):
    said = escaped(text.replace("://", ""), names)
    assert Scrubber({}, secrets=["zq&jv<wy-日-zq"]).text(said) == said


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("E   - other\nE   + lemon under the\nE   ? ^^", "E   - other\nE   +<secret>\nE   ? ^^"),
        ("E   + he old bridge, again", "E   + <secret>, again"),
        ("E   + x = walnut and le\nE   ?", "E   + x = <secret>\nE   ?"),
        ("'...and lemon un...'", "'...<secret>...'"),
        ("walnut and \x1b[92mlemon\x1b[0m under the old bridge", "<secret>"),
        (pprint.pformat("walnut and lemon under the old bridge", width=20), "('<secret>')"),
        ("E   + a lemon under a tree\nunder the old", None),
    ],
)
def test_a_phrase_that_was_split_is_hidden(said, shown):
    assert Scrubber({}, secrets=["walnut and lemon under the old bridge"]).text(said) == (shown or said)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[(name, "sesame-4711") for name in ("GH_TOKEN", "openai_key", "DB_PASS", "MYSQL_PWD", "NPM_AUTH", "KEY_2")],
        *[(name, "sesame-4711") for name in ("MY_CREDENTIALS_JSON", "PGPASSWORD", "SECRET_KEY_BASE", "API_TOKENS")],
        ("PROXY_AUTH", "bob:sesame-4711"),
        ("AUTHORIZATION", "Bearer sesame-4711"),
        ("DATABASE_URL", "postgresql://bob:sesame%2D4711@db.example/app"),
        ("DSN", "host=db.example password=sesame-4711 port=1"),
        ("CONFIG", '{"user": "someone", "api_key": "sesame-4711"}'),
        ("PYTEST_ADDOPTS", "-q --api-key sesame-4711"),
    ],
)
def test_a_secret_typed_in_env_is_hidden(name, value):
    credentials.note_env(name, value)
    assert Scrubber({}).text("someone at db.example: sesame-4711.") == "someone at db.example: <secret>."


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TOKENIZERS_PARALLELISM", "parallel"),
        ("MAX_NEW_TOKENS", "1000000"),
        ("CONTEXT_TOKENS", "131072"),
        ("EOS_TOKEN", "<|endoftext|>"),
        ("PAD_TOKEN_ID", "128001"),
        ("HF_TOKEN_PATH", "/nowhere/token"),
        ("GOOGLE_APPLICATION_CREDENTIALS", __file__),
        ("CACHE_KEY", "linux-py311"),
        ("KEYRING_BACKEND", "keyring.backends.null"),
        ("GIT_AUTHOR", "Some One"),
        ("SSH_AUTH_SOCK", "/nowhere/agent"),
        ("PWD", "/nowhere/project"),
        ("BYPASS", "localhost"),
        ("USE_AUTH", "disabled"),
        ("DATABASE_URL", "postgresql://someone@db.example/app"),
    ],
)
def test_a_setting_is_no_secret(name, value):
    credentials.note_env(name, value)
    assert credentials.given_secrets().isdisjoint([value, "someone"])


@pytest.mark.parametrize(
    "arguments",
    [
        "--token='open sesame'",
        "--api-key 'open sesame'",
        "-o 'db_password=open sesame'",
        "--db redis://:open%20sesame@db.example",
    ],
)
def test_a_secret_among_arguments_is_hidden_and_tests_are_not(arguments):
    innocent = ["--no-auth", __file__, "--max-tokens", "100000", "test_a.py::test_b[key=something]", "-k", "test_token"]
    credentials.note_arguments([*shlex.split(arguments), *innocent])
    assert Scrubber({}).text("open sesame, something] 100000 test_token") == "<secret>, something] 100000 test_token"
    assert __file__ not in credentials.given_secrets()
