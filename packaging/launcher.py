"""The `amdocl` command of the wheel. The real one lies in this package, where it finds the rest of the driver."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the program that `amdocl run` starts would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    command = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", "amdocl")
    os.execv(command, [command, *sys.argv[1:]])
