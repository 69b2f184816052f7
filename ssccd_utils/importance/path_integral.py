"""Integrated Gradients summed over regions, refined until the integral is complete.

Along the path x' + t (x - x') the logit is a function f(t), and the attributions of all entries add
up to its slope. Each gradient comes with the value of f, so between any two neighbouring nodes the
integral of the slope can be compared with the true change of f at no extra cost. Nodes are added
where the two differ most. In a deep network that is mostly close to the baseline.
"""

import warnings

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning

from .._core.validation import Array, to_numpy, to_tensor
from ..networks.head import check_gradient
from .replacing import Replacer
from .targets import Score

FIRST_STEPS, MAX_STEPS = 32, 2000


def integrate_regions(
    replacer: Replacer,
    score: Score,
    baseline: torch.Tensor,
    regions: Array,
    steps: int | None,
    tolerance: float,
    batch: int,
) -> Array:
    """Return the attribution of each bool region (K, h, w).

    With `steps`, that many Gauss-Legendre nodes are used and no more.
    """
    x = replacer.own
    if not x.is_floating_point():
        raise ValueError("The model takes integers, which have no gradient. Use 'preddiff'.")
    # The last region is the whole picture.
    cells = np.concatenate([regions, np.ones_like(regions[:1])]).reshape(len(regions) + 1, -1)
    summing = to_tensor(cells.T, x.device).to(x.dtype)

    def at(nodes: Array) -> tuple[Array, Array]:
        """The logit (T,) and each region's slope (T, K + 1) at T nodes."""
        values, slopes = [], []
        for t in torch.tensor(nodes, dtype=x.dtype).to(x.device).split(batch):
            with torch.enable_grad():
                path = (baseline + t[:, None, None, None] * (x - baseline)).requires_grad_()
                logits = score(replacer.run(path))
                check_gradient(path, logits, "the picture", "choose a")
                (gradients,) = torch.autograd.grad(logits.sum(), path)
            values.append(to_numpy(logits))
            heat = (gradients * (x - baseline)).sum(dim=1 if replacer.in_pixels else 3)
            slopes.append(to_numpy(heat.flatten(1) @ summing))
        return np.concatenate(values).astype(float), np.concatenate(slopes).astype(float)

    nodes, weights = np.polynomial.legendre.leggauss(steps or FIRST_STEPS)
    t = np.r_[0, (nodes + 1) / 2, 1]
    f, slopes = at(t)
    if not np.isfinite(slopes[1:-1]).all() or not np.isfinite(f).all():
        raise ValueError("The logit or its gradient is NaN or infinite on the way to the baseline.")
    # A model that divides by a picture's contrast has no gradient at a plain baseline.
    slopes[[0, -1]] = np.where(np.isfinite(slopes[[0, -1]]), slopes[[0, -1]], slopes[[1, -2]])
    total = weights / 2 @ slopes[1:-1]
    change = f[-1] - f[0]
    # Where the ends happen to have the same logit, the miss is measured against the way between.
    unit = max(abs(change), np.ptp(f) / 4, 1e-3 * np.abs(f).max(), 1e-12)

    while True:
        miss = abs(total[-1] - change) / unit
        errors = np.abs(_trapezoids(t, slopes)[:, -1] - np.diff(f)) / unit
        if steps is None:  # large errors can cancel by luck in the sum, and would not in a region
            miss = max(miss, float(np.linalg.norm(errors)))
        if miss <= tolerance:
            return total[:-1]
        missed = (
            f"Integrated Gradients has not converged: it misses the logit's change by {miss:.0%}."
        )
        if steps is not None:
            advice = "Leave out n_steps, so that it is refined until it does."
            warnings.warn(f"{missed} {advice}", ConvergenceWarning, stacklevel=4)
            return total[:-1]
        if len(t) >= MAX_STEPS:
            raise ValueError(
                f"{missed} {MAX_STEPS:,} steps were not enough: the model may round its input, or "
                "detach a part of its computation. Use method='preddiff', which needs no gradient."
            )
        worst = np.argsort(-errors)[: max(8, len(t) // 8)]
        middles = (t[worst] + t[worst + 1]) / 2
        more_f, more_slopes = at(middles)
        order = np.argsort(np.r_[t, middles])
        t, f = np.r_[t, middles][order], np.r_[f, more_f][order]
        slopes = np.concatenate([slopes, more_slopes])[order]
        total = _trapezoids(t, slopes).sum(axis=0)


def _trapezoids(t: Array, slopes: Array) -> Array:
    return np.diff(t)[:, None] * (slopes[1:] + slopes[:-1]) / 2
