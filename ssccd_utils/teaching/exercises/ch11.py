"""Checks for chapter 11: class and anti-class."""

import numpy as np
from sklearn.metrics import roc_auc_score

from ..checks import Answer, compare, require


def hit_rate(answer: Answer) -> None:
    rng = np.random.default_rng(11)
    present = rng.random(4000) < 0.4
    rho = rng.normal(1, 0.1, size=4000) - 0.08 * present
    own, other = rho[present], rho[~present]
    for rate in (0.05, 0.3):
        right = np.mean(own <= np.quantile(other, rate))
        upper = np.mean(own <= np.quantile(other, 1 - rate))
        swap = np.mean(other <= np.quantile(own, rate))
        mistakes = {
            "Set the line on the anti-class alone.": np.mean(own <= np.quantile(rho, rate)),
            "A small proximity is a hit, so take the lower quantile.": upper,
            "The sides are swapped: the anti-class sets the line, and the class is counted.": swap,
            "That is the share of the class that is missed.": 1 - right,
        }
        # Any convention for quantiles will do, so allow a few pictures either way.
        compare(answer(rho, present, rate), right, mistakes, rtol=0, atol=0.005)


def rank_auc(answer: Answer) -> None:
    rng = np.random.default_rng(11)
    present = rng.random(40) < 0.3
    scores = rng.normal(size=40) + present
    n_class, n_anti = present.sum(), (~present).sum()
    right = roc_auc_score(present, scores)
    rank_sum = right + (n_class + 1) / (2 * n_anti)
    mistakes = {
        "The sides are swapped: a higher score speaks for the class.": 1 - right,
        "Subtract the ranks that the class has among itself, 1 + 2 + ... + its size.": rank_sum,
        "Ranks start at 1, not at 0.": right - 1 / n_anti,
    }
    compare(answer(scores, present), right, mistakes)
    for tied in (np.round(scores), np.zeros(40)):
        halved = np.isclose(float(answer(tied, present)), roc_auc_score(present, tied))
        require(halved, "A tie must count one half. Give tied scores their average rank.")


def soft_proximity(answer: Answer) -> None:
    angles = np.random.default_rng(11).uniform(0.2, 1.5, size=(6, 3, 4, 2))
    ordered = np.sort(angles.reshape(6, 12, 2), axis=1)
    for m in (3, 1, 12):
        mistakes = {
            "The closest locations have the smallest angles.": ordered[:, -m:].mean(axis=1),
            "Average the m smallest angles; this is the m-th alone.": ordered[:, m - 1],
            "Sort each picture's angles first.": angles.reshape(6, 12, 2)[:, :m].mean(axis=1),
        }
        compare(answer(angles, m), ordered[:, :m].mean(axis=1), mistakes)
