"""Sizes, as people type and read them."""

import math
import re

from torchfarm.support.errors import BadInput

_POWERS = {"k": 1, "m": 2, "g": 3, "t": 4}
_SIZE = re.compile(r"(?P<number>\d{1,15}(?:\.\d+)?) *(?P<prefix>[kmgt])(?P<binary>i?)b?")


def parse_size(text: str, option: str, is_binary: bool = False) -> int:
    """Parses a size. 20GiB is binary; 20G and 20GB are decimal, unless `is_binary`, as for a card's memory."""
    found = _SIZE.fullmatch(text.strip().lower())
    if not found or float(found["number"]) == 0:
        raise BadInput(f"{option} {text}: is not a size. Give a number and a unit, as in 20G or 500M.")
    base = 1024 if is_binary or found["binary"] else 1000
    return int(float(found["number"]) * base ** _POWERS[found["prefix"]])


def show_gpu_memory(size: int) -> str:
    """Writes a size in the units of torch's own messages."""
    if size >= 2**30:
        return f"{size / 2**30:.2f}".rstrip("0").rstrip(".") + " GiB"
    return f"{math.ceil(size / 2**20)} MiB"


def show_size(size: float) -> str:
    if size >= 1e9:
        return f"{size / 1e9:.1f} GB"
    if size >= 1e6:
        return f"{size / 1e6:.0f} MB"
    return f"{size / 1e3:.0f} kB"
