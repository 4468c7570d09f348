"""Changes to a running program that can be taken back."""

from __future__ import annotations

import contextlib
from typing import Any, MutableMapping


class Changes(contextlib.ExitStack):
    """A record of changes, which `close()` undoes, the latest first."""

    def set_item(self, mapping: MutableMapping[str, Any], name: str, item: object) -> None:
        if name in mapping:
            self.callback(mapping.__setitem__, name, mapping[name])
        else:
            self.callback(mapping.pop, name, None)
        mapping[name] = item

    def set_attribute(self, owner: object, name: str, item: object) -> None:
        if name in vars(owner):
            self.callback(setattr, owner, name, vars(owner)[name])
        else:
            self.callback(delattr, owner, name)
        setattr(owner, name, item)
