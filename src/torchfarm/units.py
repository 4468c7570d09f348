"""Sizes, as people type and read them."""

import re

from torchfarm.errors import BadInput

_POWERS = {"k": 1, "m": 2, "g": 3, "t": 4}


def parse_size(text: str, option: str) -> int:
    """20G and 20GB are decimal; 20GiB is binary."""
    found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *([kmgt])(i?)b?", text.strip().lower())
    if not found or not float(found[1]):
        raise BadInput(f"{option} {text}: is not a size. Give a number and a unit, as in 20G or 500M.")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** _POWERS[found[2]])


def show_size(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"
