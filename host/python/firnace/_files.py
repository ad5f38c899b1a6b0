"""Arrays that are maps of files."""

import os
from mmap import mmap

import numpy as np


def file_of(x: object) -> str | None:
    """The file that a host array lies in. It is "" for a map that does not tell its name."""
    name = ""
    while isinstance(x, np.ndarray | memoryview):
        name = name or getattr(x, "filename", None) or ""
        x = x.base if isinstance(x, np.ndarray) else x.obj
    return os.fspath(name) if isinstance(x, mmap) else None


def may_share_file(x: object, y: object) -> bool:
    """Two maps of one file share their pages, though not their addresses."""
    first, second = file_of(x), file_of(y)
    if first is None or second is None:
        return False
    try:
        return os.path.samefile(first, second)
    except OSError:
        return True
