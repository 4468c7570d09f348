"""Keeps all that the farm stores within --max-disk."""

import math
import shutil
import threading
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from torchfarm.facts.locks import Lock
from torchfarm.farm.environments.backend import Backend
from torchfarm.support.errors import BadInput, FarmError
from torchfarm.support.files import disk_usage
from torchfarm.support.home import Home
from torchfarm.support.processes import check_stopped
from torchfarm.support.units import show_size

DEFAULT = 40_000_000_000
_SHARE_OF_THE_DISK = 0.9
# An environment's folders, its tests' temporary files and its results.
_WORKING_SHARE = 0.02
_BUILD_FACTOR = 4


class Budget:
    """Admits cells in the order given, and makes room by dropping the pieces whose next use is furthest off."""

    def __init__(self, home: Home, backend: Backend, limit: int | None, locks: Mapping[str, Lock], tests: int) -> None:
        self.backend = backend
        self.needs = {cell: backend.needs(lock) for cell, lock in locks.items()}
        self.working = {cell: _working_size(lock) + tests for cell, lock in locks.items()}
        self.positions = {cell: number for number, cell in enumerate(locks)}
        self.uses: defaultdict[str, deque[int]] = defaultdict(deque)  # the positions of the cells yet to use a piece
        self.wanted: dict[str, int] = {}  # each piece's size: measured if it is stored, or else estimated
        self.active: set[str] = set()
        self.next = 0
        self.changed = threading.Condition()

        stored = backend.stored()
        for cell, needs in self.needs.items():
            for piece, estimate in needs.pieces.items():
                self.uses[piece].append(self.positions[cell])
                self.wanted[piece] = stored.get(piece, estimate)
        self.new = sum(size for piece, size in self.wanted.items() if piece not in stored)
        self.fixed = _size_of_what_stays(home)
        ours = self.fixed + sum(stored.values())
        room = int(ours + shutil.disk_usage(home.root).free * _SHARE_OF_THE_DISK)
        self.limit = min(limit or DEFAULT, room)
        self._refuse_too_small(room)

    def _refuse_too_small(self, room: int) -> None:
        if not self.needs:
            return
        largest = max(self.needs, key=self._peak_size)
        size = self.fixed + self._peak_size(largest)
        need = f"{largest} needs about {show_size(size)}"
        if self.fixed > self.limit / 10:
            kept = f"{show_size(self.fixed)} of Pythons, builds, models and records"
            need += f" (with {kept}, which `torchfarm clean` frees)"
        if self.limit < min(room, size):
            raise BadInput(f"--max-disk {show_size(self.limit)} is too small: {need}. Raise it.")
        if room < size:
            free = f"only {show_size(room)} can be had"
            raise FarmError(f"the disk is too full: {need}, and {free}. Free some, or move TORCHFARM_HOME.")

    def _peak_size(self, cell: str) -> int:
        needs = self.needs[cell]
        pieces = sum(self.wanted[piece] for piece in needs.pieces)
        return pieces + sum(needs.while_making.values()) + self.working[cell]

    @contextmanager
    def room_for(self, cell: str) -> Iterator[None]:
        with self.changed:
            try:
                while self.next != self.positions[cell] or not self._make_room(cell):
                    self.changed.wait(0.2)
                    check_stopped()
            finally:
                self.next += 1
                self.changed.notify_all()
            self.active.add(cell)
            for piece in self.needs[cell].pieces:
                self.uses[piece].popleft()
        try:
            yield
        finally:
            with self.changed:
                self.active.remove(cell)
                self.changed.notify_all()

    def _make_room(self, cell: str) -> bool:
        """Drops pieces to make room for a cell. Returns False if the cell has to wait for another to end."""
        stored = self.backend.stored()
        open_cells = {cell, *self.active}
        open_needs = [self.needs[each] for each in open_cells]
        held = {piece for needs in open_needs for piece in needs.pieces}
        # Each cell works at the same time, but only one piece is made at a time.
        making = [size for needs in open_needs for piece, size in needs.while_making.items() if piece not in stored]
        held_size = self.fixed + max(making, default=0) + sum(self.working[each] for each in open_cells)
        held_size += sum(stored.get(piece, self.wanted[piece]) for piece in held)
        if held_size > self.limit and self.active:
            return False
        spare = {piece: size for piece, size in stored.items() if piece not in held}
        self._drop(spare, excess=held_size + sum(spare.values()) - self.limit)
        return True

    def _drop(self, spare: dict[str, int], excess: int) -> None:
        dropped = []
        for piece in sorted(spare, key=self._next_use, reverse=True):
            if excess <= 0:
                break
            dropped.append(piece)
            excess -= spare[piece]
        if dropped:
            self.backend.drop(dropped)

    def _next_use(self, piece: str) -> float:
        positions = self.uses.get(piece)
        return positions[0] if positions else math.inf


def _working_size(lock: Lock) -> int:
    """Returns the bytes that a cell gives back when it ends."""
    return int(sum(pin.size * (_BUILD_FACTOR if pin.source else _WORKING_SHARE) for pin in lock.pins))


def _size_of_what_stays(home: Home) -> int:
    """Returns the bytes of all that the farm stores besides the backend's pieces."""
    uv_metadata = [folder for folder in home.own_uv_cache.glob("*") if not folder.name.startswith("archive-")]
    standard_library = home.bytecode.glob("python-*")
    kept = (home.locks, home.sizes, home.results, home.pythons, home.built, home.seals, home.downloads)
    return disk_usage(*kept, *uv_metadata, *standard_library)
