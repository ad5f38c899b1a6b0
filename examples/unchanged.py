"""Cleans ten minutes of EEG and finds its alpha rhythm. It knows nothing of firnace:

python examples/unchanged.py
python -m firnace --report examples/unchanged.py
"""

import time

import numpy as np
from scipy import ndimage, signal

RATE = 1000
seconds = np.arange(600 * RATE) / RATE
eeg = np.random.default_rng(1).standard_normal((64, seconds.size)) + np.sin(20 * np.pi * seconds)

start = time.perf_counter()
clean = signal.detrend(ndimage.median_filter(eeg, 5, axes=1))
clean = signal.sosfiltfilt(signal.butter(4, [1, 40], "bandpass", fs=RATE, output="sos"), clean)
hertz, power = signal.welch(signal.resample_poly(clean, 1, 4, axis=1), RATE / 4, nperseg=1000)
print(f"The peak is at {hertz[power.mean(0).argmax()]} Hz")
print(f"That took {time.perf_counter() - start:.2f} s")
