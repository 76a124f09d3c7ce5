"""The library's objects, names and failures."""

import ctypes
import weakref
from typing import Any

from graft._abi import library


class Error(Exception):
    """A failure of graft, with the name of its status."""

    __module__ = "graft"

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.status, *self.args), self.__dict__


def check(status: int) -> None:
    if status:
        raise Error(library().graft_status_name(status).decode(), library().graft_last_error().decode(errors="replace"))


class Handle:
    """An object of the library's, which ends with this one. At exit it is left alone, as daemon threads may use it."""

    def __init__(self, destroy: Any, create: Any, *arguments: Any) -> None:
        self.pointer = ctypes.c_void_p()
        check(create(*arguments, ctypes.byref(self.pointer)))
        self._end = weakref.finalize(self, destroy, self.pointer)
        self._end.atexit = False

    def abandon(self) -> None:
        self._end.detach()


def encode(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def decode(names: list[bytes]) -> list[str]:
    return [name.decode(errors="surrogateescape") for name in names]
