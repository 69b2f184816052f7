"""Checks for chapter 21, concepts in words."""

import numpy as np
from scipy.special import log_softmax

from ..checks import Answer, compare


def clip_loss(answer: Answer) -> None:
    Z = np.random.default_rng(0).normal(size=(4, 4)) * [1, 2, 3, 4]
    for logits in (Z, Z + 1000):
        rows, columns = (-log_softmax(logits, axis).diagonal().mean() for axis in (1, 0))
        mistakes = {
            "That is only the choice of a caption. Average it with that of a picture.": rows,
            "That is only the choice of a picture. Average it with that of a caption.": columns,
            "Take the mean of the two directions, not their sum.": rows + columns,
            "The loss is minus the log of the probability.": -(rows + columns) / 2,
        }
        compare(answer(logits), (rows + columns) / 2, mistakes)


def split_vote(answer: Answer) -> None:
    p = np.array([0.01, 0.3, 0.9])
    for m in (2, 5):
        together = m * p / (1 + (m - 1) * p)
        mistakes = {
            "The copies also take votes from the other words, so the denominator grows.": p / m,
            "That is the share of all the copies together.": together,
            "The list already held the word once, so only m - 1 copies are new.": p / (1 + m * p),
        }
        compare(answer(p, m), together / m, mistakes)


def other_words(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    s, T = rng.normal(size=3), rng.normal(size=(3, 6))
    for R in (rng.normal(size=(4, 6)), rng.normal(size=(6, 6))):
        mistakes = {"That would be right only if the rows of R were orthonormal.": R @ T.T @ s}
        compare(answer(s, T, R), np.linalg.pinv(R.T) @ T.T @ s, mistakes)
