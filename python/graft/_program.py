"""Opening an engine, and a program on it."""

import ctypes
import itertools
from collections.abc import Sequence

from graft._abi import CPU, SHAPE_POLICIES, EngineInfo, EngineOptions, LoadOptions, ThreadPool, library
from graft._handles import Error, Handle, check


def _choose(option: str, given: str, choices: Sequence[str]) -> int:
    if given not in choices:
        raise Error("invalid argument", f"{option} is {given!r}, and must be one of {', '.join(choices)}")
    return choices.index(given)


def open_engine(name: str, threads: int | None = None, pool: ThreadPool | None = None, fallback: bool = True) -> Handle:
    if threads is not None and not 0 < threads < 1 << 31:
        raise Error("invalid argument", f"threads is {threads}, and must be 1 or more")
    options = EngineOptions(
        ctypes.sizeof(EngineOptions), None, ctypes.pointer(pool) if pool else None, threads or 0, not fallback
    )
    return Handle(
        library().graft_engine_destroy, library().graft_engine_open_with, name.encode(), ctypes.byref(options)
    )


def is_host(engine: Handle) -> bool:
    info = EngineInfo(ctypes.sizeof(EngineInfo))
    check(library().graft_engine_describe(engine.pointer, ctypes.byref(info)))
    return bool(info.kind == CPU)


def check_choices(shapes: str, math: str | None) -> tuple[int, int | None]:
    """Gives their numbers."""
    names = map(library().graft_math_mode_name, itertools.count())
    modes = [name.decode() for name in itertools.takewhile(bool, names)]
    return _choose("shapes", shapes, SHAPE_POLICIES), None if math is None else _choose("math", math, modes)


def open_program(path: bytes, engine: Handle, options: LoadOptions, shapes: str, math: str | None) -> Handle:
    api, (policy, mode) = library(), check_choices(shapes, math)
    options.size = ctypes.sizeof(LoadOptions)
    program = Handle(api.graft_program_destroy, api.graft_program_open, path, engine.pointer, ctypes.byref(options))
    check(api.graft_program_set_shape_policy(program.pointer, policy))
    if mode is not None:
        check(api.graft_program_set_math_mode(program.pointer, mode))
    return program
