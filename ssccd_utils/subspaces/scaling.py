"""Directions of vectors so faint or so large that their squares leave the range of floats."""

import numpy as np

from .._core.validation import Array


def rescaled(X: Array, axis: int | None = None) -> Array:
    """Bring the largest entry, of X or along `axis`, near 1 by a power of two, which is exact."""
    power = -np.frexp(np.abs(X).max(axis=axis, keepdims=True, initial=0))[1]
    return X * np.ldexp(X.dtype.type(1), np.minimum(power, np.finfo(X.dtype).maxexp - 1))
