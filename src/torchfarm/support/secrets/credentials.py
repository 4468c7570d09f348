"""The secrets and private hosts that this process was given, so that all it writes can leave them out."""

import base64
import hashlib
import os
import re
from urllib.parse import quote, unquote

SHORTEST_SECRET = 6
VARIABLE = re.compile(r"\$\{(\w+)\}")

# People do not escape passwords, so one may hold a slash or an @. After a host, `:8080/` is a port.
LOGIN = re.compile(r"""(?<=://)(?:[^\s/@:\['"]*:(?!\d+[/?'"])[^\s@]*|[^\s/@?'"]*)@(?:[^\s/@]*@)*""")
SECRET_PARAMETER = re.compile(
    r"(?<=[?&])(?!page_?token|next_?token)"
    r"((?:[\w-]*(?:token|secret|password|signature|credential|(?:api|access)[_-]?key)|sig|auth|jwt)=)"
    r"(?![$<])([^\s&#'\"`)]+)",
    re.IGNORECASE,
)
# A link to a wheel has no innocent use for these, as a link in a test has.
_PARAMETER_OF_A_LINK = re.compile(r"(?<=[?&])((?:[\w-]*key|code|pass|pwd)=)(?![$<])([^\s&#]+)", re.IGNORECASE)
_SECRET_FIELD = re.compile(r'"\w*(?:password|secret|token|key)\w*"\s*:\s*"([^"]+)"', re.IGNORECASE)
_LOGIN_OF_AN_INDEX = re.compile(r"://([^/@:\[]*:.*|[^/]*)@")
_TYPED_LOGIN = re.compile(r"https?://([^/@]*:[^/]*|[^/@]{20,})@")  # with a password, or as long as a token
_SECRET_NAME = re.compile(r"(PASSWORD|PASSWD|TOKEN|SECRET|API_KEY|ACCESS_KEY)S?(?![A-Z])", re.IGNORECASE)
_NAME_OF_A_SETTING = re.compile(r"_(FILE|PATH|DIR|NAME)$|(MAX|NUM)_\w*TOKENS", re.IGNORECASE)
_MAY_HOLD_ADDRESSES = re.compile(r"(UV|PIP|TORCHFARM)_.*|.*_PROXY", re.IGNORECASE)

_secrets: set[str] = set()
_hosts: set[str] = set()
_in_links: dict[str, str] = {}
"""The secrets in requirements' links, by the name of the variable that stands for each."""


def note_variables(text: str) -> None:
    """Whatever a `${NAME}` in the user's settings stands for is a secret."""
    for name in VARIABLE.findall(text):
        value = os.environ.get(name, "")
        _secrets.update([value, *secrets_in(value), *_SECRET_FIELD.findall(value)])


def note_env(name: str, text: str) -> None:
    """A value that the user typed under a secret's name is one too."""
    note_variables(text)
    if _SECRET_NAME.search(name) and not _NAME_OF_A_SETTING.search(name) and not VARIABLE.search(text):
        _secrets.add(text)


def note_server(address: str) -> None:
    _hosts.add(host_of(address))
    _secrets.update(secrets_in(address))


def note_requirement(line: str) -> None:
    note_variables(line)
    for name in VARIABLE.findall(line):
        _in_links[name] = os.environ.get(name, "")
    filled_in = VARIABLE.sub(lambda variable: os.environ.get(variable[1], variable[0]), line)
    for link in re.findall(r"\S+://\S+", filled_in):
        _note_link(link)
    for link in re.findall(r"https?://\S+", line):
        login = _TYPED_LOGIN.match(link)
        if login and not VARIABLE.search(login[1]):
            _name_a_secret(link, "login", login[1])


def _note_link(link: str) -> None:
    _secrets.update(secrets_in(link))
    for parameter, value in [*SECRET_PARAMETER.findall(link), *_PARAMETER_OF_A_LINK.findall(link)]:
        _secrets.add(value)
        _name_a_secret(link, parameter, value)


def _name_a_secret(link: str, part: str, value: str) -> None:
    """The same name on every machine that reads the link, so that a saved plan installs there."""
    file_name = link.partition("?")[0].rpartition("/")[2]
    checksum = hashlib.sha256(f"{file_name}{part}".encode()).hexdigest()
    _in_links[f"LINK_SECRET_{checksum[:6].upper()}"] = value


def public_link(link: str) -> str:
    """Each secret becomes a `${NAME}`, which uv fills in again from `link_variables`."""
    longest_first = sorted(_in_links.items(), key=lambda pair: len(pair[1]), reverse=True)
    for name, value in longest_first:
        if len(value) >= SHORTEST_SECRET:
            link = re.sub(_as_uv_writes(value), f"${{{name}}}", link)
    return re.sub(r"(https?://)[^/]*(?<!\})@", r"\1", link)  # `git@` in an ssh address is no secret, and is needed


def _as_uv_writes(value: str) -> str:
    """A pattern: uv drops a link's fragment, and escapes some characters."""
    if "://" in value:
        value = value.partition("#")[0]
    pattern = ""
    for character in value:
        escaped = quote(character, safe="", errors="replace")
        pattern += f"(?:{re.escape(character)}|{re.escape(escaped)})"
    return pattern


def link_variables() -> dict[str, str]:
    return {name: value for name, value in _in_links.items() if name not in os.environ and value}


def given_secrets() -> set[str]:
    found = set(_secrets)
    for address in _addresses_in_the_environment():
        found.update(secrets_in(address))
    return found


def private_hosts() -> set[str]:
    return _hosts - {""}


def secrets_of_the_host() -> set[str]:
    """Going by the names of its variables."""
    found = set()
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and not _NAME_OF_A_SETTING.search(name):
            found.add(value)
    return found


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
    as_a_header = base64.b64encode(unquote(f"{user}:{password}").encode(errors="replace")).decode()
    return [password or user, login, as_a_header]


def without_login(address: str) -> str:
    return LOGIN.sub("", address, count=1)


def host_of(address: str) -> str:
    from_the_host_on = without_login(address).partition("://")[2]
    return re.split(r"[/:?#]", from_the_host_on)[0].lower()


def _addresses_in_the_environment() -> list[str]:
    addresses = []
    for name, value in os.environ.items():
        if _MAY_HOLD_ADDRESSES.fullmatch(name):
            addresses += value.split()
    return addresses
