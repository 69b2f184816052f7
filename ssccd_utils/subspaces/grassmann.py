"""Principal angles between subspaces, and the distances built from them."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._core.validation import Array, check_array, check_choice

KINDS = ("paper", "metric", "normalized")


def principal_angles(A: ArrayLike, B: ArrayLike) -> Array:
    """Return the principal angles between the spans of the columns of `A` and of `B`.

    With orthonormal bases P and Q, Q being the narrower, the singular values of PᵀQ are the
    cosines and those of Q − PPᵀQ the sines. A cosine cannot resolve an angle near 0, nor a sine
    one near π/2, so each angle is atan2(sine, cosine). Equation 2 of Vielhaben et al. (2022).

    Parameters
    ----------
    A, B : (F, a) and (F, b) arrays, or (F,) for a line
        The columns need not be orthonormal or independent. After each is scaled to unit length,
        directions at the rounding error of the array's type do not count towards the dimension.

    Returns
    -------
    (min(dim A, dim B),) array
        Radians in [0, π/2], ascending. It is empty if either set spans only the origin.
    """
    return _angles(*_bases(A, B))


def grassmann_distance(A: ArrayLike, B: ArrayLike, kind: str = "paper") -> float:
    """Return a distance between the spans of the columns of `A` and of `B`.

    Parameters
    ----------
    A, B : (F, a) and (F, b) arrays, or (F,) for a line
    kind : {"paper", "metric", "normalized"}
        With θ the principal angles and a, b the dimensions:

        - "paper": √Σθ², as in section 2.2 of Vielhaben et al. (2022). It is a metric among
          subspaces of one dimension only: nested subspaces are at distance 0.
        - "metric": √(Σθ² + abs(a − b)·π²/4), a metric on subspaces of all dimensions.
        - "normalized": √(Σθ² / min(a, b)), the root-mean-square angle. It lies in [0, π/2]
          whatever the dimensions, and is no metric.

    Returns
    -------
    float
        Radians. A set that spans only the origin has no angles, and all but "metric" refuse it.
    """
    check_choice(kind, "kind", KINDS)
    wide, narrow = _bases(A, B)
    angles = _angles(wide, narrow)
    length = math.hypot(*angles)
    if kind == "metric":
        return math.hypot(length, math.sqrt(wide.shape[1] - narrow.shape[1]) * math.pi / 2)
    if not len(angles):
        raise ValueError("A or B spans only the origin, so there is no angle to measure.")
    return length if kind == "paper" else length / math.sqrt(len(angles))


def _angles(wide: Array, narrow: Array) -> Array:
    overlap = wide.T @ narrow
    cosines = np.linalg.svd(overlap, compute_uv=False)
    sines = np.linalg.svd(narrow - wide @ overlap, compute_uv=False)[::-1]
    return np.arctan2(sines, cosines)


def _bases(A: ArrayLike, B: ArrayLike) -> tuple[Array, Array]:
    """Orthonormal bases of both spans, the one of more dimensions first."""
    first, second = _orthonormal(A, "A"), _orthonormal(B, "B")
    if len(first) != len(second):
        raise ValueError(
            f"A and B must lie in one space, got {len(first)} and {len(second)} rows. Columns span "
            "each subspace, and concepts must come from the same layer."
        )
    return (first, second) if first.shape[1] >= second.shape[1] else (second, first)


def _orthonormal(vectors: ArrayLike, name: str) -> Array:
    given = check_array(vectors, name, ndim=(1, 2))
    columns = (given[:, None] if given.ndim == 1 else given).astype(np.float64)
    largest = np.abs(columns).max(axis=0, initial=0)
    columns = columns[:, largest > 0] / largest[largest > 0]  # first, so that no square overflows
    if not columns.size:
        return columns
    left, values, _ = np.linalg.svd(columns / np.linalg.norm(columns, axis=0), full_matrices=False)
    # Rounding in the entries as given, or in the decomposition, whichever is larger.
    stored = 4 * np.finfo(given.dtype).eps * math.sqrt(columns.shape[1])
    computed = np.finfo(np.float64).eps * max(columns.shape) * values[0]
    return left[:, values > max(stored, computed)]
