"""Checks for chapter 2, nine ways to score a concept."""

import numpy as np

from ..._core.validation import Array
from ..checks import Answer, compare


def sampled_shapley(answer: Answer) -> None:
    def value(points: Array) -> Array:
        z = np.asarray(points)
        return 1 + z[..., 0] * z[..., 1] + z[..., 1] * z[..., 2] ** 2 - z[..., 0]

    orders = np.array([[1, 2, 0], [1, 0, 2], [2, 0, 1]])
    credits = np.array([[4, 0, 48], [4, 0, 48], [-2, 54, 0]])  # a row an order, a column a concept
    by_step = np.take_along_axis(credits, orders, axis=1).mean(axis=0)
    at_one = np.array([-1, 2, 2]) / 3
    from_zero = (credits + np.eye(3)[orders[:, 0]]).mean(axis=0)
    mistakes = {
        "Divide the total by the number of orders.": credits.sum(axis=0),
        "Each rise belongs to the concept that arrived, not to the step at which it did.": by_step,
        "A concept that arrives takes its coefficient in u, not the value 1.": at_one,
        "The first rise starts from the output at zero, which need not be 0.": from_zero,
    }
    compare(answer(value, np.array([2.0, 3.0, 4.0]), orders), credits.mean(axis=0), mistakes)


def same_ranking(answer: Answer) -> None:
    rankings = np.array([[3, 2, 0, 1], [3, 2, 1, 0], [2, 3, 1, 0], [3, 1, 2, 0], [0, 1, 2, 3]])
    runs = rankings[[0, 1, 3, 2, 3, 0, 3, 1, 3, 2, 4]] * np.arange(1.0, 12)[:, None]
    runs[5] *= 100  # so that the ranking of the mean scores is not the most common one
    mistakes = {
        "Compare complete rankings, not only the top concept or the last.": 8 / 11,
        "Compare with the most common ranking, not the first run's or the mean's.": 2 / 11,
        "Count equal rankings, not equal scores, and take the most common.": 1 / 11,
        "That counts the different rankings. How often does the most common occur?": 5 / 11,
        "Return a share of the runs, not their number.": 4,
    }
    compare(answer(runs), 4 / 11, mistakes)
    compare(answer(np.array([[1.0, 2.0], [0.0, 5.0]])), 1)
