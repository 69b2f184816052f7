"""Checks for chapter 19, superposition, autoencoders and blocks."""

from math import comb, log, log2

import numpy as np

from ..checks import Answer, compare


def support_bits(answer: Answer) -> None:
    for latents, active, d in [(12, 4, 2), (768, 16, 1), (768, 16, 16)]:
        m, k = latents // d, active // d
        mistakes = {
            "Count blocks, not latents: divide both numbers by d.": log2(comb(latents, active)),
            "The active blocks are a set: no order, and no repeats.": k * log2(m),
            "Bits need the logarithm to base 2.": log(comb(m, k)),
        }
        compare(answer(latents, active, d), log2(comb(m, k)), mistakes)


def across_range(answer: Answer) -> None:
    u = np.array([0, 3, 0, 7, 1, 0, 5, 0, 2, 6, 0, 4, 0.0])
    ranked = np.array([3, 9, 6, 11, 1, 8, 4])
    for n, step in [(3, 3), (4, 2)]:
        chosen = ranked[::step]
        mistakes = {
            "Those are the strongest places. Spread them over the ranks.": ranked[:n],
            "Start with the strongest.": chosen[::-1],
            "Return the indices, not the values.": u[chosen],
            "The indices must point into u, with its zeros.": np.cumsum(u > 0)[chosen] - 1,
        }
        compare(answer(u, n), chosen, mistakes)


def best_coefficients(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    bases, x = np.linalg.qr(rng.normal(size=(3, 9, 2)))[0], rng.normal(size=9)
    best = np.linalg.lstsq(np.hstack(list(bases)), x, rcond=None)[0]
    mistakes = {
        "Projecting on each block alone counts twice what two blocks share.": x @ bases,
        "Return one row for each block, shape (k, d).": best,
        "The numbers are right, but their order is not.": best.reshape(2, 3).T,
    }
    compare(answer(bases, x), best.reshape(3, 2), mistakes)
