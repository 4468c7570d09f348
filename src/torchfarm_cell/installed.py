"""The packages of this environment. As a script it prints them, and needs only the standard library."""

from __future__ import annotations

import json
import platform
import re
import sys
from importlib import metadata


def installed(borrowed: str | None) -> dict[str, str]:
    """Returns the version of Python and of each package, except those in `borrowed`, a folder that the farm adds."""
    own_path = [entry for entry in sys.path if entry != borrowed]
    versions: dict[str, str] = {}
    for distribution in metadata.distributions(path=own_path):
        text = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
        header = text.partition("\n\n")[0]
        fields = dict(re.findall(r"^(Name|Version): *(\S+)", header, re.MULTILINE))
        if "Name" in fields and "Version" in fields:
            name = re.sub(r"[-_.]+", "-", fields["Name"]).lower()
            versions.setdefault(name, fields["Version"])
    return {"python": platform.python_version(), **dict(sorted(versions.items()))}


if __name__ == "__main__":
    print(json.dumps(installed(None)))
