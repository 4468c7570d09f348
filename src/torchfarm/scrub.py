"""Takes this machine's paths, index addresses and credentials out of text that is stored or shown."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

_URL = re.compile(r"\b[a-z][a-z0-9+]{1,12}://[^\s`'\"<>)]+")
# A library's error may quote an install command, and so an index that this run never used.
_INDEX_OPTION = re.compile(
    rf"(?<![\w-])((?:--(?:extra-)?index-url|--(?:default-)?index|--find-links|-[if])[ =]+['\"]?)({_URL.pattern})"
)
_SECRET_NAME = re.compile(r"PASSWORD|TOKEN|SECRET|API_KEY|ACCESS_KEY", re.IGNORECASE)
_SHORTEST_SECRET = 6


class Scrubber:
    def __init__(self, places: Mapping[str, Path | str], indexes: Iterable[str] = (), secrets: Iterable[str] = ()):
        addresses = [urlsplit(index) for index in indexes]
        self.hosts = {address.hostname for address in addresses if address.hostname}
        hidden = [*secrets, *(value for name, value in os.environ.items() if _SECRET_NAME.search(name))]
        hidden += [address.password or address.username or "" for address in addresses]
        self.secrets = {form for value in hidden for form in (value, unquote(value)) if len(form) >= _SHORTEST_SECRET}
        self.places = {str(Path.home()): "~"} | {str(path): name for name, path in places.items()}

    def text(self, text: str, places: Mapping[str, str] | None = None) -> str:
        """For a test's words. Links stay, unless they lead to an index."""
        text = _INDEX_OPTION.sub(lambda option: option[1] + _hide(option[2]), text)
        text = _URL.sub(lambda url: _hide(url[0]) if _host(url[0]) in self.hosts else _without_login(url[0]), text)
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(secret, "<secret>")
        names = self.places | {path: name for name, path in (places or {}).items()}
        # Too short a path, such as / or /usr, is no one's own.
        for path in sorted((path for path in names if len(path) > len("/usr")), key=len, reverse=True):
            if path in text:
                text = re.sub(rf"(?<![\w>]){re.escape(path)}(?![\w-])", names[path], text)
        return text

    def log(self, text: str) -> str:
        """For an installer's words, in which any address may be an index's."""
        text = _URL.sub(lambda url: _hide(url[0]), text)
        for host in self.hosts:
            text = re.sub(rf"\b{re.escape(host)}\b", "<index>", text)
        return self.text(text)


def _host(url: str) -> str:
    return re.split(r"[/:]", _without_login(url).partition("://")[2])[0].lower()


def _without_login(url: str) -> str:
    return re.sub(r"://[^/]*@", "://", url)


def _hide(url: str) -> str:
    name = _without_login(url).partition("://")[2].partition("/")[2].partition("?")[0].rstrip("/").rpartition("/")[2]
    return f"<index>/{name}"
