"""Checks for chapter 4: faithfulness."""

from itertools import combinations

import numpy as np
from scipy.integrate import trapezoid
from scipy.special import expit

from ..._core.validation import Array
from ..checks import Answer, compare


def deletion_area(answer: Answer) -> None:
    def f(kept: Array) -> float:
        kept = np.asarray(kept, float)
        return float(1 + kept @ [3, -4, 5, 2, 1] + 6 * kept[0] * kept[2] - 3 * kept[1] * kept[4])

    def curve(order: Array) -> Array:
        return np.array([f(~np.isin(range(5), order[:m])) for m in range(6)])

    def area(order: Array) -> float:
        return trapezoid(curve(order), dx=1 / 5)

    for phi in np.array([[0.5, -3, 2, 1, -1], [1, 0, 1, 0, 2]]):
        order = np.argsort(-phi, kind="stable")
        y, reverse = curve(order), area(order[::-1])
        mistakes = {
            "Delete the highest score first. (Inserting in that order has this area too.)": reverse,
            "Sort by the signed scores, not their sizes.": area(np.argsort(-abs(phi))),
            "Ties go to the lower index.": area(np.argsort(phi, kind="stable")[::-1]),
            "The trapezoid rule counts the two ends by half.": y.mean(),
            "That is a left sum. The trapezoid rule takes half of each end.": y[:-1].mean(),
            "The area is over the fraction of concepts: divide by k.": 5 * area(order),
        }
        compare(answer(f, phi), area(order), mistakes)


def fidelity_after_sigmoid(answer: Answer) -> None:
    c, b = np.array([1.5, -2.0, 2.5, 1.0, 0.3]), -0.7
    for m in (2, 1, 3):
        totals = np.array([sum(removed) for removed in combinations(c, m)])
        right = np.corrcoef(totals, -expit(b + c.sum() - totals))[0, 1]
        kept = np.corrcoef(totals, expit(b + totals))[0, 1]
        unbiased = np.corrcoef(totals, -expit(c.sum() - totals))[0, 1]
        mistakes = {
            "Correlate with the drop in the output, not with what remains.": -right,
            "That is the value for the logit. Apply the sigmoid before taking the drop.": 1.0,
            "The m concepts are the removed ones, not the kept ones.": kept,
            "The bias b belongs inside the sigmoid.": unbiased,
        }
        compare(answer(c, b, m), right, mistakes)
