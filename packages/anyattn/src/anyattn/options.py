"""What an installation does, and the flags that say so."""

from __future__ import annotations

from typing import Collection, NamedTuple

FLAGS = ("--no-stand-in", "--fix-torch", "--flash-attn")


class Options(NamedTuple):
    stand_in: bool = True
    fix_torch: bool = False
    flash_attn: bool = False

    @classmethod
    def from_flags(cls, flags: Collection[str]) -> Options:
        return cls(
            stand_in="--no-stand-in" not in flags,
            fix_torch="--fix-torch" in flags,
            flash_attn="--flash-attn" in flags,
        )

    def flags(self) -> list[str]:
        given = (not self.stand_in, self.fix_torch, self.flash_attn)
        return [flag for flag, is_given in zip(FLAGS, given) if is_given]

    def merged(self, other: Options) -> Options:
        """Combine two sets of options. Any that differs from its default stays, even after a plain `install()`."""
        return Options.from_flags(self.flags() + other.flags())
