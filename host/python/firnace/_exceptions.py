"""The two exceptions that leave a call unfinished, for its public wrapper to go on another way."""

from contextvars import ContextVar

# Set while firnace stands in for SciPy in a program that asked for neither.
STANDS_IN = ContextVar("firnace stands in", default=False)
TRUNCATES = "SciPy truncates integers and wraps them around"


class NotOffered(NotImplementedError):
    """SciPy or CuPy may compute what firnace does not. The message says what that is."""


class ForeignArray(TypeError):
    """An array that firnace can reach only by DLPack."""


def differs(what: str) -> None:
    """Marks a place where firnace's result is knowingly not SciPy's."""
    if STANDS_IN.get():
        raise NotOffered(what)
