"""Checks for chapter 16, concepts you define."""

import numpy as np
from scipy.stats import norm

from ..._core.validation import Array
from ..checks import Answer, compare


def tcav_false_alarms(answer: Answer) -> None:
    def rate(inflation: float) -> float:
        return float(2 * norm.sf(1.96 / np.sqrt(inflation)))

    for J, ratio in ((20, 0.4), (100, 2.0), (7, 0.0)):
        right = rate(1 + J * ratio**2 / 2)
        mistakes = {
            "The test rejects on both sides, so count both tails.": right / 2,
            "The control's mean varies too: the test believes in 2σ²/J.": rate(1 + J * ratio**2),
            "Variances add, so the ratio must be squared.": rate(1 + J * ratio / 2),
        }
        compare(answer(J, ratio), right, mistakes, rtol=1e-3)


def erase_the_pattern(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    y = rng.random(40)
    A = 2 + np.outer(y, [3, 0, 1]) + rng.normal(size=(40, 3)) @ rng.normal(size=(3, 3))
    c = A.T @ (y - y.mean())

    def without(u: Array) -> Array:
        return A - np.outer(A @ u, u) / (u @ u)

    right, w = without(c), np.linalg.solve(np.cov(A.T), c)
    mistakes = {
        "That erases the filter, and a new one would find the concept again.": without(w),
        "Centre y first, or the direction is mostly the mean activation.": without(A.T @ y),
        "Scale the direction to unit length.": A - np.outer(A @ c, c),
        "Project the rows as they are, without centring them.": right - right.mean(axis=0),
    }
    compare(answer(A, y), right, mistakes)


def holm(answer: Answer) -> None:
    p_values = np.array([0.04, 0.012, 0.6, 0.001, 0.02])
    mistakes = {
        "That compares each with the level itself, and corrects nothing.": [1, 1, 0, 1, 1],
        "Only the smallest is compared with level / K; the bar then eases.": [0, 0, 0, 1, 0],
        "Return the verdicts in the original order.": [1, 1, 0, 0, 0],
    }
    compare(answer(p_values, 0.05), [0, 1, 0, 1, 0], mistakes)
    mistakes = {"Stop at the first failure: nothing after it passes.": [1, 0, 1]}
    compare(answer(np.array([0.09, 0.06, 0.01]), 0.1), [0, 0, 1], mistakes)
