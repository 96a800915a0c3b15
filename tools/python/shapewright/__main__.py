"""Starts the command, which is a program of its own inside the package."""

import os
import signal
import sys
from pathlib import Path

from shapewright import _core


def main() -> None:
    program = Path(_core.__file__).parent / "bin" / "shapewright"
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that
    os.execv(program, ["shapewright", *sys.argv[1:]])


if __name__ == "__main__":
    main()
