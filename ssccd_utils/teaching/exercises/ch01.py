"""Checks for chapter 1: dictionaries."""

from itertools import permutations

import numpy as np
from scipy.optimize import nnls

from ..._core.validation import Array
from ..checks import Answer, compare


def nmf_encode(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    A, V = rng.random((12, 6)) ** 3, rng.random((6, 3)) ** 2 * [1, 2, 0.7]
    free = A @ np.linalg.pinv(V).T
    right = np.array([nnls(V, a)[0] for a in A])
    separate = A @ V / (V**2).sum(axis=0)
    mistakes = {
        "Some coefficients are negative. Clip at zero in every update.": free,
        "Clipping once is not enough: when one coefficient goes to zero, the others must adjust.": (
            np.maximum(free, 0)
        ),
        "Those are dot products, which ignore that the concepts overlap.": A @ V,
        "Those are separate projections. Subtract what the other concepts explain first.": separate,
    }
    compare(answer(A, V), right, mistakes, atol=2e-3)


def matched_cosine(answer: Answer) -> None:
    def paired(table: Array) -> float:
        return max(table[range(4), list(order)].mean() for order in permutations(range(4)))

    for seed in range(3):
        V1, V2 = np.random.default_rng(seed).normal(size=(2, 5, 4))
        cosines = V1.T @ V2 / np.outer(np.linalg.norm(V1, axis=0), np.linalg.norm(V2, axis=0))
        mistakes = {
            "Scale each column to unit length first.": paired(abs(V1.T @ V2)),
            "A direction and its negative are one concept: take absolute values.": paired(cosines),
            "Concepts come in any order, so pair them first.": abs(cosines).diagonal().mean(),
            "Two columns took the same partner. Pair them one to one.": abs(cosines).max(1).mean(),
            "That is the worst pairing. Pass maximize=True.": -paired(-abs(cosines)),
        }
        compare(answer(V1, V2), paired(abs(cosines)), mistakes)
    table = np.array([[0.7, 0.6], [0.6, 0.0]])  # the best single pair is not in the best pairing
    V2 = np.vstack([table, np.sqrt(1 - (table**2).sum(axis=0))])
    greedy = {"Taking the closest pair first can spoil the rest. Maximise the total.": 0.35}
    compare(answer(np.eye(3, 2), V2), 0.6, greedy)
