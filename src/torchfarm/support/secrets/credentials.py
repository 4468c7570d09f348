"""The secrets and private hosts that this process was given, so that all it writes can leave them out."""

import hashlib
import itertools
import os
import re
from collections.abc import Sequence
from urllib.parse import quote, unquote

SHORTEST_SECRET = 6
VARIABLE = re.compile(r"\$\{(\w+)\}")

# People do not escape passwords, so one may hold a slash or an @. After a host, `:8080/` is a port.
LOGIN = re.compile(r"""(?<=://)(?:[^\s/@:\['"]*:(?!\d+[/?'"<\\])[^\s@]*|[^\s/@?'"]*)@(?:[^\s/@]*@)*""")
SECRET_PARAMETER = re.compile(
    r"(?<=[?&])(?!page_?token|next_?token)"
    r"((?:[\w-]*(?:token|secret|password|signature|credential|(?:api|access)[_-]?key)|sig|auth|jwt)=)"
    r"(?![$<])([^\s&#'\"`)<\\]+)",
    re.IGNORECASE,
)
# A link to a wheel has no innocent use for these, as a link in a test has.
_PARAMETER_OF_A_LINK = re.compile(r"(?<=[?&])((?:[\w-]*key|code|pass|pwd)=)(?![$<])([^\s&#]+)", re.IGNORECASE)
_SECRET_FIELD = re.compile(r'"\w*(?:password|secret|token|key)\w*"\s*:\s*"([^"]+)"', re.IGNORECASE)
_LOGIN_OF_AN_INDEX = re.compile(r"://([^/@:\[]*:.*|[^/]*)@")
_TYPED_LOGIN = re.compile(r"https?://([^/@]*:[^/]*|[^/@]{20,})@")  # with a password, or as long as a token
_SECRET_NAME = re.compile(
    r"(PASSWORD|PASSWD|PASSPHRASE|TOKEN|SECRET|CREDENTIAL|(API|ACCESS|PRIVATE)_?KEY)S?(?![A-Z])"
    r"|(_PWD|(^|_)(KEY|PASS|AUTH|AUTHORIZATION|PAT|COOKIE))(_?\d+)?$"
)
_NAME_OF_A_SETTING = re.compile(
    r"_(FILE|PATH|DIR|NAME|TYPE|MODE|METHOD|PROVIDER|HELPER|LIMIT|LENGTH|BUDGET|TIMEOUT|TTL)$|(MAX|MIN|NUM)_\w*TOKENS"
    r"|(^|_)((BOS|EOS|PAD|UNK|SEP|CLS|MASK|STOP|SPECIAL)_TOKENS?(_ID)?|(CACHE|SORT|PUBLIC)_KEY|(FOR|BACK)WARD_PASS)$"
)
_SWITCH = re.compile(r"(en|dis)abled?|required|optional|default", re.IGNORECASE)
_NAMED_VALUE = re.compile(
    r"""(?<![\w/:-])([\w-]+)(?:=|: |["']: ?)"""
    r"""(?=["']?((?<=")[^"]+(?=")|(?<=')[^']+(?=')|(?:(?:Bearer|Basic|token) )?[^\s;&"']+))"""
)
_SCHEME_OR_USER = re.compile(r"^((Bearer|Basic|token) |[\w.@-]+:(?!//))")
_MAY_HOLD_ADDRESSES = re.compile(r"(UV|PIP|TORCHFARM)_.*|.*_PROXY", re.IGNORECASE)

_secrets: set[str] = set()
_hosts: set[str] = set()
_in_links: dict[str, str] = {}
"""The secrets in requirements' links, by the name of the variable that stands for each."""


def note_variables(text: str) -> None:
    """Notes as a secret whatever each `${NAME}` in the user's settings stands for."""
    for name in VARIABLE.findall(text):
        value = os.environ.get(name, "")
        _secrets.update([value, *secrets_in(value), *_SECRET_FIELD.findall(value)])


def note_env(name: str, text: str) -> None:
    note_variables(text)
    _note_setting(name, _filled_in(text))


def note_arguments(arguments: Sequence[str]) -> None:
    """Notes the secrets in a command line, as in `--token=x`, `--api-key x` and `--db postgres://me:x@host`."""
    for argument in arguments:
        named = re.fullmatch(r"([\w-]+)=(.*)", argument, re.DOTALL)
        _note_setting(*(named.groups() if named else ("", argument)))
    for name, value in _options(arguments):
        _note_setting(name, value)


def _note_setting(name: str, text: str) -> None:
    """Notes a value under a secret's name as a secret, and any login or such value inside another."""
    for word in text.split():
        _secrets.update(secrets_in(word))
    words = [word for word in text.split() if "::" not in word]  # a test's id may hold `key=value`
    for key, value in [(name, text), *_NAMED_VALUE.findall(" ".join(words)), *_options(words)]:
        if _is_secret(key, value):
            _secrets.update([value, _SCHEME_OR_USER.sub("", value)])


def _filled_in(text: str) -> str:
    return VARIABLE.sub(lambda variable: os.environ.get(variable[1], variable[0]), text)


def _options(words: Sequence[str]) -> list[tuple[str, str]]:
    """Gives each option with the word after it, unless that is another option or a test's path."""
    return [
        (name, value)
        for name, value in itertools.pairwise(words)
        if re.fullmatch(r"--[\w-]+", name) and not value.startswith("-") and not os.path.exists(value.split("::")[0])
    ]


def _is_secret(name: str, value: str) -> bool:
    name = name.lstrip("-").upper().replace("-", "_")
    if not _SECRET_NAME.search(name) or _NAME_OF_A_SETTING.search(name) or _SWITCH.fullmatch(value):
        return False
    is_a_count = "TOKENS" in name and value.isdigit()
    return not is_a_count and not ("/" in value and os.path.exists(value))


def without_secret_value(text: str) -> str:
    """Cuts a text such as `GH_TOKEN=abc` short after the name, if that is a secret's."""
    found = re.fullmatch(r"([\w-]+)([:= ]+)(.+)", text, re.DOTALL)
    return f"{found[1]}{found[2]}..." if found and _is_secret(found[1], found[3]) else text


def note_server(address: str) -> None:
    _hosts.add(host_of(address))
    _secrets.update(secrets_in(address))


def note_requirement(line: str) -> None:
    note_variables(line)
    for name in VARIABLE.findall(line):
        _in_links[name] = os.environ.get(name, "")
    for link in re.findall(r"\S+://\S+", _filled_in(line)):
        _secrets.update(secrets_in(link))
        for parameter, value in [*SECRET_PARAMETER.findall(link), *_PARAMETER_OF_A_LINK.findall(link)]:
            _secrets.add(value)
            _name_a_secret(link, parameter, value)
    for link in re.findall(r"https?://\S+", line):
        login = _TYPED_LOGIN.match(link)
        if login and not VARIABLE.search(login[1]):
            _name_a_secret(link, "login", login[1])


def _name_a_secret(link: str, part: str, value: str) -> None:
    """Names a link's secret, in the same way on every machine, so that a saved plan installs there."""
    file_name = link.partition("?")[0].rpartition("/")[2]
    checksum = hashlib.sha256(f"{file_name}{part}".encode()).hexdigest()
    _in_links[f"LINK_SECRET_{checksum[:6].upper()}"] = value


def public_link(link: str) -> str:
    """Replaces each secret in a link by a `${NAME}`, which uv fills in again from `link_variables`."""
    longest_first = sorted(_in_links.items(), key=lambda pair: len(pair[1]), reverse=True)
    for name, value in longest_first:
        if len(value) >= SHORTEST_SECRET:
            link = re.sub(_as_uv_writes(value), f"${{{name}}}", link)
    return re.sub(r"(https?://)[^/]*(?<!\})@", r"\1", link)  # `git@` in an ssh address is no secret, and is needed


def _as_uv_writes(value: str) -> str:
    """Returns a pattern for a value in uv's output, which drops a link's fragment and escapes some characters."""
    if "://" in value:
        value = value.partition("#")[0]
    forms = [(character, quote(character, safe="", errors="replace")) for character in value]
    return "".join(f"(?:{re.escape(plain)}|{re.escape(escaped)})" for plain, escaped in forms)


def link_variables() -> dict[str, str]:
    return {name: value for name, value in _in_links.items() if name not in os.environ and value}


def given_secrets() -> set[str]:
    values = [value for name, value in os.environ.items() if _MAY_HOLD_ADDRESSES.fullmatch(name)]
    return _secrets.union(*map(secrets_in, " ".join(values).split()))


def private_hosts() -> set[str]:
    return _hosts - {""}


def secrets_of_the_host() -> set[str]:
    """Returns the values of the environment variables whose names suggest a secret."""
    return {value for name, value in os.environ.items() if _is_secret(name, value)}


def secrets_in(address: str) -> list[str]:
    if "://" not in address:
        return []
    found = [value for _, value in SECRET_PARAMETER.findall(address)]
    if login := _LOGIN_OF_AN_INDEX.search(address):
        found += _secrets_in_login(login[1], scheme=address.partition("://")[0])
    return [value for value in found if not VARIABLE.search(value)]


def _secrets_in_login(login: str, scheme: str) -> list[str]:
    user, _, password = login.partition(":")
    if not password and not scheme.endswith(("http", "https")):  # only there is a lone user a token
        return []
    return [password or user, unquote(password or user), login, unquote(f"{user}:{password}")]


def without_login(address: str) -> str:
    return LOGIN.sub("", address, count=1)


def host_of(address: str) -> str:
    from_the_host_on = without_login(address).partition("://")[2]
    return re.split(r"[/:?#]", from_the_host_on)[0].lower()
