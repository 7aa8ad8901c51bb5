"""Keeping a library's fit quiet and reproducible."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from threadpoolctl import threadpool_limits


@contextmanager
def contained() -> Iterator[None]:
    """Silence libraries, whose warnings may quote data, and keep BLAS from rounding by thread count."""
    import scipy.linalg  # noqa: F401  # It brings a BLAS of its own, which must be loaded to be limited.

    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"), threadpool_limits(1, "blas"):
        yield
