"""Fills in the files of the folder `templates`."""

import re
from importlib import resources


def filled(template: str, **values: str) -> str:
    """Fills in a template, in which `@NAME@` stands for a value, and `@name.yml@` for another template."""
    text = resources.files("torchfarm.farm.init").joinpath("templates", template).read_text(encoding="utf-8")
    text = re.sub(r"@(\w+\.yml)@", lambda found: filled(found[1]).rstrip(), text)
    return re.sub(r"@([A-Z_]+)@", lambda found: values[found[1]], text)
