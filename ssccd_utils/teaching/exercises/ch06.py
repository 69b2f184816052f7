"""Checks for the chapter on sparse subspace clustering."""

import numpy as np

from ..checks import Answer, compare


def lasso_optimality(answer: Answer) -> None:
    # Point 0 is expressed by three axes, so each correlation is a coordinate of the residual.
    X = np.vstack([[0.8, -0.6, 0.0], np.eye(3)])
    own = "Point i has no condition: it may not be used, however well it correlates."
    sign = "A used point must correlate by lam times the sign of its coefficient."
    compare(answer(X, 0, np.array([0, 0.7, -0.5, 0]), 0.1), 0, {own: 0.04, sign: 0.2})
    used = "A used point also misses its condition when it correlates by less than lam."
    compare(answer(X, 0, np.array([0, 0.78, -0.5, 0]), 0.1), 0.08, {used: 0})
    size = "For an unused point, compare the size of the correlation with lam."
    compare(answer(X, 0, np.array([0, 0.7, 0, 0]), 0.1), 0.5, {size: 0})
    compare(answer(X, 0, np.array([0, 0.9, -0.5, 0]), 0.1), 0.2, {sign: 0})
    # Here both axes miss, and the second by more.
    several = {
        "Return the largest miss, not the sum of the misses.": 0.58,
        "Return the largest miss, not the length of the vector of misses.": np.hypot(0.08, 0.5),
        "Look at the unused points too, even when a used one misses.": 0.08,
    }
    compare(answer(X, 0, np.array([0, 0.78, 0, 0]), 0.1), 0.5, several)
    # The point comes last, the penalty differs, and two used points miss.
    compare(answer(X[::-1], 3, np.array([0, -0.1, 0.5, 0]), 0.2), 0.3)


def leak(answer: Answer) -> None:
    Z = np.array([[0, 0.5, -0.1, 0], [-0.8, 0, 0, 0.3], [0, 0, 0, 0.9], [0, 0, 1.4, 0]])
    by_row = (1 / 6 + 3 / 11) / 4
    mistakes = {
        "Add up the sizes of the coefficients: with their signs they cancel.": 0.2 / 2.2,
        "That is the share within the subspaces; we want the share between them.": 0.9,
        "Weigh each entry by its size instead of counting entries.": 2 / 6,
        "Take the share of the whole matrix's weight, not the mean of the rows' shares.": by_row,
        "Divide by the total, so that the result is a share.": 0.4,
    }
    compare(answer(Z, np.array([0, 0, 1, 1])), 0.1, mistakes)
    compare(answer(Z, np.array([1, 0, 1, 0])), 0.9)
    # Unequal rows and three subspaces, for answers that are right only by coincidence.
    Z = np.array([[0, 3.0, -1, 0], [0.5, 0, 0, 0], [0, 0, 0, -0.25], [0.25, 0, 0, 0]])
    compare(answer(Z, np.array([0, 0, 1, 2])), 0.3)
