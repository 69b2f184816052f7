"""What each attribution method converges to when the head is affine."""

import numpy as np
from numpy.typing import ArrayLike

from .._core.validation import Array, check_array, check_choice, check_real
from .attribution import METHODS, check_options
from .heads import MAX_ENTRIES
from .masking_methods import share

_MAX_MEDIAN_CONCEPTS = 12


def closed_form(
    method: str,
    u: ArrayLike,
    sensitivities: ArrayLike,
    bias: float = 0.0,
    *,
    baseline: ArrayLike = 0.0,
    **options: float | str | None,
) -> Array:
    """Return the exact scores for the head f(u) = u·s + b, with contributions c = u ⊙ s.

    ========================================================  ==============================
    saliency, smoothgrad                                      s
    vargrad                                                   0
    gradient_input, integrated_gradients, occlusion, shapley  c
    rise                                                      b + qΣc + (1 − q)cᵢ
    sobol                                                     cᵢ² / Σc²
    hsic, linear kernel                                       2q²(1 − q)² cᵢ²
    hsic, RBF kernel of bandwidth ℓ                           2q²(1 − q)² MMD²
    ========================================================  ==============================

    MMD² = E[4 sin²(tcᵢ/2) Π_{j≠i} (1 − 4q(1 − q) sin²(tcⱼ/2))] with t ~ N(0, ℓ⁻²). Fel et al.
    (2023), appendix B, derive all but Sobol, HSIC and Shapley; their Integrated Gradients has a
    factor ½ that does not belong.

    Parameters
    ----------
    method, baseline, options
        As for `attribute`. HSIC's default bandwidth is the exact median, for k up to 12.
    u : (N, k) array
    sensitivities : (k,) array
        s = Vᵀw.
    bias : float
        The output at u = 0, which includes the share of a residual that is held fixed.

    Returns
    -------
    (N, k) float64 array
    """
    settings = check_options(check_choice(method, "method", METHODS), options)
    u = check_array(u, "u", ndim=2, dtype=np.float64)
    s = check_array(sensitivities, "sensitivities", ndim=1, dtype=np.float64)
    start = check_array(baseline, "baseline", dtype=np.float64)
    if s.shape != u.shape[1:] or start.shape not in ((), s.shape, (1, len(s)), u.shape):
        raise ValueError(
            f"For u of shape {u.shape}, sensitivities must have shape {u.shape[1:]}, and baseline "
            f"be a number or have either shape; got {s.shape} and {start.shape}."
        )
    c, q = (u - start) * s, settings.get("q")
    removed = check_real(bias, "bias") + (start * s).sum(axis=-1, keepdims=True)

    if method in ("saliency", "smoothgrad"):
        return np.tile(s, (len(u), 1))
    if method == "vargrad":
        return np.zeros_like(c)
    if method == "sobol":
        total = (c**2).sum(axis=1, keepdims=True)
        return share(c**2, total, "Sobol indices are undefined where every contribution is zero")
    if q is None:
        return c
    if method == "rise":
        return removed + q * c.sum(axis=1, keepdims=True) + (1 - q) * c
    if settings["kernel"] == "linear":
        return 2 * (q * (1 - q) * c) ** 2
    discrepancies = [_rbf_discrepancy(row, q, settings["bandwidth"]) for row in c]
    return 2 * (q * (1 - q)) ** 2 * np.array(discrepancies)


def _rbf_discrepancy(c: Array, q: float, bandwidth: float | None) -> Array:
    """Return MMD² between the outputs with and without each concept."""
    if not c.any() or q == 1:
        return np.zeros_like(c)
    c = c / (bandwidth or _median_distance(c, q))
    # The integrand is a Gaussian times waves of frequency at most Σ|c|, so the trapezoid rule is
    # exact to rounding once its own frequency is ten standard deviations above that.
    step = 2 * np.pi / (np.abs(c).sum() + 10)
    if 10 / step * len(c) > MAX_ENTRIES / 8:
        raise ValueError(
            f"bandwidth={bandwidth} is too narrow to integrate beside these contributions. "
            "Choose one of about their size."
        )
    t = np.arange(step, 10, step)
    waves = 4 * np.sin(np.outer(t, c) / 2) ** 2
    factors = np.pad(1 - q * (1 - q) * waves, ((0, 0), (1, 1)), constant_values=1)
    before = np.cumprod(factors, axis=1)[:, :-2]
    after = np.cumprod(factors[:, ::-1], axis=1)[:, ::-1][:, 2:]
    return 2 * step * np.exp(-(t**2) / 2) / np.sqrt(2 * np.pi) @ (waves * before * after)


def _median_distance(c: Array, q: float) -> float:
    """Return the median non-zero distance between the outputs under two independent masks."""
    if len(c) > _MAX_MEDIAN_CONCEPTS:
        raise ValueError(
            f"The exact median bandwidth is limited to {_MAX_MEDIAN_CONCEPTS} concepts, got "
            f"{len(c)}. Give a bandwidth, or kernel='linear'."
        )
    differences, chances, differ = np.zeros(1), np.ones(1), q * (1 - q)
    for contribution in c:
        differences = np.add.outer(differences, [-contribution, 0, contribution]).ravel()
        chances = np.outer(chances, [differ, 1 - 2 * differ, differ]).ravel()
    order = np.argsort(differences)
    order = order[differences[order] > 1e-12 * np.abs(c).sum()]  # the law is symmetric
    mass = np.cumsum(chances[order])
    return float(differences[order[np.searchsorted(mass, mass[-1] / 2)]])
