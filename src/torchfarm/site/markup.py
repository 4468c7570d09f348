"""Builds XML elements. Text and attributes are escaped; `children` are elements already."""

from collections.abc import Iterable
from functools import lru_cache
from html import escape

from torchfarm.support.text import printable

DECLARATION = '<?xml version="1.0" encoding="utf-8"?>\n'


def element(tag: str, text: str = "", children: Iterable[str] = (), /, **attributes: object) -> str:
    return f"{opening_tag(tag, **attributes)}{escaped(text)}{''.join(children)}</{tag}>"


def opening_tag(tag: str, /, **attributes: object) -> str:
    """Writes an opening tag. An underscore in an attribute's name stands for a hyphen, and a final one is dropped."""
    for keyword, value in attributes.items():
        name = keyword.rstrip("_").replace("_", "-")
        tag += f' {name}="{escaped(str(value))}"'
    return f"<{tag}>"


@lru_cache(maxsize=4096)
def escaped(text: str) -> str:
    # Most text is plain, and this test is quicker than the cleaning.
    if text.isascii() and text.isprintable():
        return escape(text)
    return escape(printable(text))
