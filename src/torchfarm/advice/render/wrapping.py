"""Plain, wrapped output. Pasted text and stored messages pass through here, so no control code gets out."""

import shutil
import sys
import textwrap

_LABEL_WIDTH = 12
_NARROWEST = 40
_WIDEST = 120


def line(text: str = "") -> None:
    """Prints a line without wrapping it, since a command has to survive being copied."""
    encoding = sys.stdout.encoding or "utf-8"
    printable = "".join(character if character.isprintable() else " " for character in text)
    print(printable.encode(encoding, errors="replace").decode(encoding))


def paragraph(text: str, first: str = "", rest: str = "") -> None:
    """Prints a wrapped text. `first` and `rest` are the lines' indents."""
    columns = shutil.get_terminal_size(fallback=(100, 24)).columns
    width = max(_NARROWEST, min(columns, _WIDEST))
    wrapper = textwrap.TextWrapper(width, first, rest, break_long_words=False, break_on_hyphens=False)
    for wrapped in wrapper.wrap(text):
        line(wrapped)


def bullet(text: str) -> None:
    paragraph(text, "  - ", "    ")


def field(label: str, *texts: str | None) -> None:
    """Prints a paragraph for each text that is not empty, with the label beside the first."""
    indent = " " * _LABEL_WIDTH
    first = f"  {label}".ljust(_LABEL_WIDTH)
    for text in filter(None, texts):
        paragraph(text, first, indent)
        first = indent


def heading(text: str) -> None:
    line()
    paragraph(text)
