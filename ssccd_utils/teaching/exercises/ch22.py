"""Checks for chapter 22, the audit game."""

import numpy as np
from scipy.linalg import null_space
from scipy.stats import binom

from ..checks import Answer, compare


def auditor_auc(answer: Answer) -> None:
    flawed, sound = np.array([0.9, 0.4, 0.2, 0.7]), np.array([0.2, 0.5, 0.1, 0.2, 0.4])
    above, level = np.mean(flawed[:, None] > sound), np.mean(flawed[:, None] == sound)
    auc = above + level / 2
    mistakes = {
        "A tie counts as half a win, and you count it as a loss.": above,
        "A tie counts as half a win, and you count it as a whole one.": above + level,
        "The flawed model should be the more suspicious one.": 1 - auc,
    }
    compare(answer(flawed, sound), auc, mistakes)
    compare(answer(np.zeros(3), np.zeros(2)), 0.5)


def better_than_before(answer: Answer) -> None:
    for counts in ([3, 6, 1, 2], [5, 2, 2, 0]):  # right both times, gained, lost, wrong both times
        before, after = (np.repeat(row, counts) == 1 for row in ([1, 0, 1, 0], [1, 1, 0, 0]))
        gained, changed = counts[1], counts[1] + counts[2]
        luck = binom.sf(after.sum() - 1, len(after), 0.5)
        exactly = binom.pmf(gained, changed, 0.5)
        mistakes = {
            "Include the observed number: at least as many gains.": binom.sf(gained, changed, 0.5),
            "Leave out the verdicts that stayed the same.": binom.sf(gained - 1, len(after), 0.5),
            "That tests the later round against guessing, and not against the earlier round.": luck,
            "That is exactly this many gains. Add the larger numbers.": exactly,
        }
        compare(answer(before, after), binom.sf(gained - 1, changed, 0.5), mistakes)
    compare(answer(np.ones(4, bool), np.ones(4, bool)), 1.0)


def hidden_backdoor(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    M, t = rng.normal(size=(3, 7)), rng.normal(size=7)
    unseen = null_space(M) @ null_space(M).T @ t
    skewed = t - M.T @ M @ t
    mistakes = {
        "That changes what the auditor sees. First project t off the rows of M.": t / (t @ t),
        "The direction is right. Scale it so that t · δ = 1.": unseen,
        "Divide by the squared length.": unseen / np.linalg.norm(unseen),
        "The rows of M are not orthonormal, so MᵀM is no projection.": skewed / (skewed @ t),
    }
    compare(answer(M, t), unseen / (unseen @ unseen), mistakes)
