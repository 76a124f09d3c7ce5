"""Builds graft with Autotools, and puts its libraries, backends and command inside the Python package."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

SOURCE = Path(__file__).resolve().parent
NEEDS = "building graft needs the packages that docs/install.md lists"
FILES = ["bin/graft", "lib/libgraft.so.0", "lib/libgraft-ort.so"]


def install(work: Path, root: Path) -> None:
    """A copy is built, as Autotools refuses a tree that is configured already, and must not change this one."""
    unwanted = shutil.ignore_patterns(".git", ".libs", ".deps", "build", "build-*", "*.l[ao]", "*.o", "Makefile")
    shutil.copytree(SOURCE, work, ignore=lambda folder, names: unwanted(folder, names) - {"build-aux"})
    steps = [
        ["./configure", "--quiet", "--disable-dependency-tracking", "--prefix=/usr", "--libdir=/usr/lib"],
        ["make", "-s", f"-j{os.cpu_count() or 1}"],
        ["make", "-s", "install-strip", f"DESTDIR={root}"],
    ]
    for step in steps if (work / "configure").exists() else [["autoreconf", "-i"], *steps]:
        if not shutil.which(step[0]) and not (work / step[0]).exists():
            raise SystemExit(f"{step[0]} is missing: {NEEDS}")
        if subprocess.run(step, cwd=work, check=False).returncode:
            raise SystemExit(f"{step[0]} failed: {NEEDS}")


class BuildWithLibrary(build_py):  # type: ignore[misc]
    def run(self) -> None:
        super().run()
        target = Path(self.build_lib) / "graft"
        with tempfile.TemporaryDirectory() as folder:
            install(Path(folder, "source"), Path(folder))
            shutil.copytree(Path(folder, "usr/lib/graft"), target / "lib/graft", dirs_exist_ok=True)
            for name in FILES:
                (target / name).parent.mkdir(exist_ok=True)
                shutil.copy(Path(folder, "usr", name), target / name)


class ForAnyPython(bdist_wheel):  # type: ignore[misc]
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


class ForOnePlatform(Distribution):  # type: ignore[misc]
    def has_ext_modules(self) -> bool:
        return True


setup(
    version=re.findall(r"AC_INIT\(\[graft\], \[(.*?)\]", (SOURCE / "configure.ac").read_text())[0],
    # The portable wheel takes oneTBB from PyPI, and python/wheel.sh says so.
    install_requires=["numpy", *os.environ.get("GRAFT_WHEEL_REQUIRES", "").split()],
    cmdclass={"build_py": BuildWithLibrary, "bdist_wheel": ForAnyPython},
    distclass=ForOnePlatform,
)
