"""Do the scores predict what happens when concepts are removed? (Fel et al., 2023, C and D.)

Throughout, `head` maps a torch tensor (B, k) to (B,), `u` and `scores` are (N, k), and `baseline`
is the coefficient of a removed concept, all as in `attribute`. f(S) is the output when only the
concepts in S are kept. Concepts are ordered by decreasing score. A row of scores that holds NaN
gives NaN, with a warning.
"""

import math
import warnings
from itertools import combinations

import numpy as np
import torch
from numpy.typing import ArrayLike

from .._core.validation import (
    Array,
    RandomState,
    as_rng,
    check_array,
    check_choice,
    check_int,
    draw_seed,
    to_numpy,
)
from ..importance.heads import Head, Probe, check_size

_TIED_SETS = 256  # ten tied concepts have at most 252 sets of one size


def insertion_curve(
    head: Head,
    u: ArrayLike,
    scores: ArrayLike,
    *,
    baseline: ArrayLike = 0.0,
    ties: str = "index",
    random_state: RandomState = 0,
) -> Array:
    """The output as concepts are added, highest score first: (N, k + 1), from f(∅) to f(all)."""
    return _curves(Probe(head, u, baseline), scores, ties, random_state, inserting=True)


def deletion_curve(
    head: Head,
    u: ArrayLike,
    scores: ArrayLike,
    *,
    baseline: ArrayLike = 0.0,
    ties: str = "index",
    random_state: RandomState = 0,
) -> Array:
    """The output as concepts are removed, highest score first: (N, k + 1), from f(all) to f(∅)."""
    return _curves(Probe(head, u, baseline), scores, ties, random_state, inserting=False)


def insertion_auc(
    head: Head,
    u: ArrayLike,
    scores: ArrayLike,
    *,
    baseline: ArrayLike = 0.0,
    ties: str = "index",
    random_state: RandomState = 0,
) -> Array:
    """C-insertion: the area under `insertion_curve`, in the units of the output. Higher is better.

    The area is the trapezoid rule over the fraction of concepts 0, 1/k, ..., 1.

    Parameters
    ----------
    head : callable
        From a torch tensor (B, k) to (B,), called in the dtype of `u`.
    u, scores : (N, k) arrays
    baseline : number, (k,) or (N, k) array
        The coefficient of a removed concept.
    ties : {"index", "average"}
        Equal scores go in the order of their indices, or the curve is averaged over all their
        orders. Compare methods with "average": a dictionary may list its important concepts first,
        which rewards a constant score. With it, all-zero scores give the mean of a random order.
    random_state : int, generator or None
        The average is exact for up to ten tied concepts. Where a step has more than 256 possible
        sets, that many are drawn.

    Returns
    -------
    (N,) array
        NaN, with a warning, where a row of scores holds NaN.
    """
    return _area(_curves(Probe(head, u, baseline), scores, ties, random_state, inserting=True))


def deletion_auc(
    head: Head,
    u: ArrayLike,
    scores: ArrayLike,
    *,
    baseline: ArrayLike = 0.0,
    ties: str = "index",
    random_state: RandomState = 0,
) -> Array:
    """C-deletion: the area under `deletion_curve`, (N,). Lower is better; see `insertion_auc`."""
    return _area(_curves(Probe(head, u, baseline), scores, ties, random_state, inserting=False))


def mu_fidelity(
    head: Head,
    u: ArrayLike,
    scores: ArrayLike,
    *,
    subset_size: int | None = None,
    n_subsets: int = 500,
    baseline: ArrayLike = 0.0,
    random_state: RandomState = 0,
) -> Array:
    """μFidelity: Pearson's correlation of Σ_{i∈S} φᵢ with f(all) − f(all without S).

    The correlation runs over removed sets S of one size (Fel et al., 2023, appendix C). The
    measure is that of Bhatt, Weller and Moura (2020).

    Parameters
    ----------
    head, u, scores, baseline
        As for `insertion_auc`.
    subset_size : int, optional
        The size of S; by default half of k, rounded down.
    n_subsets : int
        If there are no more sets than this, all are used and the result is exact. Otherwise this
        many are drawn, the same for every row.

    Returns
    -------
    (N,) array
        NaN, with a warning, where either side is constant up to rounding: for equal scores, for
        equal drops, and for `subset_size` = k, which leaves a single set.
    """
    probe = Probe(head, u, baseline)
    k, n_subsets = probe.k, check_int(n_subsets, "n_subsets", minimum=2)
    size = check_int(max(1, k // 2) if subset_size is None else subset_size, "subset_size", 1, k)
    check_size(min(math.comb(k, size), n_subsets), k)
    scores, defined = _check_scores(scores, probe)
    removed = _subsets(k, size, n_subsets, as_rng(random_state))

    # f(all) is the same for every S and does not change a correlation, so it is never evaluated.
    predicted, observed = scores.astype(np.float64) @ removed.T, -probe.outputs(~removed)
    score_rounding = np.finfo(scores.dtype).eps * np.abs(scores).sum(axis=1)
    output_rounding = torch.finfo(probe.u.dtype).eps * np.abs(observed).max(axis=1)
    varies = np.ptp(predicted, axis=1) > 4 * score_rounding
    varies &= np.ptp(observed, axis=1) > 4 * output_rounding
    if constant := np.count_nonzero(defined & ~varies):
        warnings.warn(
            f"μFidelity is undefined for {constant} of {len(scores)} rows, because every set of "
            f"{size} concepts has the same total score or the same effect; returning NaN there.",
            RuntimeWarning,
            stacklevel=2,
        )
    result = np.full(len(scores), np.nan)
    result[varies] = (_standardize(predicted[varies]) * _standardize(observed[varies])).sum(axis=1)
    return result.clip(-1, 1)


def _curves(
    probe: Probe, scores: ArrayLike, ties: str, random_state: RandomState, inserting: bool
) -> Array:
    check_choice(ties, "ties", ("index", "average"))
    check_size(probe.k + 1, probe.k)
    scores, defined = _check_scores(scores, probe)
    seed = draw_seed(random_state) if ties == "average" else None
    curves = np.full((len(scores), probe.k + 1), np.nan)
    for row in np.flatnonzero(defined).tolist():
        if ties == "average":
            first, steps = _leading_sets(scores[row], np.random.default_rng(seed))
        else:
            steps = np.arange(probe.k + 1)
            first = np.argsort(-scores[row], kind="stable").argsort() < steps[:, None]
        outputs = probe.rows(row, row + 1).outputs(first if inserting else ~first)[0]
        curves[row] = np.bincount(steps, outputs) / np.bincount(steps)
    return curves


def _leading_sets(scores: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """The sets that can come first when ties fall at random, as masks, and the size of each."""
    k = len(scores)
    values, counts = np.unique(scores, return_counts=True)
    check_size(sum(n * min(math.comb(n, n // 2), _TIED_SETS) for n in counts.tolist()), k)
    sets = [np.zeros((1, k), bool)]
    for value, count in zip(values, counts.tolist(), strict=True):
        for taken in range(1, count + 1):
            among_tied = _subsets(count, taken, _TIED_SETS, rng)
            sets.append(np.tile(scores > value, (len(among_tied), 1)))
            sets[-1][:, scores == value] = among_tied
    masks = np.concatenate(sets)
    return masks, masks.sum(axis=1)


def _subsets(k: int, size: int, limit: int, rng: np.random.Generator) -> Array:
    """All sets of `size` out of k as masks, or `limit` random ones if there are more."""
    count = math.comb(k, size)
    if count > limit:
        return rng.permuted(np.tile(np.arange(k) < size, (limit, 1)), axis=1)
    masks = np.zeros((count, k), bool)
    np.put_along_axis(masks, np.array(list(combinations(range(k), size))), True, axis=1)
    return masks


def _area(curves: Array) -> Array:
    return (curves[:, :-1] + curves[:, 1:]).mean(axis=1) / 2


def _standardize(rows: Array) -> Array:
    rows = rows - rows.mean(axis=1, keepdims=True)
    rows = rows / np.abs(rows).max(axis=1, keepdims=True)  # so that squares cannot underflow
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _check_scores(scores: ArrayLike, probe: Probe) -> tuple[Array, Array]:
    """Return the scores with zeros in the rows that held NaN, and which rows held none."""
    values = to_numpy(scores)
    if values.shape != tuple(probe.u.shape):
        raise ValueError(
            f"scores must have the shape of u, {tuple(probe.u.shape)}, got {values.shape}."
        )
    defined = (values == values).all(axis=1)
    values = check_array(np.where(defined[:, None], values, np.zeros_like(values)), "scores")
    if not defined.all():
        message = f"{(~defined).sum()} of {len(values)} rows of scores hold NaN, and give NaN."
        warnings.warn(message, RuntimeWarning, stacklevel=4)
    return values, defined
