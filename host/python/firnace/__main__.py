"""Runs an unchanged program with firnace's functions in `scipy.signal` and `scipy.ndimage`."""

import argparse
import atexit
import os
import runpy
import sys

from . import install, report


def main() -> None:
    usage = "python -m firnace [--device DEVICE] [--report] (SCRIPT | -m MODULE) [ARGUMENT ...]"
    parser = argparse.ArgumentParser("python -m firnace", usage, __doc__, allow_abbrev=False)
    parser.add_argument("--device", help="cuda or cuda:N lets large calls take a card; cpu never")
    parser.add_argument("--report", action="store_true", help="list the calls at the end")
    parser.add_argument("-m", action="store_true", help="run a module, as python -m does")
    parser.add_argument("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.program:
        parser.error("name a script, or a module after -m")
    if not options.m and not os.path.exists(options.program[0]):
        parser.error(f"there is no file {options.program[0]!r}")
    try:
        install(options.device, report=options.report)
    except (ValueError, RuntimeError) as error:
        parser.error(str(error))
    if options.report:
        atexit.register(lambda: print(report(), file=sys.stderr))

    sys.argv = options.program
    if options.m:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        return
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
