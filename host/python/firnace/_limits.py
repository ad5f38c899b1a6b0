"""Limits on sizes, which must hold before a filter is designed or copied."""

from ._native import LARGEST_FACTOR, MOST_TAPS

# A smoothing filter has more taps than this only if it is at most twice as long as its axis.
MOST_SMOOTHING_TAPS = 1 << 22


def at_most(what: str, size: float, limit: int) -> None:
    if size > limit:
        raise ValueError(f"{what} is {size}, past the limit of {limit}")


def check_taps(count: int) -> int:
    at_most("the number of taps", count, MOST_TAPS)
    return count


def check_factors(**factors: int) -> None:
    for name, factor in factors.items():
        if not 1 <= factor <= LARGEST_FACTOR:
            raise ValueError(f"{name} is {factor}, outside the limits of 1 and {LARGEST_FACTOR}")
