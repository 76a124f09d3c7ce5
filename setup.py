"""Builds libgraft and its backends with Autotools, and puts them inside the Python package."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

SOURCE = Path(__file__).resolve().parent
NEEDS = "building graft needs the packages that docs/install.md lists"


def build_library(work: Path) -> None:
    """A copy is built, as Autotools refuses a tree that is configured already, and must not change this one."""
    unwanted = shutil.ignore_patterns(".git", ".libs", ".deps", "build", "build-debian", "*.l[ao]", "*.o", "Makefile")
    shutil.copytree(SOURCE, work, ignore=unwanted, dirs_exist_ok=True)
    steps = [["./configure", "--quiet", "--disable-dependency-tracking"], ["make", "-s", f"-j{os.cpu_count() or 1}"]]
    for step in steps if (work / "configure").exists() else [["autoreconf", "-i"], *steps]:
        if not shutil.which(step[0]) and not (work / step[0]).exists():
            raise SystemExit(f"{step[0]} is missing: {NEEDS}")
        if subprocess.run(step, cwd=work, check=False).returncode:
            raise SystemExit(f"{step[0]} failed: {NEEDS}")


class BuildWithLibrary(build_py):  # type: ignore[misc]
    def run(self) -> None:
        super().run()
        target = Path(self.build_lib) / "graft" / "lib"
        with tempfile.TemporaryDirectory() as work:
            build_library(Path(work))
            built = Path(work) / "lib" / ".libs"
            shutil.copytree(built / "graft", target / "graft", dirs_exist_ok=True)
            shutil.copy(built / "libgraft.so.0", target)


class ForOnePlatform(Distribution):  # type: ignore[misc]
    def has_ext_modules(self) -> bool:
        return True


setup(
    version=re.findall(r"AC_INIT\(\[graft\], \[(.*?)\]", (SOURCE / "configure.ac").read_text())[0],
    cmdclass={"build_py": BuildWithLibrary},
    distclass=ForOnePlatform,
)
