"""Runs `firnace bench` and its rivals on one GPU, checks each, and writes one JSON file.

Needs CuPy, PyTorch, and the libraries that ./build compiles. A rival that fails, crashes or hangs
is recorded as such; the others still run, and the exit status is then 1.
"""

import argparse
import json
import subprocess
import sys
import threading
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from cases import CASES

Record = dict[str, Any]

# The rivals here take aligned input and no bank, so they would not do these cases' work.
WITHOUT_RIVAL = ["f32-19-offset", "bank-64-1024", "bank-64-16384"]


def versions() -> dict[str, str]:
    found = ((package.name or "", package.version) for package in metadata.distributions())
    return {name: version for name, version in found if name == "torch" or name.startswith("cupy")}


def run_firnace(command: str, names: list[str]) -> list[Record]:
    arguments = [command, "bench", "--device", "cuda", "--json", *names]
    lines = subprocess.run(arguments, stdout=subprocess.PIPE, text=True, check=False).stdout
    return [json.loads(line) for line in lines.splitlines()]


def messages(worker: subprocess.Popen[str], patience: float) -> Iterator[Record]:
    """What the worker says, until it ends or has been silent too long."""
    assert worker.stdout is not None
    while True:
        watchdog = threading.Timer(patience, worker.kill)
        watchdog.daemon = True
        watchdog.start()
        line = worker.stdout.readline()
        watchdog.cancel()
        if not line:
            return
        if line.startswith('{"case"'):
            yield json.loads(line)


def run_rivals(names: list[str], patience: float, first: int = 0) -> Iterator[Record]:
    """A result for each rival from number `first` on, with a new process after each crash."""
    arguments = [sys.executable, str(Path(__file__).with_name("measure.py")), str(first), *names]
    started, running = 0, None
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as worker:
        for record in messages(worker, patience):
            if "ms" in record or "failure" in record:
                running = None
                yield record
            else:
                started, running = started + 1, record
    if worker.returncode == 0:
        return
    if started == 0:
        sys.exit(f"measure.py could not start (status {worker.returncode})")
    if running:
        yield running | {"failure": f"crashed, or took over {patience} s ({worker.returncode})"}
    yield from run_rivals(names, patience, first + started)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all")
    parser.add_argument("--firnace", default="target/release/firnace", help="the command")
    parser.add_argument("-o", "--output", type=Path, default=Path("peers.json"))
    parser.add_argument("--patience", type=float, default=60, help="seconds that a rival may take")
    options = parser.parse_args()
    known = [*CASES, *WITHOUT_RIVAL]
    names = list(dict.fromkeys(options.cases)) or known
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no case {', '.join(unknown)} among {', '.join(known)}")

    ours = run_firnace(options.firnace, names)
    theirs: list[Record] = []
    results = {"versions": versions(), "firnace": ours, "rivals": theirs}

    def save() -> None:
        options.output.write_text(json.dumps(results, indent=1) + "\n")

    save()
    for record in run_rivals([name for name in names if name in CASES], options.patience):
        theirs.append(record)
        # An interrupted run keeps what it has measured.
        save()
        outcome = record.get("failure") or f"{record['ms']:9.3f} ms  error {record['error']:.0e}"
        print(f"{record['case']:30}{record['rival']:37}{outcome}", flush=True)

    missing = set(names) - {record["case"] for record in ours}
    failed = sorted(missing) + [f"{r['case']} {r['rival']}" for r in theirs if "failure" in r]
    if failed:
        print("failed:", "; ".join(failed), file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
