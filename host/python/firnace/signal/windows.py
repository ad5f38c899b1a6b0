"""The windows of `scipy.signal.windows`."""

from .._handover import complete

complete(globals())
