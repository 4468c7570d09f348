"""Reads requirements files with pip's own parser."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from optparse import Values
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import InvalidRequirement, Requirement

from torchfarm.support.errors import BadInput
from torchfarm.support.files import relative_path
from torchfarm.support.secrets.credentials import note_requirement
from torchfarm.support.text import one_line, with_plain_spaces


@dataclass(frozen=True)
class Line:
    path: Path
    number: int
    text: str
    """The line as written: without its comment, and with any `${NAME}` not filled in."""
    target: str
    """The requirement, path or link, with variables filled in. Empty in a line of options, as `-e PATH` is."""
    options: Values
    """The options, under pip's names, such as `index_url`, `find_links`, `editables` and `hashes`."""
    is_constraint: bool

    @property
    def requirement(self) -> Requirement | None:
        with suppress(InvalidRequirement):
            return Requirement(self.target)
        return None

    @property
    def place(self) -> str:
        return f"{relative_path(self.path)}:{self.number}"


def read_requirements(path: Path, is_constraint: bool = False, content: str | None = None) -> list[Line]:
    """Returns the lines of a file and of the local files that it includes. A file on a server is not fetched.

    `content` is the file's text, if the caller has it already.
    """
    try:
        return list(_lines(path.resolve(), is_constraint, (), content))
    except OSError as error:
        raise BadInput(f"{path}: cannot be read ({error.strerror}). Check it.") from None


def logical_lines(content: str) -> Iterator[tuple[int, str]]:
    """Yields each line with its number, joined to those that continue it and without its comment."""
    from pip._internal.req import req_file

    yield from req_file.ignore_comments(req_file.join_lines(enumerate(with_plain_spaces(content).splitlines(), 1)))


def bad_line(place: str, text: str, words: str) -> BadInput:
    return BadInput(f"{place}: '{one_line(text, 120)}': {words.rstrip('.')}. Mend that line.")


def local_path(url: str) -> Path | None:
    return Path(url2pathname(urlsplit(url).path)) if url.startswith("file:") else None


def _lines(path: Path, is_constraint: bool, above: tuple[Path, ...], content: str | None = None) -> Iterator[Line]:
    from pip._internal.req import req_file  # slow to import, and most commands read no such file

    if path in above:  # the files include one another
        return
    for number, text in logical_lines(_text_of(path) if content is None else content):
        note_requirement(text)
        place = f"{relative_path(path)}:{number}"
        ((_, filled_in),) = req_file.expand_env_variables([(number, text)])
        try:
            target, options = _parsed(filled_in.replace("\t", " "))
        except req_file.OptionParsingError as error:
            words = "it cannot be parsed" if filled_in != text else error.msg.strip().rpartition("error: ")[2]
            raise bad_line(place, text, words) from None
        included = next(iter(options.requirements or options.constraints), None)
        if target or included is None or included.startswith(("http:", "https:")):
            yield Line(path, number, text, target, options, is_constraint)
            continue
        other = (path.parent / (local_path(included) or included)).resolve()
        try:
            yield from _lines(other, is_constraint or not options.requirements, (*above, path))
        except OSError as error:
            raise bad_line(place, text, f"that file cannot be read ({error.strerror})") from None


@cache
def _parsed(line: str) -> tuple[str, Values]:
    from pip._internal.req import req_file

    target, options = req_file.get_line_parser(None)(line)
    return target.strip(), options


def _text_of(path: Path) -> str:
    from pip._internal.req import req_file

    try:
        text = req_file._decode_req_file(path.read_bytes(), str(path))
    except (UnicodeError, LookupError):
        raise BadInput(f"{path}: is not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:
        raise BadInput(f"{path}: has UTF-16 in it, as PowerShell's >> leaves. Save it all as UTF-8.")
    return text
