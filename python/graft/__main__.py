"""The command `graft`, which a wheel has inside the package."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    command = Path(__file__).parent / "bin" / "graft"
    if not command.exists():
        sys.exit(f"graft: {command} is missing; only a package that pip has built has the command")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would pass on
    os.execv(command, ["graft", *sys.argv[1:]])


if __name__ == "__main__":
    main()
