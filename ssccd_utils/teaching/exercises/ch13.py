"""Checks for chapter 13, adding up to the logit."""

import numpy as np

from ..checks import Answer, compare

_RNG = np.random.default_rng(0)
_BASES = [np.linalg.qr(_RNG.normal(size=(9, d)))[0] for d in (2, 3, 2)]


def amplification(answer: Answer) -> None:
    for index, own in enumerate(_BASES):
        others = _BASES[:index] + _BASES[index + 1 :]
        together = np.linalg.qr(np.hstack(others))[0]
        sines = [
            np.linalg.svd(own - Q @ Q.T @ own, compute_uv=False)
            for Q in (together, np.hstack(others), *others)
        ]
        expected = 1 / sines[0].min()
        mistakes = {
            "That is sin θ; return its reciprocal.": 1 / expected,
            "The smallest angle has the smallest sine, not the largest.": 1 / sines[0].max(),
            "The other bases, side by side, are not orthonormal yet.": 1 / sines[1].min(),
            "Measure the angle to the sum of the others, not pair by pair.": 1 / np.min(sines[2:]),
        }
        compare(answer(_BASES, index), expected, mistakes)


def completeness_by_class(answer: Answer) -> None:
    weights = np.random.default_rng(1).normal(size=(4, 9))
    squares = (weights**2).sum(axis=1)
    expected = ((weights @ np.linalg.qr(np.hstack(_BASES))[0]) ** 2).sum(axis=1) / squares
    stacked = ((weights @ np.hstack(_BASES)) ** 2).sum(axis=1) / squares
    mistakes = {
        "η is a ratio of squared lengths.": np.sqrt(expected),
        "Divide by the squared length of each row of weights.": expected * squares,
        "The concepts overlap, so orthonormalise the stacked bases first.": stacked,
    }
    compare(answer(_BASES, weights), expected, mistakes)
