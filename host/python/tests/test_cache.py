"""What is kept between calls: that it is never stale, and that it stays within its limit."""

import os
import pickle
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from common import assert_same, noise, put

import firnace
from firnace import _cache, ndimage, signal

LIMIT_MIB = 512
# What the allocator keeps for itself.
SLACK_MIB = 48
KEPT = """
import numpy as np, scipy.signal
import firnace
from firnace import ndimage, signal

def resident():
    return int(open("/proc/self/statm").read().split()[1]) >> 8

random, before = np.random.default_rng(0), resident()
{}
kept = resident() - before
firnace.clear_cache()
print(kept, resident() - before)
"""


def resident_mib(program):
    """The memory that a new process gains by it, before and after `clear_cache`."""
    command = [sys.executable, "-c", KEPT.format(textwrap.dedent(program))]
    # Otherwise glibc keeps some for each thread, and the figures would depend on the cores.
    printed = subprocess.check_output(command, env=os.environ | {"MALLOC_ARENA_MAX": "1"})
    return [int(word) for word in printed.split()]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(
    ("program", "most"),
    [
        ("for _ in range(3): signal.correlate(*random.random((2, 1024, 1024)))", 2 * SLACK_MIB),
        (
            """
            for cutoff in np.linspace(0.1, 0.11, 12):
                sos = scipy.signal.butter(4, cutoff, "high", fs=30_000, output="sos")
                signal.sosfiltfilt(sos, random.random(300_000))
            """,
            LIMIT_MIB + SLACK_MIB,
        ),
        (
            "for _ in range(16): signal.convolve(np.ones(1 << 21), random.random(1 << 18))",
            LIMIT_MIB + SLACK_MIB,
        ),
        (
            "for size in range(40): ndimage.uniform_filter(np.ones(2), 4_000_000 + size)",
            2 * SLACK_MIB,
        ),
        (
            "for up in range(32): signal.resample_poly(np.ones(2), 100_001 + up, 1)",
            LIMIT_MIB + SLACK_MIB,
        ),
    ],
    ids=["two images", "slow poles", "long taps", "wide boxes", "designs"],
)
def test_memory_stays_within_the_limit_and_comes_back(program, most):
    kept, left = resident_mib(program)
    assert kept <= most
    assert left <= SLACK_MIB


def test_plans_are_reused_and_counted():
    firnace.clear_cache()
    for length in (10, 20, 30):
        signal.convolve(np.ones(length), [1.0, 2.0])
    assert len(_cache.PLANS.entries) == 1
    for tap in range(256):
        signal.convolve(np.ones(9), [1.0, tap])
    assert len(_cache.PLANS.entries) == 128


def test_an_operand_as_large_as_the_other_is_not_kept(place):
    firnace.clear_cache()
    signal.correlate(put(place, noise(30_000)), noise(20_000))
    assert not _cache.PLANS.entries
    signal.correlate(put(place, noise(300_000)), noise(20_000))
    assert len(_cache.PLANS.entries) == 1


def test_changed_taps_are_never_taken_for_cached_ones(place):
    x, h = put(place, [1.0, 2.0]), put(place, [1.0, 10.0])
    assert_same(signal.convolve(x, h), [1.0, 12, 20])
    h[1] = 100
    assert_same(signal.convolve(x, h), [1.0, 102, 200])
    same_bytes = np.array([1, 1], "int64")
    assert_same(signal.convolve(x, same_bytes), [1.0, 3, 2])
    assert_same(signal.convolve(x, same_bytes.view("float64")), [0.0, 0, 0])


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("is_locked", [False, True])
def test_nor_are_unpickled_ones(place, protocol, is_locked):
    # NumPy copies small arrays out of a pickle, and leaves larger ones in its bytes.
    x, h = np.ones(2000), pickle.loads(pickle.dumps(np.ones(500), protocol))
    writable = h[:]
    if is_locked:
        h.flags.writeable = False
    for value in (1.0, 2.0):
        writable[:] = value
        assert_same(ndimage.convolve1d(put(place, x), h), 500 * value * x)


def test_threads_share_the_cache(place):
    def check(tap):
        x = noise(5000, seed=tap)
        found = signal.convolve(put(place, x), put(place, [1.0, tap]))
        assert_same(found, np.convolve(x, [1, tap]))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(300)))
