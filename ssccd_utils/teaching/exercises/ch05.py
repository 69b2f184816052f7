"""Checks for chapter 5: matroids and exact optima."""

from itertools import permutations

import numpy as np
from scipy.integrate import trapezoid

from ..checks import Answer, WrongAnswer, compare


def best_deletion(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    for k in (4, 3, 5, 5, 1):
        f = rng.normal(size=2**k) + 2
        paths = np.cumsum([[0, *(2**i for i in order)] for order in permutations(range(k))], axis=1)
        curves = f[paths]
        areas = trapezoid(curves, dx=1 / k)
        lowest = curves[areas.argmin()]
        envelope = trapezoid(curves.min(axis=0), dx=1 / k)
        mistakes = {
            "That is the largest area. Deletion wants the smallest.": areas.max(),
            "The trapezoid rule counts the two ends by half.": lowest.sum() / k,
            "The area is over the fraction of concepts: divide by k.": k * areas.min(),
            "That is the mean of the k + 1 outputs, not the trapezoid rule.": lowest.mean(),
            "The lowest sets of each size need not be nested; follow one path.": envelope,
        }
        compare(answer(f), areas.min(), mistakes)


def stepwise_order(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    for k in (5, 4, 6):
        f = rng.normal(size=2**k)
        order = np.asarray(answer(f))
        if order.shape != (k,) or sorted(order.tolist()) != list(range(k)):
            raise WrongAnswer(f"An order lists each of the {k} concepts once; got {order}.")
        kept = 0
        for step, choice in enumerate(order.astype(int)):
            if f[kept + 2**choice] < max(f[kept + 2**i] for i in order[step:].astype(int)):
                if np.array_equal(order, np.argsort(-f[2 ** np.arange(k)])):
                    raise WrongAnswer(
                        "That sorts the concepts by their output alone. Judge each one together "
                        "with those already inserted."
                    )
                raise WrongAnswer(f"At step {step}, another concept gives a larger output.")
            kept += 2**choice
