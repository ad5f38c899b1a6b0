"""Every name of SciPy's, and programs that import SciPy itself."""

import doctest
import pickle
import re
import subprocess
import sys
import types
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import scipy.datasets
import scipy.ndimage
import scipy.signal
import torch
from calls import FAMILIES
from common import assert_same, fetch, noise, put
from hypothesis import given
from hypothesis import strategies as st

import firnace
from firnace import _install, ndimage, signal
from firnace._handover import OWN


@pytest.mark.parametrize("module", ["signal", "signal.windows", "ndimage"])
def test_every_public_name_is_there(module):
    ours, theirs = {}, {}
    exec(f"from firnace.{module} import *", ours)  # noqa: S102
    exec(f"from scipy.{module} import *", theirs)  # noqa: S102
    assert ours.keys() == theirs.keys()
    assert set(dir(sys.modules[f"firnace.{module}"])) >= theirs.keys() - {"__builtins__"}
    assert not hasattr(sys.modules[f"firnace.{module}"], "missing")


def test_a_forwarded_function_keeps_its_manual_and_pickles():
    assert signal.butter.__doc__ == scipy.signal.butter.__doc__
    assert pickle.loads(pickle.dumps(signal.windows.hann)) is signal.windows.hann
    assert signal.dlti is scipy.signal.dlti


HANDED_OVER = [
    lambda root, x: root.signal.resample(x, 9),
    lambda root, x: root.signal.find_peaks(x, height=0)[1]["peak_heights"],
    lambda root, x: root.signal.wiener(x),
    lambda root, x: root.ndimage.label(x > 0, np.ones(3))[0],
    lambda root, x: root.ndimage.grey_erosion(x, None, np.ones(3, bool), np.array([0.0, 1, 0])),
]


@pytest.mark.parametrize("call", HANDED_OVER)
def test_what_firnace_lacks_is_computed_where_the_arrays_are(place, call):
    x = noise(40)
    assert_same(call(firnace, put(place, x)), call(scipy, x), place)


@pytest.mark.parametrize(("name", "settings"), [("CZT", (40, 9)), ("ZoomFFT", (40, 0.5))])
def test_a_transform_object_guards_its_arrays_and_keeps_its_family(name, settings):
    ours, theirs = (getattr(root.signal, name)(*settings) for root in (firnace, scipy))
    x = noise(40)
    assert_same(pickle.loads(pickle.dumps(ours))(x), theirs(x))
    assert_same(ours(torch.from_numpy(x), axis=0), theirs(x), "torch-cpu")

    class Derived(type(ours)):
        pass

    for transform in (ours, Derived(*settings)):
        with pytest.raises(NotImplementedError, match="lazy array whole"):
            transform(da.from_array(x))
    for transform in (ours, theirs, Derived(*settings)):
        assert isinstance(transform, type(ours))
        assert isinstance(transform, type(theirs))
        assert isinstance(transform, signal.CZT)
    assert not isinstance(ours, Derived)
    assert not isinstance(signal.CZT(40), signal.ZoomFFT)


def test_an_option_or_a_type_goes_to_scipy_with_the_added_keywords():
    x, out = noise(40), np.zeros(40, "float32")
    assert signal.filtfilt([1], [1, 0.5], x, method="gust", device="cpu", out=out) is out
    assert_same(out, np.float32(scipy.signal.filtfilt([1], [1, 0.5], x, method="gust")))
    assert signal.convolve(np.array([1 << 70], object), [2]).tolist() == [1 << 71]
    with pytest.raises(NotImplementedError, match="flat structure.*no nan_policy"):
        ndimage.grey_erosion(x, structure=[0, 1, 0], nan_policy="omit")


def test_data_never_leaves_the_card(card_place):
    with pytest.raises(NotImplementedError, match="CuPy has no watershed_ift"):
        ndimage.watershed_ift(put(card_place, np.ones(3, "uint8")), np.ones(3, "int8"))
    with pytest.raises(NotImplementedError, match="copy the arrays to the host"):
        signal.CZT(3)(put(card_place, np.ones(3)))
    output = put(card_place, np.zeros(3))
    ndimage.shift(put(card_place, [1.0, 2, 3]), 1, output, order=0)
    assert fetch(output).tolist() == [0, 1, 2]


def examples():
    """The docstrings of the functions that firnace computes."""
    for module in ("signal", "ndimage"):
        for name in sorted({*OWN[module]} - {"windows"}):
            text = getattr(getattr(scipy, module), name).__doc__
            if sources := [one.source for one in doctest.DocTestParser().get_examples(text)]:
                yield pytest.param("".join(sources), id=f"{module}.{name}")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("source", list(examples()))
def test_scipys_examples_run_by_the_changed_import(source, monkeypatch):
    import matplotlib.pyplot as plt

    # SciPy would download these.
    picture = (40 * abs(noise((768, 1024, 3)))).astype("uint8")
    monkeypatch.setattr(scipy.datasets, "ascent", lambda: picture[:512, :512, 0])
    monkeypatch.setattr(
        scipy.datasets, "face", lambda gray=False: picture[..., 0] if gray else picture
    )
    monkeypatch.setattr(scipy.datasets, "electrocardiogram", lambda: noise(108_000))
    # Nothing is drawn, which saves most of the time.
    for name in ("show", "tight_layout"):
        monkeypatch.setattr(plt, name, lambda *_, **__: None)
    plt.switch_backend("agg")

    def changed(line):
        ours = [name for name in ("signal", "ndimage") if re.search(rf"\b{name}\b", line[0])]
        return line[0] + "".join(f"; from firnace import {name}" for name in ours)

    source = re.sub(r"from scipy import [\w, ]*", changed, source)
    source = re.sub(r"scipy\.(signal|ndimage)", r"firnace.\1", source)
    assert "firnace" in source
    exec(source, {})  # noqa: S102
    plt.close("all")


@pytest.fixture
def installed(monkeypatch):
    monkeypatch.setattr(_install, "FEW_SAMPLES", 0)
    firnace.install(report=True)
    yield
    firnace.uninstall()


def line_of(name):
    return next(line for line in firnace.report().splitlines() if line.startswith(f"{name} "))


def test_install_reaches_modules_that_came_before_and_can_be_undone(monkeypatch):
    library, original = types.ModuleType("library"), scipy.signal.lfilter
    method = scipy.signal.ShortTimeFFT.stft
    library.lfilter = library.reference = original
    monkeypatch.setitem(sys.modules, "library", library)
    for _ in range(2):
        firnace.install()
    try:
        held = scipy.signal.lfilter
        assert library.lfilter is held is not original is library.reference
        saved = pickle.dumps(held)
        # A recursion of firnace's recovers from a NaN.
        x = np.r_[np.nan, np.zeros(9999)]
        assert held([1], [1, 0.5], x)[-1] == 0
    finally:
        firnace.uninstall()
    assert library.lfilter is scipy.signal.lfilter is original is pickle.loads(saved)
    assert scipy.signal.ShortTimeFFT.stft is method
    assert np.isnan(held([1], [1, 0.5], x)[-1])


X = noise((30, 40))
SPOILED = np.where(X > 2, np.nan, X)
LOUD = np.int16([30_000, -30_000] * 20)
LEFT_TO_SCIPY = [
    ("truncates", lambda: scipy.ndimage.gaussian_filter(np.uint8(abs(50 * X)), 2)),
    ("truncates", lambda: scipy.ndimage.sobel(np.uint8(abs(50 * X)))),
    ("truncates", lambda: scipy.ndimage.gaussian_laplace(np.int32(50 * X), 1)),
    ("truncates", lambda: scipy.signal.convolve(np.int8(30 * X[0]), np.int8([9, 9]))),
    ("truncates", lambda: scipy.ndimage.maximum_filter(9 * X, 3, output=int)),
    ("wraps around", lambda: scipy.signal.filtfilt([1], [1, 0.5], LOUD)),
    ("wraps around", lambda: scipy.signal.filtfilt([0.5, 0.5], 1, LOUD)),
    ("wraps around", lambda: scipy.signal.stft(LOUD, nperseg=8, boundary="odd")[2]),
    ("the level", lambda: scipy.signal.resample_poly(LOUD, 1, 2, padtype="minimum")),
    ("holes", lambda: scipy.signal.order_filter(X[0], np.array([1, 0, 1, 0, 1]), 1)),
    ("overwrites", lambda: scipy.ndimage.white_tophat(y := X.copy(), 3, output=y)),
    ("overwrites", lambda: scipy.ndimage.laplace(y := X.copy(), y)),
    ("a difference", lambda: scipy.ndimage.morphological_gradient(LOUD, 3, output=float)),
    ("to float64", lambda: scipy.ndimage.maximum_filter(np.full(9, 2**60 + 1), 3)),
    ("byte order", lambda: scipy.signal.detrend(X.astype(">f4"))),
    ("NaN otherwise", lambda: scipy.ndimage.correlate(SPOILED, [[1, 1e-20, 1]])),
    ("NaNs lie", lambda: scipy.ndimage.median_filter(SPOILED, 3)),
    ("no sample", lambda: scipy.ndimage.minimum_filter(X, 3, mode="constant", cval=np.nan)),
    ("infinity", lambda: scipy.ndimage.gaussian_filter(np.where(X > 2, np.inf, X), 9)),
    ("infinity", lambda: scipy.signal.resample_poly(SPOILED, 3, 2)),
    ("tiny", lambda: scipy.ndimage.convolve(X, np.full((3, 3), 1e-20))),
    ("not finite", lambda: scipy.signal.convolve(X[0], [np.inf, 1])),
    ("conjugates", lambda: scipy.signal.correlate2d(1j * X[:2, :2], X, "valid")),
    ("other libraries", lambda: scipy.signal.convolve(torch.ones(3), [1.0])),
    ("Gustafsson", lambda: scipy.signal.filtfilt([1], [1, 0.5], X, method="gust")),
    ("no such function", lambda: scipy.ndimage.zoom(X, 2)),
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize(("reason", "call"), LEFT_TO_SCIPY)
def test_a_call_that_would_differ_goes_to_scipy(installed, reason, call):
    found = call()
    assert reason in firnace.report()
    firnace.uninstall()
    np.testing.assert_array_equal(found, call(), strict=True)


SHORT_TIME = scipy.signal.ShortTimeFFT(np.hanning(8), 2, 1.0)
REFUSED = [
    lambda: scipy.signal.convolve(X, X, "causal"),
    lambda: scipy.signal.lfilter([1.0], [1, 0.5], X, dtype="float32"),
    lambda: scipy.signal.filtfilt(2.0, 1.0, X),
    lambda: scipy.signal.sosfiltfilt(np.float16([[1, 0, 0, 1, 0.5, 0]]), X),
    lambda: scipy.signal.medfilt2d(X, 3.0),
    lambda: scipy.signal.upfirdn([1.0, 1], X, cval="3"),
    lambda: scipy.signal.savgol_filter(X, 5, 2, delta=None),
    lambda: scipy.signal.detrend(X, bp=[]),
    lambda: scipy.signal.welch(X, nperseg=8, detrend=0),
    lambda: scipy.signal.stft(X, window=(-1,), nperseg=8),
    lambda: scipy.signal.csd(X, 1j * X, nperseg=8),
    lambda: scipy.signal.coherence(X, X[:, :20], nperseg=32),
    lambda: SHORT_TIME.stft(X, p0=0.5),
    lambda: scipy.ndimage.median_filter(X, 3, nan_policy="omit"),
    lambda: scipy.ndimage.median_filter(X, 3, axes=-1),
    lambda: scipy.ndimage.gaussian_laplace(X, 1, device="cpu"),
    lambda: scipy.ndimage.gaussian_filter(X, 1, cval=None),
    lambda: scipy.ndimage.gaussian_filter1d(X, 1, order=[1]),
    lambda: scipy.ndimage.uniform_filter1d(X, 3, mode=("wrap",)),
    lambda: scipy.ndimage.sobel(X, output=complex),
    lambda: scipy.ndimage.sobel(1j * X, output=float),
    lambda: scipy.ndimage.maximum_filter(X, 3, output="float16"),
    lambda: scipy.ndimage.grey_opening(X, 2.5),
    lambda: scipy.ndimage.grey_erosion(X, structure=np.zeros((3, 3)), mode=("wrap", "mirror")),
    lambda: scipy.ndimage.binary_erosion(X > 0, border_value=0.5),
    lambda: scipy.ndimage.binary_erosion(X > 0, np.zeros(2)),
    lambda: scipy.ndimage.binary_dilation(np.float16(X)),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("call", REFUSED)
def test_what_scipy_refuses_is_refused_in_its_words(installed, call):
    """Later versions of SciPy take a few of these, and then so must firnace."""

    def outcome():
        try:
            return call()
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
            return repr(error)

    found = outcome()
    firnace.uninstall()
    np.testing.assert_equal(found, outcome())
    if f"scipy=={scipy.__version__}" in Path(__file__).with_name("requirements.txt").read_text():
        assert isinstance(found, str)


def test_usual_arguments_stay_with_firnace(installed):
    scipy.ndimage.gaussian_laplace(X, np.array([1.0, 2]), None, ["wrap"] * 2, 0, truncate=3)
    scipy.ndimage.median_filter(X, [np.int64(3), 5], cval=False, origin=np.array([0, 1]))
    scipy.signal.welch(X, 100, np.hanning(8), detrend=False)
    scipy.ndimage.percentile_filter(X, 30, 5, axes=1)
    filters = ("gaussian_laplace", "median_filter", "percentile_filter")
    for name in (*(f"ndimage.{name}" for name in filters), "signal.welch"):
        assert line_of(name).split()[3:] == ["1"]


def test_exact_integers_and_nans_in_windows_stay_with_firnace(installed):
    neighbours = scipy.ndimage.convolve(np.uint8(X > 0), np.ones((3, 3), int))
    blurred = scipy.ndimage.gaussian_filter(SPOILED.T, 0.5)
    assert (
        line_of("ndimage.convolve").split()[3:]
        == line_of("ndimage.gaussian_filter").split()[3:]
        == ["1"]
    )
    firnace.uninstall()
    assert_same(neighbours, scipy.ndimage.convolve(np.uint8(X > 0), np.ones((3, 3), int)))
    assert_same(blurred, scipy.ndimage.gaussian_filter(SPOILED.T, 0.5))
    assert blurred.flags.c_contiguous


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("family", FAMILIES)
@given(data=st.data())
def test_any_call_gives_what_scipy_would(family, data):
    call = data.draw(FAMILIES[family])
    name, x = next(iter(call.operands.items()))
    if x.dtype.kind in "iu":
        operands = call.operands | {name: x * x.dtype.type(data.draw(st.sampled_from([1, 60])))}
    else:
        operands = call.operands | {
            name: np.where(abs(x) > 2, data.draw(st.sampled_from([2, np.inf])), x)
        }

    def outcome():
        try:
            return call.function(scipy)(**operands, **call.keywords)
        except ValueError as error:
            return str(error)

    expected = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_install, "FEW_SAMPLES", 0)
        firnace.install()
        try:
            found = outcome()
        finally:
            firnace.uninstall()
    if isinstance(expected, str) or not np.isfinite(expected).all():
        np.testing.assert_array_equal(found, expected)
    else:
        is_single = any(one.dtype in ("float32", "complex64") for one in operands.values())
        assert_same(found, expected, tolerance=1e-4 if is_single else None)


SCRIPT = """
import atexit, os, pickle, sys, numpy, scipy.ndimage, neighbour
class Late: pass
atexit.register(lambda: print(os.path.isabs(__file__), len(pickle.dumps(Late())) > 0))
scipy.ndimage.gaussian_filter(numpy.ones((99, 99)), 2)
scipy.ndimage.gaussian_filter(numpy.ones((9, 9)), 2)
print(__name__, *sys.argv[1:])
sys.exit(3)
"""


def run(*arguments, **options):
    command = [sys.executable, "-m", "firnace", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@pytest.mark.parametrize("is_module", [False, True])
def test_a_program_runs_unchanged_with_its_arguments(tmp_path, is_module):
    (tmp_path / "program.py").write_text(SCRIPT)
    (tmp_path / "neighbour.py").touch()
    program = ("-m", "program") if is_module else (f"{tmp_path.name}/program.py",)
    done = run(
        "--report",
        *program,
        "--report",
        "-h",
        "--",
        "x",
        cwd=tmp_path if is_module else tmp_path.parent,
    )
    assert (done.returncode, done.stdout) == (3, "__main__ --report -h -- x\nTrue True\n")
    assert re.search(r"ndimage.gaussian_filter +2 +[\d.]+ +1  1: SciPy is faster", done.stderr)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "name a script"),
        (("absent.py",), "no file"),
        (("-m", "absent"), "no module"),
        (("--device", "cuda:99", __file__), "CUDA"),
    ],
)
def test_a_bad_command_line_is_explained(arguments, words):
    done = run(*arguments)
    assert done.returncode == 2
    assert words in done.stderr.splitlines()[-1]


@pytest.mark.card
def test_the_device_option_lets_host_arrays_take_the_card(tmp_path, monkeypatch):
    # Many cores would beat the bus.
    monkeypatch.setenv("RAYON_NUM_THREADS", "2")
    program = tmp_path / "program.py"
    program.write_text(
        "import numpy as n, firnace as f\nprint(f.Plan(n.ones(8192)).explain(n.ones(1 << 24)))"
    )
    assert "cpu" in run(program).stdout
    assert "cuda" in run("--device", "cuda", program).stdout


def test_ipython_loads_it_as_an_extension(tmp_path):
    cells = [
        "import scipy.signal; original = scipy.signal.welch",
        "%load_ext firnace",
        "assert scipy.signal.welch is not original",
        "%unload_ext firnace",
        "print(scipy.signal.welch is original)",
    ]
    command = [sys.executable, "-m", "IPython", f"--ipython-dir={tmp_path}", "-c", "\n".join(cells)]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "True\n"
