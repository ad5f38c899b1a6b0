"""Takes the slow potentials out of a neural recording that is larger than memory, on Dask.

The input is raw int16, frame after frame. The output is the same, band-passed with zero phase and
at half the rate:

    python examples/recording.py in.i16 out.i16 --channels 32 --rate 30000 --cards 0 1

Each worker is a process, with one of the GPUs. Without --cards there are two, on the CPU.
"""

import argparse
import os
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from numpy.typing import NDArray

from firnace import signal

CHUNK_BYTES = 4 << 20
Frames = NDArray[np.int16]


def read(path: Path, block_info: Any) -> Frames:
    (first, end), (_, channels) = block_info[None]["array-location"]
    count, offset = (end - first) * channels, 2 * first * channels
    return np.fromfile(path, np.int16, count, offset=offset).reshape(-1, channels)


def write(frames: Frames, path: Path, block_info: Any) -> Frames:
    (first, _), (_, channels) = block_info[0]["array-location"]
    with path.open("r+b") as file:
        file.seek(2 * first * channels)
        file.write(frames.tobytes())
    return frames[:0].copy()


def use_card(card: str) -> None:
    # In time, since importing firnace does not start CUDA.
    os.environ["CUDA_VISIBLE_DEVICES"] = card


def main() -> None:
    # The workers import this file too, and need no SciPy.
    from scipy.signal import butter

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("input", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--channels", type=int, required=True)
    parser.add_argument("--rate", type=float, required=True, help="in Hz")
    parser.add_argument("--cards", nargs="+", default=[], help="their numbers, one for each worker")
    parser.add_argument("--memory-limit", default="auto", help="of each worker, such as 400MiB")
    options = parser.parse_args()

    frame_bytes, empty = 2 * options.channels, np.empty((0, 0), np.int16)
    shape = (options.input.stat().st_size // frame_bytes, options.channels)
    chunks = da.empty(shape, chunks=(max(CHUNK_BYTES // frame_bytes, 1), -1)).chunks
    recording = da.map_blocks(read, options.input, chunks=chunks, meta=empty)

    sos = butter(5, [300, 6000], "bandpass", fs=options.rate, output="sos")
    device = "cuda" if options.cards else None
    spikes = signal.sosfiltfilt(sos, recording, axis=0, dtype="float32", device=device)
    halved = signal.resample_poly(spikes, 1, 2, axis=0, dtype="int16", device=device)

    with (
        options.output.open("xb"),
        LocalCluster(
            n_workers=len(options.cards) or 2,
            threads_per_worker=1,
            memory_limit=options.memory_limit,
            host="127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        Client(cluster) as client,
    ):
        for worker, card in zip(client.nthreads(), options.cards, strict=False):
            client.run(use_card, card, workers=[worker])
        halved.map_blocks(write, options.output, chunks=(0, shape[1]), meta=empty).compute()
    print(f"{options.output}: {halved.shape[0]} frames at {options.rate / 2:g} Hz")


if __name__ == "__main__":
    main()
