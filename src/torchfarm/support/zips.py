"""Writes a zip file whose bytes depend only on its members."""

import io
import zipfile
from collections.abc import Mapping


def reproducible_zip(members: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        for name, data in sorted(members.items()):
            member = zipfile.ZipInfo(name)
            member.create_system = 3  # or it would differ on Windows
            file.writestr(member, data)
    return buffer.getvalue()
