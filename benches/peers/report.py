"""Turns the results of run.py into a Markdown table, and into a plot.

firnace bench sweep --json > sweep.jsonl
report.py peers.json --sweep sweep.jsonl --plot docs/performance.svg
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

Record = dict[str, Any]
# Milliseconds by number of taps.
Curve = dict[int, float]


def family(record: Record) -> str:
    """A rival's name without its configuration."""
    return str(record["rival"]).partition(" (")[0]


def figure(value: float) -> str:
    """Three significant digits, and no exponent."""
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def table(results: Record) -> str:
    devices = sorted({record["device"] for record in results["firnace"]})
    versions = [f"{name} {version}" for name, version in sorted(results["versions"].items())]
    lines = [
        ", ".join(devices + versions) + ".",
        "",
        "| Case | Copies | Fastest rival | Its copies |",
        "|---|--:|---|--:|",
    ]
    for ours in results["firnace"]:
        cells = [ours["case"], figure(ours["ms"] / ours["copy_ms"])]
        rivals = [r for r in results["rivals"] if r["case"] == ours["case"] and "ms" in r]
        if rivals:
            best = min(rivals, key=lambda record: record["ms"])
            cells += [family(best), figure(best["ms"] / ours["copy_ms"])]
        else:
            cells += ["none measured", ""]
        lines.append(f"| {' | '.join(cells)} |")
    if failed := [r for r in results["rivals"] if "failure" in r]:
        lines += ["", "Rivals that gave no checked result:", ""]
        lines += [f"- {r['case']}, {r['rival']}: {' '.join(r['failure'].split())}" for r in failed]
    return "\n".join(lines)


def rival_curves(results: Record) -> dict[str, Curve]:
    curves: dict[str, Curve] = defaultdict(dict)
    for record in results["rivals"]:
        kind, _, taps = record["case"].partition("-")
        if kind == "f32" and "ms" in record:
            curve = curves[family(record)]
            curve[int(taps)] = min(record["ms"], curve.get(int(taps), record["ms"]))
    return curves


def subplots(height: float) -> tuple[Any, Any]:
    import matplotlib.pyplot as plt

    # Text stays text and ids stay the same, so that an SVG is small and changes only with its data.
    plt.rcParams["svg.fonttype"] = "none"
    plt.rcParams["svg.hashsalt"] = "firnace"
    return plt.subplots(figsize=(8, height), layout="constrained")


def plot(results: Record, sweep: list[Record], path: Path) -> None:
    automatic = [record for record in sweep if record["case"].endswith("/auto")]
    if not automatic:
        raise SystemExit("the sweep holds no line of `firnace bench sweep --json`")
    ours = {int(r["case"].removeprefix("sweep-").removesuffix("/auto")): r["ms"] for r in automatic}
    for record in results["firnace"]:
        kind, _, taps = record["case"].partition("-")
        if kind == "f32" and taps.isdigit():
            ours.setdefault(int(taps), record["ms"])

    canvas, axes = subplots(4.2)
    axes.plot(*zip(*sorted(ours.items()), strict=True), color="black", lw=2, label="firnace")
    for name, curve in sorted(rival_curves(results).items()):
        axes.plot(*zip(*sorted(curve.items()), strict=True), marker="o", ms=3, lw=1, label=name)
    copy_ms = min(record["copy_ms"] for record in automatic)
    axes.axhline(copy_ms, color="grey", ls=":", label="a copy")
    axes.set_xscale("log", base=2)
    axes.set_yscale("log")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    axes.set(xlabel="taps", ylabel="ms", title=f"256 MiB of f32 on {automatic[0]['device']}")
    axes.grid(alpha=0.25)
    canvas.legend(loc="outside right center", frameon=False)
    canvas.savefig(path, dpi=110, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", type=Path, help="the file that run.py wrote")
    parser.add_argument("--sweep", type=Path, help="the output of `firnace bench sweep --json`")
    parser.add_argument("--plot", type=Path, default=Path("performance.svg"), help=".svg or .png")
    options = parser.parse_args()
    results = json.loads(options.results.read_text())
    print(table(results))
    if options.sweep:
        sweep = [json.loads(line) for line in options.sweep.read_text().splitlines()]
        plot(results, sweep, options.plot)


if __name__ == "__main__":
    main()
