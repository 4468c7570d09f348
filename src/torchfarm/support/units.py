"""Sizes, as people type and read them."""

import re

from torchfarm.support.errors import BadInput

_POWERS = {"k": 1, "m": 2, "g": 3, "t": 4}
_SIZE = re.compile(r"(?P<number>\d{1,15}(?:\.\d+)?) *(?P<prefix>[kmgt])(?P<binary>i?)b?")


def parse_size(text: str, option: str) -> int:
    """20G and 20GB are decimal; 20GiB is binary."""
    found = _SIZE.fullmatch(text.strip().lower())
    if not found or float(found["number"]) == 0:
        raise BadInput(f"{option} {text}: is not a size. Give a number and a unit, as in 20G or 500M.")
    base = 1024 if found["binary"] else 1000
    return int(float(found["number"]) * base ** _POWERS[found["prefix"]])


def show_size(size: float) -> str:
    if size >= 1e9:
        return f"{size / 1e9:.1f} GB"
    if size >= 1e6:
        return f"{size / 1e6:.0f} MB"
    return f"{size / 1e3:.0f} kB"
