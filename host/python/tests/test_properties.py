"""Random calls of every function against SciPy, in every library and for any chunking."""

from itertools import pairwise

import dask.array as da
import pytest
from calls import FAMILIES, METHODS
from common import assert_same, put
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize("family", FAMILIES)
@given(data=st.data())
def test_a_call_gives_scipys_result_in_kind(place, family, data):
    call = data.draw(FAMILIES[family])
    forced = {}
    if family in ("convolutions", "weightings", "smoothings"):
        forced["method"] = data.draw(METHODS)
    assert_same(call.ours(lambda x: put(place, x), **forced), call.scipys(), place)


@st.composite
def chunkings(draw, shape):
    """Empty chunks included."""
    cuts = [sorted(draw(st.lists(st.integers(0, length), max_size=4))) for length in shape]
    return tuple(
        tuple(end - first for first, end in pairwise([0, *inner, length]))
        for inner, length in zip(cuts, shape, strict=True)
    )


@pytest.mark.parametrize("library", ["numpy", pytest.param("cupy", marks=pytest.mark.card)])
@pytest.mark.parametrize("family", FAMILIES)
@given(data=st.data())
def test_any_chunking_gives_the_whole_arrays_result(library, family, data):
    call = data.draw(FAMILIES[family])
    samples = next(iter(call.operands.values()))

    def chunked(x):
        if x is not samples and data.draw(st.booleans()):
            return x
        return da.from_array(put(library, x), data.draw(chunkings(x.shape)), asarray=False)

    lazy, whole = call.ours(chunked), call.ours()
    assert isinstance(lazy, da.Array)
    assert (lazy.shape, lazy.dtype) == (whole.shape, whole.dtype)
    assert_same(lazy.compute(scheduler="synchronous"), whole, library)
