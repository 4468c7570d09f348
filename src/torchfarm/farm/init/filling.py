"""Fills in the files of the folder `templates`."""

import re
from importlib import resources


def filled(template: str, **values: str) -> str:
    text = resources.files("torchfarm.farm.init").joinpath("templates", template).read_text(encoding="utf-8")
    return re.sub(r"@([A-Z]+)@", lambda found: values[found[1]], text)
