"""The inner functions of `signal` and `ndimage`, for `_compile` to find without importing those."""

from collections.abc import Callable
from typing import Any

FUNCTIONS: list[Callable[..., Any]] = []
