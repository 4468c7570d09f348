"""The packages of this environment. As a script it prints them, and needs only the standard library."""

from __future__ import annotations

import json
import platform
import re
import sys
from importlib import metadata


def installed(borrowed: str | None) -> dict[str, str]:
    """`borrowed` is a folder of packages that the farm lends to an environment, and so not part of it."""
    found: dict[str, str] = {}
    for distribution in metadata.distributions(path=[entry for entry in sys.path if entry != borrowed]):
        header = (distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or "").partition("\n\n")[0]
        fields = dict(re.findall(r"^(Name|Version): *(\S+)", header, re.MULTILINE))
        if len(fields) == 2:
            found.setdefault(re.sub(r"[-_.]+", "-", fields["Name"]).lower(), fields["Version"])
    return {"python": platform.python_version(), **dict(sorted(found.items()))}


if __name__ == "__main__":
    print(json.dumps(installed(None)))
