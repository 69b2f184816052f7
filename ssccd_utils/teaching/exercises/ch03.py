"""Checks for chapter 3, closed forms at the last layer."""

import numpy as np

from ..checks import Answer, compare

_CONTRIBUTIONS = ([3.0, -4.0, 5.0, 2.0], [1.5, 0.0, -6.0])


def uniform_rise(answer: Answer) -> None:
    for c, b in zip(map(np.array, _CONTRIBUTIONS), (1.0, -2.0), strict=True):
        mean = b + c.sum() / 2
        mistakes = {
            "That is the form for binary masks. A uniform entry has E[m²] = 1/3.": mean + c / 2,
            "Divide by E[m] = 1/2.": (mean + c / 6) / 2,
            "The sum over the other concepts is C − cᵢ, not C.": mean + 2 * c / 3,
            "The bias is part of every output.": mean - b + c / 6,
        }
        compare(answer(c, b), mean + c / 6, mistakes)


def contributions_from_rise(answer: Answer) -> None:
    for c, q in zip(map(np.array, _CONTRIBUTIONS), (0.25, 0.6), strict=True):
        b, total = 1.5, c.sum()
        others = total - c
        mistakes = {
            "That is cᵢ − C. Add up the k equations to find C, and add it back.": -others,
            "The k values of C − cᵢ add up to (k − 1)C, not kC.": others.mean() - others,
            "The contribution is shrunk by 1 − q, not by q.": c * (1 - q) / q,
        }
        compare(answer(b + q * total + (1 - q) * c, q, b + total), c, mistakes)


def rise_noise(answer: Answer) -> None:
    for c, q, T in zip(map(np.array, _CONTRIBUTIONS), (0.25, 0.6), (100, 900), strict=True):
        variance = (1 - q) * (c @ c - c**2) / T
        with_own = np.full(len(c), np.sqrt((1 - q) * (c @ c) / T))
        mistakes = {
            "That is the variance; take its square root.": variance,
            "Only about qT masks enter the mean, not T.": np.sqrt(q * variance),
            "Concept i is kept in all those masks, so it adds no variance.": with_own,
        }
        compare(answer(c, q, T), np.sqrt(variance), mistakes, rtol=0.03)
