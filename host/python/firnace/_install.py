"""Puts firnace's functions in SciPy's modules, for programs and libraries that import those."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import wraps
from importlib import import_module
from inspect import isclass
from operator import attrgetter
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from ._exceptions import STANDS_IN
from ._handover import ORIGINALS, OWN
from ._step import running
from ._usual import check_forms
from .signal import convolve

# Up to so many samples, SciPy is done before firnace has read its arguments.
FEW_SAMPLES = 8192
# A second operand of this size takes about as long as reading the first.
FEW_TAPS = 32
# It takes about this many times as long for each sample in these.
COSTLY_RATIO = 16
COSTLY = re.compile("med|rank|order|percentile|gram|stft|welch|csd|coher|savgol|decimate|resample")
SETTINGS = {bool, int, float, str, tuple, type, type(None)}


class Installation(NamedTuple):
    keywords: dict[str, str]
    # For each function and each reason to go to SciPy, where "" is none, if there is a report.
    calls: defaultdict[str, Counter[str]] | None
    seconds: defaultdict[str, float]
    # Each stand-in, by its whole name.
    functions: dict[str, Callable[..., Any]]


_latest = Installation({}, None, defaultdict(float), {})


def install(device: str | None = None, *, report: bool = False) -> None:
    """Makes `scipy.signal` and `scipy.ndimage` compute with firnace, where the result is the same.

    device  "cuda" or such as "cuda:1" lets large calls take that GPU, and "cpu" keeps them off any
    report  Whether to note each call, for `firnace.report()`
    """
    global _latest
    place = running("auto", device)["place"]
    if place not in ("auto", "cpu"):
        # Calls on host arrays take a GPU once the process uses one.
        convolve([1.0], [1.0], device=device)
    uninstall()
    calls: defaultdict[str, Counter[str]] | None = defaultdict(Counter) if report else None
    _latest = Installation(
        {"device": "cpu"} if place == "cpu" else {}, calls, defaultdict(float), {}
    )
    for module, name, ours in functions(with_others=report):
        theirs = ORIGINALS[f"{module}.{name}"] = attrgetter(name)(import_module(f"scipy.{module}"))
        _latest.functions[f"{module}.{name}"] = _stand_in(module, name, ours, theirs)
    _rebind(ORIGINALS, _latest.functions)
    # SciPy's own tests look its functions up in this table.
    table = getattr(sys.modules.get("scipy._lib._array_api"), "xp_capabilities_table", {})
    table |= {
        _latest.functions[name]: table[old] for name, old in ORIGINALS.items() if old in table
    }


def uninstall() -> None:
    """Gives SciPy its own functions back."""
    _rebind(_latest.functions, ORIGINALS)
    ORIGINALS.clear()


def report() -> str:
    """A table of the calls since `install(report=True)`: their time, and why any went to SciPy."""
    if _latest.calls is None:
        raise RuntimeError("there is no report without install(report=True)")
    lines = [f"{'Function':36} {'Calls':>7} {'Seconds':>9} {'firnace':>8}  Left to SciPy"]
    for name in sorted(_latest.calls, key=_latest.seconds.__getitem__, reverse=True):
        calls, seconds = _latest.calls[name], _latest.seconds[name]
        reasons = [f"{count}: {reason}" for reason, count in calls.most_common() if reason]
        row = f"{name:36} {calls.total():7} {seconds:9.3f} {calls['']:8}  "
        lines.append((row + f"\n{'':{len(row)}}".join(reasons)).rstrip())
    return "\n".join(lines)


def functions(*, with_others: bool = False) -> Iterator[tuple[str, str, Callable[..., Any] | None]]:
    """Of a class, the methods are replaced, so its objects and subclasses stay as they are."""
    for module in ("signal", "ndimage"):
        ours, theirs = import_module(f"firnace.{module}"), import_module(f"scipy.{module}")
        for name in theirs.__all__:
            found = getattr(ours if name in OWN[module] else theirs, name)
            if name not in OWN[module] or not callable(found):
                if with_others and callable(found) and not isclass(found):
                    yield module, name, None
            elif isclass(found):
                methods = (method for method in vars(found) if not method.startswith("_"))
                yield from ((module, f"{name}.{one}", getattr(found, one)) for one in methods)
            else:
                yield module, name, found


def _rebind(old: dict[str, Any], new: dict[str, Any]) -> None:
    """In SciPy's two modules, and in those outside it that have imported a function by its name."""
    if not ORIGINALS:
        return
    namespaces = [
        getattr(module, "__dict__", {})
        for name, module in list(sys.modules.items())
        if name in ("scipy.signal", "scipy.ndimage") or not name.startswith(("scipy.", "firnace"))
    ]
    pairs = {id(old[whole]): (whole.rpartition(".")[2], new[whole]) for whole in old}
    names = {name for name, _ in pairs.values()}
    for namespace in namespaces:
        for name in names & namespace.keys():
            namespace[name] = pairs.get(id(namespace[name]), (name, namespace[name]))[1]
    for whole, function in new.items():
        module, *owner, name = whole.split(".")
        if owner:
            setattr(getattr(sys.modules[f"scipy.{module}"], owner[0]), name, function)


def _stand_in(
    module: str, name: str, ours: Callable[..., Any] | None, theirs: Callable[..., Any]
) -> Callable[..., Any]:
    whole, installation = f"{module}.{name}", _latest
    calls, first = installation.calls, int("." in name)
    fewest = FEW_SAMPLES // COSTLY_RATIO if COSTLY.search(name) else FEW_SAMPLES

    def compute(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, str]:
        values = (*arguments[first:], *keywords.values()) if keywords or first else arguments
        reason = _obstacle(values, fewest) if ours else "firnace has no such function"
        if ours and not reason:
            token = STANDS_IN.set(True)
            try:
                check_forms(whole, theirs, arguments, keywords)
                return _laid_out(ours(*arguments, **keywords, **installation.keywords), values), ""
            except Exception as error:  # noqa: BLE001
                # SciPy then gives its own result or its own error.
                reason = str(error) or type(error).__name__
            finally:
                STANDS_IN.reset(token)
        if calls is not None:
            calls[whole][reason] += 1
        return theirs(*arguments, **keywords), reason

    @wraps(theirs)
    def call(*arguments: Any, **keywords: Any) -> Any:
        # firnace designs filters with SciPy, and a program may hold this after `uninstall`.
        if STANDS_IN.get() or installation is not _latest or not ORIGINALS:
            return theirs(*arguments, **keywords)
        if calls is None:
            return compute(arguments, keywords)[0]
        start = perf_counter()
        result, reason = compute(arguments, keywords)
        installation.seconds[whole] += perf_counter() - start
        calls[whole][""] += not reason
        return result

    # A pickle names it by these, and then loads in any process.
    call.__module__, call.__qualname__ = f"scipy.{module}", name
    return call


def _obstacle(values: tuple[Any, ...], fewest: int) -> str:
    largest = second = 0
    for value in values:
        kind = type(value)
        if kind in SETTINGS:
            continue
        if kind is np.ndarray or isinstance(value, np.ndarray):
            if not value.dtype.isnative:
                return "SciPy keeps a foreign byte order"
        elif hasattr(kind, "__dlpack__") or hasattr(kind, "__dask_graph__"):
            return "SciPy gives NumPy's arrays for those of other libraries"
        size = len(value) if kind is list else getattr(value, "size", 0)
        if type(size) is int and size > second:
            largest, second = (size, largest) if size > largest else (largest, size)
    if largest < fewest and largest * second < fewest * FEW_TAPS:
        return "SciPy is faster on so few samples"
    return ""


def _laid_out(result: Any, given: tuple[Any, ...]) -> Any:
    """Compiled code may count on SciPy's row-major results. Only its spectra are not."""
    if type(result) is tuple:
        return result if len(result) > 2 else tuple(_laid_out(part, given) for part in result)
    if type(result) is not np.ndarray or result.flags.c_contiguous:
        return result
    return result if any(result is value for value in given) else np.ascontiguousarray(result)
