"""Checks for chapter 14."""

from itertools import permutations

import numpy as np

from ..._core.validation import Array
from ..checks import Answer, compare


def mask_average_precision(answer: Answer) -> None:
    for p, r, rho in [(0.6, 0.3, 0.05), (0.25, 0.8, 0.1)]:
        by_p = p * r + (1 - p) * rho
        mistakes = {
            "The part's pixels outside the mask count too: they are found last.": r * p,
            "The weights are shares of the part's pixels, so they come from the recall.": by_p,
            "Only the share of the part that the mask misses has precision rho.": r * p + rho,
        }
        compare(answer(p, r, rho), r * p + (1 - r) * rho, mistakes)


def strongest_mask(answer: Answer) -> None:
    features = np.random.default_rng(0).normal(size=(3, 4, 5, 6))
    features[0] *= 3
    lengths = np.linalg.norm(features, axis=-1)

    def top(values: Array, count: int) -> Array:
        rows = values.reshape(3, -1)
        return ((rows[:, None] > rows[..., None]).sum(axis=-1) < count).reshape(values.shape)

    overall = lengths >= np.sort(lengths, axis=None)[-12]
    mistakes = {
        "Each picture needs its own threshold, or one strong picture fills the sample.": overall,
        "These are the shortest vectors. Sorting puts the longest last.": top(-lengths, 4),
        "One vector too few: the threshold itself must be included.": top(lengths, 3),
        "A vector's length is its Euclidean norm, not its sum.": top(features.sum(axis=-1), 4),
    }
    compare(answer(features, 4), top(lengths, 4), mistakes)


def map_agreement(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    first = rng.normal(size=(4, 5, 5, 3))
    first[..., 1] += 2 * first[..., 0]
    second = first[..., [2, 0, 1]] * [1, 1, 0] + 0.5 * rng.normal(size=first.shape) + 3
    table = np.corrcoef(first.reshape(-1, 3).T, second.reshape(-1, 3).T)[:3, 3:]
    best = max(table[range(3), order].mean() for order in permutations(range(3)))
    mistakes = {
        "Two fits number their concepts differently: pair them first.": np.diag(table).mean(),
        "The pairing must be one to one; here two concepts share a partner.": table.max(1).mean(),
        "Return the mean over the pairs, not the sum.": 3 * best,
    }
    compare(answer(first, second), best, mistakes)
