"""One call for the ten ways to score a concept, and their summary over a class."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.validation import (
    Array,
    RandomState,
    check_array,
    check_choice,
    check_int,
    check_real,
    draw_seed,
)
from . import gradient_methods, masking_methods
from .heads import Head, Probe, all_masks, check_size

# Each method with its options and their defaults; those that draw at random list "rng".
_METHODS: dict[str, tuple[Callable[..., Array], dict[str, Any]]] = {
    "saliency": (gradient_methods.saliency, {}),
    "gradient_input": (gradient_methods.gradient_input, {}),
    "integrated_gradients": (
        gradient_methods.integrated_gradients,
        {"n_samples": None, "tolerance": 0.02},
    ),
    "smoothgrad": (gradient_methods.smoothgrad, {"n_samples": 30, "sigma": 0.1, "rng": None}),
    "vargrad": (gradient_methods.vargrad, {"n_samples": 30, "sigma": 0.1, "rng": None}),
    "occlusion": (masking_methods.occlusion, {}),
    "sobol": (masking_methods.sobol, {"n_samples": 32, "rng": None}),
    "hsic": (
        masking_methods.hsic,
        {"n_samples": 500, "q": 0.5, "kernel": "rbf", "bandwidth": None, "rng": None},
    ),
    "rise": (masking_methods.rise, {"n_samples": 4000, "q": 0.5, "rng": None}),
    "shapley": (masking_methods.shapley, {}),
}
METHODS = tuple(_METHODS)

_CHUNK_ENTRIES = 2**22  # rows of u go through together while their points hold no more numbers


def attribute(
    head: Head,
    u: ArrayLike,
    method: str = "integrated_gradients",
    *,
    baseline: ArrayLike = 0.0,
    batch_size: int | None = None,
    random_state: RandomState = 0,
    **options: float | str | None,
) -> Array:
    """Score each concept's importance to the output of `head` at the coefficients `u`.

    ====================  ==========================================  =========================
    method                score φᵢ                                    options and defaults
    ====================  ==========================================  =========================
    saliency              ∂ᵢf(u), signed
    gradient_input        uᵢ ∂ᵢf(u)
    integrated_gradients  uᵢ ∫₀¹ ∂ᵢf(αu) dα, trapezoid rule           n_samples=None,
                                                                      tolerance=0.02
    smoothgrad            E ∂ᵢf(u + δ), δ ~ N(0, σ²I)                 n_samples=30, sigma=0.1
    vargrad               Var ∂ᵢf(u + δ)                              n_samples=30, sigma=0.1
    occlusion             f(u) − f(u without i)
    sobol                 total Sobol index, Jansen's estimator       n_samples=32
    hsic                  dependence of f(u ⊙ m) on mᵢ                n_samples=500, q=0.5,
                                                                      kernel="rbf", bandwidth
    rise                  E[f(u ⊙ m) given mᵢ = 1]                    n_samples=4000, q=0.5
    shapley               exact Shapley value, for k up to 20
    ====================  ==========================================  =========================

    The first nine are those of Fel et al. (2023), appendix A, with its settings where it gives
    them. Binary masks keep each concept with probability `q`. HSIC's output `kernel` is "rbf" or
    "linear", and `bandwidth` is by default the median non-zero distance between outputs.

    Integrated Gradients checks that its scores add up to f(u) − f(baseline), within `tolerance`
    times the sum of their sizes. It starts from the paper's 30 points and halves its steps until
    they do, up to 929 points. It raises ValueError if that fails, or if the `n_samples` that you
    give is too few. With `tolerance=None` it neither checks nor refines.

    Parameters
    ----------
    head : callable
        From a torch tensor (B, k) to (B,), treating each row on its own. It is called in the
        dtype of `u`. `concept_head` makes one from a network.
    u : (N, k) array
    method : str
        One of `METHODS`.
    baseline : number, (k,) or (N, k) array
        The coefficient of a removed concept; the table takes it as 0. Saliency, SmoothGrad and
        VarGrad remove nothing and do not use it.
    batch_size : int, optional
        Rows in one call of the head: by default `head.batch_size` if it has one, else 1,024.
    random_state : int, generator or None
        All rows share one draw, so a row's scores do not depend on the other rows.

    Returns
    -------
    (N, k) float64 array
        NaN, with a warning, where a score is undefined.
    """
    function, defaults = _METHODS[check_choice(method, "method", METHODS)]
    settings = check_options(method, options)
    probe = Probe(head, u, baseline, batch_size)
    seed = draw_seed(random_state) if "rng" in defaults else None

    points = len(all_masks(probe.k)) if method == "shapley" else settings.get("n_samples", 1)
    points = points or gradient_methods.FIRST_SAMPLES
    if method in ("occlusion", "sobol"):
        points *= probe.k + 1
    check_size(points, probe.k)
    step = max(1, _CHUNK_ENTRIES // (points * probe.k))
    scores = []
    for start in range(0, len(probe.u), step):
        if seed is not None:
            settings["rng"] = np.random.default_rng(seed)
        scores.append(function(probe.rows(start, start + step), **settings))
    return np.concatenate(scores)


def check_options(method: str, options: Mapping[str, object]) -> dict[str, Any]:
    """Return the method's options, checked, with defaults for those not given."""
    settings = {name: value for name, value in _METHODS[method][1].items() if name != "rng"}
    for name, value in options.items():
        if name not in settings:
            known = f"its options are {', '.join(settings)}" if settings else "it has none"
            raise TypeError(f"{method} has no option {name!r}; {known}.")
        if value is None and (settings[name] is None or name == "tolerance"):
            settings[name] = None
        elif name == "n_samples":
            settings[name] = check_int(value, name, minimum=2)
        elif name == "kernel":
            settings[name] = check_choice(value, name, ("rbf", "linear"))
        else:
            settings[name] = check_real(value, name, 0, 1 if name == "q" else np.inf, open_low=True)
    return settings


def aggregate(scores: ArrayLike, how: str = "mean") -> Array:
    """Sum up local scores (N, k), usually those of one class's pictures, as one score a concept.

    Parameters
    ----------
    scores : (N, k) array
        Undefined scores are refused; select the rows without NaN, if that is what you mean.
    how : {"mean", "magnitude", "top"}
        The mean score, in which opposite signs cancel; the mean absolute score; or the share of
        pictures in which the concept scores highest, a tie being shared equally.

    Returns
    -------
    (k,) float64 array
    """
    check_choice(how, "how", ("mean", "magnitude", "top"))
    values = check_array(scores, "scores", dtype=np.float64)
    if values.ndim != 2 or values.size == 0:
        raise ValueError(f"scores must have shape (N, k) and not be empty, got {values.shape}.")
    if how == "top":
        best = values == values.max(axis=1, keepdims=True)
        values = best / best.sum(axis=1, keepdims=True)
    return (np.abs(values) if how == "magnitude" else values).mean(axis=0)
