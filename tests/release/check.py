"""Runs a release's Python programs, from the folder given, and loads the plans that it pickled."""

import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import scipy.signal

release = Path(sys.argv[1])

pages = [release / "README.md", *release.glob("docs/*.md")]
programs = [
    program
    for page in pages
    for program in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    # CI has no card.
    if "import cupy" not in program
]
assert len(programs) == 2, programs
for program in programs:
    subprocess.run([sys.executable, "-c", program], check=True)

frames = np.random.default_rng(0).integers(-2000, 2000, (20_000, 2), "int16")
given, written = release / "in.i16", release / "out.i16"
frames.tofile(given)
command = [release / "examples/recording.py", given, written, "--channels=2", "--rate=30000"]
subprocess.run([sys.executable, *command], check=True)
sos = scipy.signal.butter(5, [300, 6000], "bandpass", fs=30_000, output="sos")
expected = scipy.signal.resample_poly(scipy.signal.sosfiltfilt(sos, frames, 0), 1, 2)
np.testing.assert_allclose(np.fromfile(written, "int16").reshape(-1, 2), expected, 0, 0.51)

saved = pickle.loads(Path(__file__).with_name("plans.pickle").read_bytes())
for plan, x, result in saved:
    np.testing.assert_allclose(pickle.loads(plan)(x), result, 0, 1e-5, strict=True)
print(f"{len(programs)} programs, an example and {len(saved)} pickles of the release work")
