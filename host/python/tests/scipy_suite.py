"""Runs SciPy's own installed tests with firnace's functions in the place of SciPy's.

Fails unless every case that reaches one of them passes or shows a known difference, at least nine
in ten pass, and docs/scipy.md has the table that this prints. Arguments go to pytest.
"""

import importlib
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import pytest
import scipy
from scipy._lib._array_api import xp_capabilities_table

import firnace

MANUAL = Path(__file__).resolve().parents[3] / "docs/scipy.md"
FILES = [
    "signal/tests/test_signaltools.py",
    "signal/tests/test_upfirdn.py",
    "signal/tests/test_result_type.py",
    "signal/tests/test_spectral.py",
    "signal/tests/test_short_time_fft.py",
    "ndimage/tests/test_filters.py",
    "ndimage/tests/test_morphology.py",
]
PASS, WORDING = "Pass", "Wording"
UNEQUAL = r"^AssertionError: .*Mismatched elements"
TINY = r"^AssertionError: .*Max relative difference among violations: [\d.]+e-(0[6-9]|1\d)"
NEAR_ZERO = r"^AssertionError: .*Max absolute difference among violations: [\d.]+e-1[5-9]"

# Each difference, with patterns for the name of a case and for the error that it ends in.
DIFFERENCES = [
    ("Not offered", "", r"^NotImplementedError: firnace "),
    ("Integers", r"TestCorrelateReal::.*-u?int8\]", UNEQUAL),
    ("Integers", r"::test_(prewitt|sobel)0[123]\[numpy-uint", UNEQUAL),
    ("Integers", r"::test_(gaussian|generic)_(laplace|gradient_magnitude)0.\[numpy-u?int", UNEQUAL),
    ("Integers", r"::test_white_tophat03\[", UNEQUAL),
    ("Integers", r"::test_uniform_filter1d_roundoff_errors", UNEQUAL),
    (
        "Last bits",
        r"::test_(gauss03|gaussian_laplace0.\[numpy-(float32|complex64)|complex_iir_dlti)",
        TINY,
    ),
    ("Last bits", r"TestSTFT::test_roundtrip_float32", TINY),
    ("Last bits", r"TestSTFT::test_roundtrip_scaling", NEAR_ZERO),
    (
        "No complaint",
        r"TestMedFilt::test_invalid_dtypes\[numpy-(bool|float16)",
        r"^Failed: DID NOT",
    ),
    ("No complaint", r"::test_(fft_nan|gaussian_filter_float16)\[", r"^Failed: DID NOT"),
]
COLUMNS = [PASS, *dict.fromkeys(name for name, _, _ in DIFFERENCES), WORDING]


class Substitution:
    """A plugin of pytest. It counts a case under the last of firnace's functions that it called."""

    def __init__(self) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.unexplained: list[str] = []
        self.unused = set(DIFFERENCES)
        self.reached: list[str] = []
        self.passed: set[str] = set()
        self.is_reworded = False
        for package in ("signal", "ndimage"):
            ours, theirs = getattr(firnace, package), importlib.import_module(f"scipy.{package}")
            for name in ours.__all__:
                self.counts[f"{package}.{name}"] = Counter()
                watched = self.watched(f"{package}.{name}", getattr(ours, name))
                if (abilities := xp_capabilities_table.get(getattr(theirs, name))) is not None:
                    xp_capabilities_table[watched] = abilities
                if isinstance(watched, type):
                    # Its tests import it from the module that defines it.
                    setattr(sys.modules[getattr(theirs, name).__module__], name, watched)
                setattr(theirs, name, watched)
        pytest.raises = self.whatever_the_words(pytest.raises)
        pytest.warns = self.whatever_the_words(pytest.warns)

    def watched(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        if isinstance(function, type):
            # Only the methods that are firnace's own count.
            for method in [method for method in vars(function) if not method.startswith("_")]:
                setattr(function, method, self.watched(name, getattr(function, method)))
            return function

        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            self.reached.append(name)
            return function(*arguments, **keywords)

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
        self.reached, self.is_reworded = [], False

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.when == "call" and self.reached and not report.skipped:
            verdict = self.verdict(item.nodeid, call.excinfo)
            # The tests of `stft` and `istft` end by repeating their call with the class.
            functions = [name for name in self.reached if "ShortTimeFFT" not in name]
            self.counts[(functions or self.reached)[-1]][verdict] += 1
            self.passed.update(self.reached if verdict == PASS else ())
        elif report.failed:
            self.unexplained.append(f"{item.nodeid}: failed without reaching firnace")
        report.outcome = "passed" if report.failed else report.outcome
        return report

    def verdict(self, case: str, failure: pytest.ExceptionInfo[BaseException] | None) -> str:
        if failure is None:
            return WORDING if self.is_reworded else PASS
        error = f"{failure.typename}: {' '.join(str(failure.value).split())}"
        for difference in DIFFERENCES:
            name, in_case, in_error = difference
            if re.search(in_case, case) and re.search(in_error, error):
                self.unused.discard(difference)
                return name
        self.unexplained.append(f"{case}: {error[:400]}")
        return "Unexplained"

    def table(self) -> str:
        rows = {f"`{name}`": counts for name, counts in self.counts.items() if counts}
        rows["All"] = sum(self.counts.values(), Counter())
        lines = [["Function", "Cases", *COLUMNS]] + [
            [name, str(counts.total()), *(str(counts[column] or "") for column in COLUMNS)]
            for name, counts in rows.items()
        ]
        text = [f"| {' | '.join(line)} |" for line in lines]
        return "\n".join([text[0], "|---|" + "--:|" * (len(COLUMNS) + 1), *text[1:]])


def main() -> None:
    plugin, folder = Substitution(), Path(scipy.__file__).parent
    options = ["-qq", "--tb=no", "--disable-warnings", "-pno:cacheprovider", "--hypothesis-seed=0"]
    # As `scipy.test()` does. The slow ones are 10,000 more lengths for oaconvolve.
    options += ["-m", "not slow"]
    places = [f"--rootdir={folder}", *(str(folder / file) for file in FILES)]
    status = pytest.main([*options, *places, *sys.argv[1:]], [plugin])
    total = sum(plugin.counts.values(), Counter())
    print(f"SciPy {scipy.__version__}", plugin.table(), *plugin.unexplained, sep="\n")
    for is_met, complaint in [
        (status == pytest.ExitCode.OK, f"pytest ended with {status!r}"),
        (not plugin.unexplained, f"{len(plugin.unexplained)} cases show no known difference"),
        (not plugin.unused, f"no case shows these any more: {plugin.unused}"),
        (plugin.passed == plugin.counts.keys(), "a function passed no case"),
        (total[PASS] >= 0.9 * total.total(), "fewer than nine cases in ten pass"),
        (plugin.table() in MANUAL.read_text(), f"{MANUAL.name} does not have this table"),
    ]:
        if not is_met:
            sys.exit(complaint)


if __name__ == "__main__":
    main()
