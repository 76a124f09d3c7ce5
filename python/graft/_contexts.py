"""The contexts of a model that threads share."""

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from graft._abi import library
from graft._handles import Error, Handle, check


class _HasHandle(Protocol):
    handle: Handle


_Context = TypeVar("_Context", bound=_HasHandle)


@dataclass(eq=False)
class _Entry(Generic[_Context]):
    context: _Context
    thread: int = 0  # the last to use it
    is_busy: bool = False
    is_seeded: bool = False
    held: list[object] = field(default_factory=list)  # what its run may still read


class Contexts(Generic[_Context]):
    """There are as many as have ever run at once. A thread gets its last one again, as that has its KV cache."""

    def __init__(self, create: Callable[[], _Context]) -> None:
        self._create: Callable[[], _Context] | None = create
        self._entries: list[_Entry[_Context]] = []
        self._next_seed: int | None = None
        self.lock = threading.RLock()  # a signal handler may call cancel()
        _all.add(self)

    def _take(self) -> _Entry[_Context]:
        thread = threading.get_ident()
        with self.lock:
            if not self._create:
                raise Error("invalid argument", "the model is closed")
            idle = [each for each in self._entries if not each.is_busy]
            entry = max(idle, key=lambda each: each.thread == thread) if idle else _Entry(self._create())
            if not idle:
                self._entries.append(entry)
            if self._next_seed is not None and not entry.is_seeded:
                check(library().graft_context_seed(entry.context.handle.pointer, self._next_seed))
                entry.is_seeded, self._next_seed = True, self._next_seed + 1
            entry.thread, entry.is_busy = thread, True
            return entry

    @contextmanager
    def lend(self) -> Iterator[_Context]:
        entry = self._take()
        try:
            yield entry.context
        finally:
            with self.lock:
                entry.is_busy = False
                entry.held.clear()

    def hold_for_runs(self, owner: object) -> None:
        with self.lock:
            for each in self._entries:
                if each.is_busy:
                    each.held.append(owner)

    def seed(self, seed: int) -> None:
        """The next run has this seed, and those beside it the following ones."""
        with self.lock:
            self._next_seed = seed
            for each in self._entries:
                each.is_seeded = False

    def cancel(self) -> None:
        with self.lock:
            for each in self._entries:
                check(library().graft_context_cancel(each.context.handle.pointer))

    def close(self) -> None:
        """A context that is in a run ends after that."""
        with self.lock:
            self._create, self._entries = None, []

    def _enter_child(self) -> None:
        """The threads that the fork left behind may have been in the middle of a run."""
        self.lock = threading.RLock()
        for each in self._entries:
            if each.is_busy:
                each.context.handle.abandon()
        self._entries = [each for each in self._entries if not each.is_busy]


_all: weakref.WeakSet[Contexts] = weakref.WeakSet()  # type: ignore[type-arg]


def _enter_child() -> None:
    for each in _all:
        each._enter_child()


os.register_at_fork(after_in_child=_enter_child)
