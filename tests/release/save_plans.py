"""Writes plans.pickle: plans as the installed firnace pickles them, with a call and its result.

The file holds format 1. Keep it as it is, and give a new format a file of its own.
"""

import pickle
from pathlib import Path

import numpy as np
import scipy.signal

from firnace import Channelizer, Plan

random = np.random.default_rng(0)
taps, x = random.standard_normal(12), random.standard_normal(60).astype("float32")
sos = scipy.signal.butter(4, 0.2, output="sos")
plans = [
    Plan(taps),
    Plan(taps, mode="centered", origin=2, edge="mirror", correlate=True, method="direct"),
    Plan(taps * 1j, mode="full", cval=1 - 2j, up=3, down=2, method="fft", device="cpu"),
    Plan(taps.astype("float32"), mode="causal", shift=-0.1, down=4, dtype="complex128"),
    Plan([100, 2, -100], mode="valid", dtype="int16"),
    Plan.sections(sos),
    Plan.sections(sos, down=2, shift=0.1, method="direct", device="cpu"),
    Channelizer(taps, 4),
    Channelizer(taps, 3, down=2, mode="full", shift=0.05, dtype="complex128", device="cpu"),
]
saved = [(pickle.dumps(plan, protocol), x, plan(x)) for plan in plans for protocol in (2, 5)]
Path(__file__).with_name("plans.pickle").write_bytes(pickle.dumps(saved, 4))
