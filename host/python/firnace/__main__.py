"""Runs an unchanged program with firnace's functions in `scipy.signal` and `scipy.ndimage`."""

import argparse
import atexit
import os
import sys
from importlib.abc import InspectLoader
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_loader

from . import install, report


class Script(SourceFileLoader):
    def set_data(self, *_: object, **__: object) -> None:
        """A script leaves no compiled copy behind."""


def main() -> None:
    usage = "python -m firnace [--device DEVICE] [--report] (SCRIPT | -m MODULE) [ARGUMENT ...]"
    parser = argparse.ArgumentParser("python -m firnace", usage, __doc__, allow_abbrev=False)
    parser.add_argument("--device", help="cuda or cuda:N lets large calls take a GPU; cpu never")
    parser.add_argument("--report", action="store_true", help="list the calls at the end")
    parser.add_argument("-m", action="store_true", help="run a module, as python -m does")
    parser.add_argument("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.program:
        parser.error("name a script, or a module after -m")
    if not options.m and not os.path.isfile(options.program[0]):
        parser.error(f"there is no file {options.program[0]!r}")
    try:
        install(options.device, report=options.report)
    except (ValueError, RuntimeError) as error:
        parser.error(str(error))
    if options.report:
        atexit.register(lambda: print(report(), file=sys.stderr))

    name, *arguments = options.program
    if options.m:
        spec = find_spec(name)
        spec = find_spec(f"{name}.__main__") if spec and spec.submodule_search_locations else spec
    else:
        spec = spec_from_loader("__main__", Script("__main__", os.path.abspath(name)))
    if not (spec and spec.origin and isinstance(spec.loader, InspectLoader)):
        parser.error(f"there is no module {name!r} to run")
    code, program = spec.loader.get_code(spec.name), module_from_spec(spec)
    program.__name__, sys.argv = "__main__", [spec.origin if options.m else name, *arguments]
    if not options.m:
        program.__spec__ = None
    if not (options.m or sys.flags.safe_path):
        sys.path[0] = os.path.dirname(os.path.realpath(name))
    # `runpy` would drop the module at its last line, while its threads and pools still need it.
    sys.modules["__main__"] = program
    exec(code or "", vars(program))  # noqa: S102


if __name__ == "__main__":
    main()
