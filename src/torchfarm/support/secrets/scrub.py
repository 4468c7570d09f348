"""Takes this machine's paths, index addresses and credentials out of text that is stored or shown."""

import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from torchfarm.support.secrets import credentials, file_formats
from torchfarm.support.secrets.credentials import LOGIN, SECRET_PARAMETER, host_of
from torchfarm.support.secrets.finder import HIDDEN, finder_of, is_a_word
from torchfarm.support.text import one_line

_URL = re.compile(r"\b[a-z][a-z0-9+]{1,12}://[^\s`'\"<>)\\]+")
# A library's error may quote an install command, and so an index that this run never used.
_INDEX_OPTION = re.compile(
    r"(?<![\w-])(?P<option>--(?:extra-)?index-url|--(?:default-)?index|--find-links|-[if])"
    rf"(?P<gap>[ =]+['\"]?)(?P<url>{_URL.pattern})"
)
_INSTALL_COMMAND = re.compile(r"\b(?:pip3?|pipx|uv)\b|^\s*$")
# pytest and torch name a temporary folder after whoever runs them.
_USER_FOLDER = re.compile(r"([/\\]pytest-of-|[/\\]torchinductor_)[\w.@-]+(?=[/\\])")
_LONGEST_COMMAND = 500


class Scrubber:
    def __init__(self, places: Mapping[str, Path | str], indexes: Iterable[str] = (), secrets: Iterable[str] = ()):
        for index in indexes:
            credentials.note_server(index)
        self.hosts = credentials.private_hosts()
        self.secrets = {*secrets, *credentials.given_secrets()}
        of_the_host = credentials.secrets_of_the_host()
        self._in_logs = finder_of(frozenset(self.secrets | of_the_host))
        # An installer sees the host's variables. A test does not, so there an ordinary word is a coincidence.
        self.secrets |= {value for value in of_the_host if not is_a_word(value)}
        self._in_tests = finder_of(frozenset(self.secrets))
        self.places = {str(Path.home()): "~"} | {str(path): name for name, path in places.items()}

    def text(self, text: str, places: Mapping[str, str] | None = None) -> str:
        """Scrubs a test's words. Links stay, unless they lead to an index."""
        text = self._in_tests.hide_whole(text)
        if "://" in text:
            text = LOGIN.sub(_only_a_name, text)
            text = _INDEX_OPTION.sub(_hide_option, text)
            text = _URL.sub(self._link, text)
        text = self._with_names(text, places or {})
        return self._in_tests.hide(text)

    def log(self, text: str) -> str:
        """Scrubs an installer's words, in which any address may be an index's."""
        text = self._in_logs.hide_whole(text)
        text = LOGIN.sub("", text)
        text = _URL.sub(lambda url: _hide(url[0]), text)
        text = _without_tokens(text)
        for host in self.hosts:
            text = re.sub(rf"\b{re.escape(host)}\b", "<index>", text)
        text = self._with_names(text, {})
        return self._in_logs.hide(text)

    def error(self, text: str) -> str:
        """Hides secrets for the user's own terminal, and keeps the paths and addresses, which help there."""
        text = self._in_tests.hide_whole(text)
        text = LOGIN.sub(_without_password, text)
        text = _without_tokens(text)
        return self._in_tests.hide(text)

    def file(self, text: str, only_secrets: bool = False) -> str:
        """Scrubs the text of a file that a test left. In XML and HTML the markers are escaped."""
        scrub = self._in_tests.hide if only_secrets else self.text
        if not file_formats.is_markup(text):
            return scrub(text)
        marker = re.compile("|".join(map(re.escape, {HIDDEN, "<index>", "<user>", *self.places.values()} - {"~"})))
        own_tags_marked = marker.sub(lambda tag: f"{tag[0][:-1]}\0>", text)
        return marker.sub(lambda added: f"&lt;{added[0][1:-1]}&gt;", scrub(own_tags_marked)).replace("\0", "")

    def file_name(self, name: str) -> str:
        """Hides the secrets in a file's name, with a marker that every system allows in one."""
        return self._in_tests.hide(name).replace(HIDDEN, "_secret_")

    def finds_secret_in(self, blocks: Iterable[bytes]) -> bool:
        return bool(self._in_tests.spellings) and any(map(self._in_tests.is_in, blocks))

    def _link(self, url: re.Match[str]) -> str:
        return _hide(url[0]) if host_of(url[0]) in self.hosts else _without_tokens(url[0])

    def _with_names(self, text: str, places: Mapping[str, str]) -> str:
        names = self.places | {path: name for name, path in places.items()}
        names = {spelling: name for path, name in names.items() for spelling in _spellings(path)}
        for path in sorted(names, key=len, reverse=True):
            if len(path) > len("/usr") and path in text:  # too short a path, such as / or /usr, is no one's own
                text = re.sub(rf"(?<![\w>]){re.escape(path)}(?![\w-])", names[path], text)
        return _USER_FOLDER.sub(r"\1<user>", text)


def _spellings(path: str) -> set[str]:
    """Returns a path's spellings: as it is, with forward slashes, and with its backslashes doubled as in a repr."""
    return {path, path.replace("\\", "/"), path.replace("\\", "\\\\")}


def hide_secrets_in_files(folder: Path, scrubber: Scrubber) -> None:
    """Hides the secrets in a folder's files and their names. A file that would keep one gives way to a note."""
    for path in sorted(folder.rglob("*"), reverse=True):  # each folder after what it holds
        if path.is_dir():
            if not any(path.iterdir()):  # its files have moved, as its name held a secret
                path.rmdir()
            continue
        name = scrubber.file_name(path.relative_to(folder).as_posix())
        if objection := _hide_in_file(path, scrubber):
            note = f"{one_line(name)} is left out of the collected files, because {objection}.\n"
            sys.stderr.write(f"warning: {note}")
            path.write_text(note, "utf-8")
            name += ".left-out.txt"
        if (target := folder / name) != path:
            while target.exists():
                target = target.with_name(f"_{target.name}")
            target.parent.mkdir(parents=True, exist_ok=True)
            path.rename(target)


def _hide_in_file(path: Path, scrubber: Scrubber) -> str | None:
    """Hides the secrets in one file. Returns the reason why it cannot be published, if there is one."""
    try:
        if not (content := file_formats.read_text(path)):
            with path.open("rb") as file:
                holds_one = scrubber.finds_secret_in(file_formats.blocks(file))
            return "it holds a secret, and is binary or too large to rewrite" if holds_one else None
    except Exception:  # each unpacker has errors of its own
        return "it cannot be searched for secrets"
    text, encoding = content
    for only_secrets in (False, True):
        hidden = scrubber.file(text, only_secrets)
        if hidden == text:
            return None
        if file_formats.is_well_formed(hidden, encoding) or not file_formats.is_well_formed(text, encoding):
            path.write_bytes(hidden.encode(encoding, "surrogateescape"))
            return None
    return "hiding its secret would break its syntax"


def _hide_option(found: re.Match[str]) -> str:
    """Hides an index option's address. A short option counts only in an install command: curl has -f and -i too."""
    before = found.string[max(0, found.start() - _LONGEST_COMMAND) : found.start()]
    start_of_line = before.rpartition("\n")[2]
    if found["option"].startswith("--") or _INSTALL_COMMAND.search(start_of_line):
        return found["option"] + found["gap"] + _hide(found["url"])
    return found[0]


def _only_a_name(login: re.Match[str]) -> str:
    """Keeps a login that is only a plain name, such as `git@`, and drops any other, such as a lone token."""
    return login[0] if is_a_word(login[0].removesuffix("@")) else ""


def _without_password(login: re.Match[str]) -> str:
    is_ssh = login.string.endswith("ssh://", 0, login.start())
    return login[0] if is_ssh and ":" not in login[0] else f"{HIDDEN}@"


def _without_tokens(text: str) -> str:
    return SECRET_PARAMETER.sub(rf"\1{HIDDEN}", text)


def _hide(url: str) -> str:
    """Replaces an address by `<index>/` and the last part of its path."""
    host_and_path = url.partition("://")[2]
    path = host_and_path.partition("/")[2].partition("?")[0]
    name = path.rstrip("/").rpartition("/")[2]
    return f"<index>/{name}"
