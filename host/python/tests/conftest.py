"""Tests that need a GPU are skipped without one, and fail then under FIRNACE_REQUIRE_GPU=1."""

import os
from functools import cache

import pytest
from common import ON_CARD, PLACES
from hypothesis import HealthCheck, settings

import firnace

settings.register_profile(
    "firnace",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("FIRNACE_EXAMPLES", "100")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("firnace")


@cache
def why_no_card() -> str | None:
    try:
        firnace.signal.convolve([1.0], [1.0], device="cuda")
    except RuntimeError as error:
        return str(error)
    return None


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "card: needs a CUDA GPU, CuPy, and PyTorch for CUDA")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("card") and (reason := why_no_card()):
        (pytest.fail if os.environ.get("FIRNACE_REQUIRE_GPU") == "1" else pytest.skip)(reason)


@pytest.fixture(scope="session", params=PLACES)
def place(request: pytest.FixtureRequest) -> str:
    """Each library and device that arrays can be in."""
    return str(request.param)


@pytest.fixture(scope="session", params=ON_CARD)
def card_place(request: pytest.FixtureRequest) -> str:
    return str(request.param)
