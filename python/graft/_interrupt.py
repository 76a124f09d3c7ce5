"""Lets Python's signal handlers, such as that of Ctrl-C, act during a run of the main thread."""

import ctypes
import threading
from collections.abc import Generator

from graft._abi import RunOptions, ShouldStop, library
from graft._handles import Error, Handle, check

_raised: list[BaseException] = []


def _watch() -> Generator[bool, None, None]:
    """Handlers run as soon as any Python code does. A function would meet their exception before its `try`, and ctypes
    would drop it. A generator resumes inside."""
    while True:
        try:
            while True:
                yield bool(_raised)
        except GeneratorExit:
            return
        except BaseException as error:
            _raised.append(error)


_watcher = _watch()
next(_watcher)
_should_stop = ShouldStop(_watcher.send)


def run_context(context: Handle, timeout: float | None = None) -> None:
    if timeout is not None and not timeout > 0:
        raise Error("invalid argument", f"timeout is {timeout}, and must be above 0")
    options = RunOptions(ctypes.sizeof(RunOptions), timeout_seconds=timeout or 0)
    is_watched = threading.current_thread() is threading.main_thread() and not _watcher.gi_running  # type: ignore[attr-defined]
    if is_watched:
        options.should_stop = _should_stop
    try:
        check(library().graft_context_run_with(context.pointer, ctypes.byref(options)))
    finally:
        if is_watched and _raised:
            raise _raised.pop() from None
