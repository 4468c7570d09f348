"""Notices when this process looks up a host, or connects to an internet address."""

from __future__ import annotations

import functools
import sys


class _Watch:
    was_used = False

    def on_lookup(self, _: object) -> None:
        self.was_used = True

    def on_connect(self, arguments: tuple[object, object]) -> None:
        self.was_used |= isinstance(arguments[1], tuple)  # a unix socket, such as DataLoader's, has a path


for _event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect"):
    setattr(_Watch, _event, property(fset=_Watch.on_connect if _event.endswith("connect") else _Watch.on_lookup))

# Each event is set as an attribute and dropped again. So only those above make a Python frame, which
# torch.compile would trip over.
watch = _Watch()
sys.addaudithook(functools.partial(setattr, watch))
sys.addaudithook(vars(watch).pop)
