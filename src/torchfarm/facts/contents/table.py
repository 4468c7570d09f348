"""Which releases have each key. The keys are sorted and compressed in blocks, so that a lookup unpacks one block."""

import bisect
import functools
import lzma
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from torchfarm.facts.contents.block_layouts import LINES, Layout
from torchfarm.facts.results.version_order import version_key

_ROWS_IN_A_BLOCK = 8192
# pb=0 suits text, and a dictionary larger than a block only costs time.
_FILTERS = [{"id": lzma.FILTER_LZMA2, "preset": 6, "dict_size": 2**21, "pb": 0}]


@dataclass(frozen=True)
class Table:
    releases: tuple[str, ...] = ()
    """The releases, oldest first. Bit n of a row's mask stands for release n."""
    first_keys: tuple[str, ...] = ()
    blocks: tuple[bytes, ...] = ()
    """The blocks of rows, each compressed with xz."""
    layout: Layout = LINES

    def having(self, key: str) -> set[str]:
        number = bisect.bisect_right(self.first_keys, key) - 1
        if number < 0:
            return set()
        return self.releases_in(_rows(self.blocks[number], self.layout).get(key, 0))

    def starting_with(self, prefix: str) -> Iterator[tuple[str, int]]:
        """Yields each key that has the prefix, with its mask, in order."""
        first = max(bisect.bisect_right(self.first_keys, prefix) - 1, 0)
        for first_key, block in zip(self.first_keys[first:], self.blocks[first:], strict=True):
            if first_key > prefix and not first_key.startswith(prefix):
                return
            for key, mask in _rows(block, self.layout).items():
                if key.startswith(prefix):
                    yield key, mask

    def releases_in(self, mask: int) -> set[str]:
        return {release for bit, release in enumerate(self.releases) if mask >> bit & 1}


def table_of(release: str, keys: Iterable[str]) -> Table:
    return packed([release], dict.fromkeys(keys, 1))


def joined(tables: Iterable[Table]) -> Table:
    """Merges tables into one. Their order does not change the result."""
    needed = _without_redundant(tables)
    if len(needed) == 1:
        return needed.pop()
    releases = sorted({release for table in needed for release in table.releases}, key=version_key)
    masks: dict[str, int] = defaultdict(int)
    for table in needed:
        renumbered: dict[int, int] = {}  # few masks differ, so each is worked out once
        for key, mask in table.starting_with(""):
            if mask not in renumbered:
                renumbered[mask] = _mask_of(table.releases_in(mask), releases)
            masks[key] |= renumbered[mask]
    return packed(releases, masks)


def _without_redundant(tables: Iterable[Table]) -> set[Table]:
    """Drops each table whose releases are all in a larger one."""
    given = {table for table in tables if table.releases}
    return {table for table in given if not any(set(table.releases) < set(other.releases) for other in given)}


def _mask_of(chosen: Iterable[str], releases: Sequence[str]) -> int:
    return sum(1 << releases.index(release) for release in chosen)


def packed(
    releases: Sequence[str], masks: Mapping[str, int], rows_in_a_block: int = _ROWS_IN_A_BLOCK, layout: Layout = LINES
) -> Table:
    keys = sorted(masks)
    blocks = []
    for start in range(0, len(keys), rows_in_a_block):
        its_keys = keys[start : start + rows_in_a_block]
        text = layout.write({key: masks[key] for key in its_keys})
        blocks.append(lzma.compress(text.encode(), filters=_FILTERS))
    first_keys = keys[::rows_in_a_block]
    return Table(tuple(releases), tuple(first_keys), tuple(blocks), layout)


@functools.lru_cache(maxsize=8)
def _rows(block: bytes, layout: Layout) -> dict[str, int]:
    return layout.read(lzma.decompress(block).decode())
