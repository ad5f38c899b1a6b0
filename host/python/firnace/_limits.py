"""Limits on sizes, which must hold before a filter is designed or copied."""

# These are the Rust library's.
MOST_TAPS, LARGEST_FACTOR, MOST_SECTIONS, HIGHEST_DERIVATIVE = 1 << 26, 1 << 24, 1024, 64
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
