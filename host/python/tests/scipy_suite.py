"""Runs SciPy's own installed tests with firnace's functions in the place of SciPy's.

    python scipy_suite.py install|import [ARGUMENTS FOR PYTEST]

"install" runs all of them under `firnace.install()`, and "import" those of firnace's own functions
as `firnace.signal` and `firnace.ndimage` have them. It fails unless every case passes or shows a
known difference, firnace computed each function in a case that passes, and docs/scipy.md has the
rows that it prints.
"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import wraps
from operator import attrgetter
from pathlib import Path
from typing import Any

import pytest
import scipy
from scipy._lib._array_api import xp_capabilities_table

import firnace
from firnace import _handover, _install

MANUAL = Path(__file__).resolve().parents[3] / "docs/scipy.md"
MODULES = ("signal", "ndimage")
FILES = {
    "install": [f"{module}/tests" for module in MODULES],
    "import": [
        *(f"signal/tests/test_{name}.py" for name in ("signaltools", "upfirdn", "result_type")),
        *(f"signal/tests/test_{name}.py" for name in ("spectral", "short_time_fft")),
        "signal/tests/test_savitzky_golay.py",
        *(f"ndimage/tests/test_{name}.py" for name in ("filters", "morphology")),
    ],
}
PASS, WORDING = "Pass", "Wording"
UNEQUAL = r"^AssertionError: .*Mismatched elements"
TINY = r"^AssertionError: .*Max relative difference among violations: [\d.]+e-(0[6-9]|1\d)"
NEAR_ZERO = r"^AssertionError: .*Max absolute difference among violations: [\d.]+e-1[5-9]"

# Each difference, with patterns for the name of a case and for the error that it ends in.
LAST_BITS = [
    ("Last bits", r"TestSTFT::test_roundtrip_float32", TINY),
    ("Last bits", r"TestSTFT::test_roundtrip_scaling", NEAR_ZERO),
]
DIFFERENCES = {
    "install": [*LAST_BITS, ("Last bits", r"firwin_2d::test_impulse_response", NEAR_ZERO)],
    "import": [
        *LAST_BITS,
        ("Integers", r"TestCorrelateReal::.*-u?int8\]", UNEQUAL),
        ("Integers", r"::test_(prewitt|sobel)0[123]\[numpy-uint", UNEQUAL),
        (
            "Integers",
            r"::test_(gaussian|generic)_(laplace|gradient_magnitude)0.\[numpy-u?int",
            UNEQUAL,
        ),
        ("Integers", r"::test_white_tophat03\[", UNEQUAL),
        ("Integers", r"::test_uniform_filter1d_roundoff_errors", UNEQUAL),
        (
            "No complaint",
            r"TestMedFilt::test_invalid_dtypes\[numpy-(bool|float16)",
            r"^Failed: DID NOT",
        ),
        ("No complaint", r"::test_(fft_nan|gaussian_filter_float16)\[", r"^Failed: DID NOT"),
    ],
}
COLUMNS = [PASS, "Last bits", WORDING, "Integers", "No complaint"]


def of_scipy(name: str) -> Any:
    return attrgetter(name)(scipy)


def replace(name: str, function: Any) -> Any:
    owner, _, attribute = name.rpartition(".")
    if of_scipy(name) in xp_capabilities_table:
        xp_capabilities_table[function] = xp_capabilities_table[of_scipy(name)]
    setattr(of_scipy(owner), attribute, function)
    return function


class Substitution:
    """A plugin of pytest. It counts the cases that call one of firnace's own functions."""

    def __init__(self, way: str) -> None:
        self.differences = DIFFERENCES[way]
        self.cases: dict[str, Counter[str]] = defaultdict(Counter)
        self.calls: dict[str, Counter[bool]] = defaultdict(Counter)
        self.unexplained: list[str] = []
        self.unused = set(self.differences)
        self.reached: dict[str, bool] = {}
        self.is_reworded, self.handed_over = False, 0
        own = {f"{module}.{name}": ours for module, name, ours in _install.functions()}
        self.untried = set(own)
        originals = {name: replace(name, self.counted(of_scipy(name))) for name in own}
        if way == "install":
            # The tests' arrays are so small that most would go to SciPy.
            _install.FEW_SAMPLES = 0
            firnace.install()
        else:
            _handover.ORIGINALS.update(originals)
        for name, ours in own.items():
            replace(name, self.watched(name, of_scipy(name) if way == "install" else ours))
        pytest.raises = self.whatever_the_words(pytest.raises)
        pytest.warns = self.whatever_the_words(pytest.warns)

    def counted(self, original: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(original)
        def call(*arguments: Any, **keywords: Any) -> Any:
            self.handed_over += 1
            return original(*arguments, **keywords)

        return call

    def watched(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            before = self.handed_over
            self.reached.setdefault(name, False)
            result = function(*arguments, **keywords)
            self.calls[name.partition(".")[0]][self.handed_over == before] += 1
            self.reached[name] |= self.handed_over == before
            return result

        return call

    def whatever_the_words(self, expect: Any) -> Any:
        """Lets a case go on past a message in other words, so that the rest of it is checked."""

        @contextmanager
        def noting(kind: Any, pattern: str) -> Iterator[Any]:
            with expect(kind) as caught:
                yield caught
            found = [caught.value] if hasattr(caught, "value") else [w.message for w in caught]
            self.is_reworded |= not any(re.search(pattern, str(one)) for one in found)

        def lenient(kind: Any, *arguments: Any, **keywords: Any) -> Any:
            if arguments or not keywords.get("match"):
                return expect(kind, *arguments, **keywords)
            return noting(kind, keywords["match"])

        return lenient

    def pytest_runtest_setup(self) -> None:
        self.reached, self.is_reworded = {}, False

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.when == "call" and self.reached and not report.skipped:
            verdict = self.verdict(item.nodeid, call.excinfo)
            self.cases[item.nodeid.partition("/")[0]][verdict] += 1
            if verdict == PASS:
                self.untried -= {name for name, is_own in self.reached.items() if is_own}
        elif report.failed:
            self.unexplained.append(f"{item.nodeid}: failed without reaching firnace")
        report.outcome = "passed" if report.failed else report.outcome
        return report

    def verdict(self, case: str, failure: pytest.ExceptionInfo[BaseException] | None) -> str:
        if failure is None:
            return WORDING if self.is_reworded else PASS
        error = f"{failure.typename}: {' '.join(str(failure.value).split())}"
        for difference in self.differences:
            name, in_case, in_error = difference
            if re.search(in_case, case) and re.search(in_error, error):
                self.unused.discard(difference)
                return name
        self.unexplained.append(f"{case}: {error[:400]}")
        return "Unexplained"

    def rows(self, way: str) -> str:
        lines = []
        for module in MODULES:
            cases, calls = self.cases[module], self.calls[module]
            counts = [cases.total(), *(cases[column] or "" for column in COLUMNS)]
            share = f"{calls[True] / max(calls.total(), 1):.0%}"
            lines.append(f"| {' | '.join(map(str, [f'`{module}`, by {way}', *counts, share]))} |")
        return "\n".join(lines)


def main() -> None:
    way, *arguments = sys.argv[1:]
    plugin, folder = Substitution(way), Path(scipy.__file__).parent
    options = ["-qq", "--tb=no", "--disable-warnings", "-pno:cacheprovider", "--hypothesis-seed=0"]
    # As `scipy.test()` does. The slow ones are mostly 10,000 more lengths for oaconvolve.
    options += ["-m", "not slow"]
    places = [f"--rootdir={folder}", *(str(folder / file) for file in FILES[way])]
    status = pytest.main([*options, *places, *arguments], [plugin])
    print(f"SciPy {scipy.__version__}", plugin.rows(way), *plugin.unexplained, sep="\n")
    for is_met, complaint in [
        (status == pytest.ExitCode.OK, f"pytest ended with {status!r}"),
        (not plugin.unexplained, f"{len(plugin.unexplained)} cases show no known difference"),
        (not plugin.unused, f"no case shows these any more: {plugin.unused}"),
        (not plugin.untried, f"firnace computed these in no case that passes: {plugin.untried}"),
        (plugin.rows(way) in MANUAL.read_text(), f"{MANUAL.name} does not have these rows"),
    ]:
        if not is_met:
            sys.exit(complaint)


if __name__ == "__main__":
    main()
