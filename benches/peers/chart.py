"""Draws firnace beside its fastest rival on a GPU, from the tables of docs/performance.md."""

from collections.abc import Iterator
from pathlib import Path

from report import subplots

DOCS = Path(__file__).parents[2] / "docs"
# A label, and the first cell of its row.
JOBS = {
    "FIR, 16 taps": "f32-16",
    "FIR, 1024 taps": "f32-1024",
    "FIR, 16,384 taps": "f32-16384",
    "FIR, 385 channels, 301 taps": "channels-385-301",
    "Decimation by 8": "decimate-8",
    "44.1 to 48 kHz": "resample-160-147",
    "Radio tuner": "tune-cu8-10",
    "Channelizer, 1024 bands": "bands-1024-1024",
    "Separable blur, 17 x 17": "separable-17",
    "Image kernel, 15 x 15": "kernel-15",
    "Image kernel, 101 x 101": "kernel-101",
    "Volume kernel, 31 x 31 x 31": "kernel-volume-31",
    "Sobel": "`sobel`",
    "Median, 3 x 3": "Median, `f32`, 3 x 3",
    "Median, 7 x 7": "7 x 7",
    "Welch, frames of 256": "`welch`, frames of 256",
    "STFT, frames of 1024": "`stft`, 1024, every 256",
    "Hilbert, rows of 4096": "`hilbert`, rows of 4096",
}


def rows(text: str) -> Iterator[dict[str, str]]:
    """Those of all tables, with each cell under its heading."""
    for paragraph in text.split("\n\n"):
        if paragraph.startswith("|"):
            lines = (line.strip("|").split("|") for line in paragraph.splitlines())
            headings, _, *body = ([cell.strip() for cell in line] for line in lines)
            yield from (dict(zip(headings, cells, strict=True)) for cells in body)


def compared(row: dict[str, str]) -> tuple[float, float, str]:
    """The copies of firnace and of its fastest rival, and that rival's name."""
    if "Fastest rival" in row:
        return float(row["Copies"]), float(row["Its copies"]), row["Fastest rival"]
    _, (_, ours), *others = row.items()
    copies, name = min((float(cell), name.strip("`")) for name, cell in others if cell)
    return float(ours), copies, name


def main() -> None:
    on_gpu = (DOCS / "performance.md").read_text().partition("### Other costs")[0]
    by_name = {next(iter(row.values())): row for row in rows(on_gpu)}
    ours, theirs, names = zip(*(compared(by_name[name]) for name in JOBS.values()), strict=True)
    canvas, axes = subplots(5.5)
    axes.hlines(list(JOBS), ours, theirs, color="lightgrey", zorder=1)
    axes.scatter(theirs, list(JOBS), color="tab:orange", marker="s", label="fastest rival")
    axes.scatter(ours, list(JOBS), color="black", label="firnace")
    for place, name in enumerate(names):
        at = (max(ours[place], theirs[place]), place)
        axes.annotate(name, at, (7, -3), textcoords="offset points", color="dimgrey", size=8)
    axes.set(xscale="log", xlim=(0.9, 200), xlabel="time on an H100, in copies of the data")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()
    axes.legend(frameon=False, loc="upper right")
    canvas.savefig(DOCS / "rivals.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
