"""Arrays in each library, and comparisons."""

import numpy as np
import pytest

ON_CARD = [pytest.param(name, marks=pytest.mark.card) for name in ("cupy", "torch-cuda")]
PLACES = ["numpy", "torch-cpu", *ON_CARD]
TOLERANCES = {"float16": 2e-3, "float32": 2e-5, "float64": 1e-11}


def put(place, x):
    x = np.asarray(x)
    if place == "cupy":
        import cupy

        return cupy.asarray(x)
    if place.startswith("torch"):
        import torch

        return torch.from_numpy(x.copy(order="K")).to(place.removeprefix("torch-"))
    return x


def place_of(x):
    library = type(x).__module__.split(".")[0]
    return f"torch-{x.device.type}" if library == "torch" else library


def fetch(x):
    if place_of(x) == "cupy":
        return x.get()
    return x.numpy(force=True) if place_of(x).startswith("torch") else np.asarray(x)


def noise(shape, dtype="float64", seed=0):
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "iu":
        return random.integers(0 if dtype.kind == "u" else -4, 5, shape).astype(dtype)
    values = random.standard_normal(shape)
    if dtype.kind == "c":
        values = values + 1j * random.standard_normal(shape)
    return np.asarray(values, dtype)


def assert_same(found, expected, place=None, tolerance=None):
    """Equal in shape and type, and in value within the rounding of that type."""
    if place is not None:
        assert place_of(found) == place
    found, expected = fetch(found), np.asarray(expected)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind in "iub":
        np.testing.assert_array_equal(found, expected)
        return
    tolerance = tolerance or TOLERANCES[np.finfo(expected.dtype).dtype.name]
    scale = np.abs(np.nan_to_num(expected)).max(initial=1)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * scale)
