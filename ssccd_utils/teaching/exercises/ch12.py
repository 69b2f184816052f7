"""Checks for chapter 12, concept flipping."""

import numpy as np

from ..checks import Answer, compare


def area_up_to(answer: Answer) -> None:
    x, y = np.array([0, 0.1, 0.5, 0.6]), np.array([1, 0.6, 0.2, 0.2])
    mistakes = {
        "That is the integral. Divide by the limit to get a mean height.": 0.18,
        "The piece between the last point and the limit is missing.": 0.08 / 0.3,
        "The range must end at the limit itself: interpolate a point there.": 0.8,
        "The points are unevenly spaced, so their plain mean is not the area.": 2 / 3,
    }
    compare(answer(x, y, 0.3), 0.6, mistakes)
    compare(answer(x, y, 0.5), 0.48)


def chance_p_value(answer: Answer) -> None:
    chance = np.array([0.0625, 0.125, 0.25, 0.4375, 0.5, 0.5, 0.5625, 0.625, 1.0])
    mistakes = {
        "Count the concept itself too, above and below the line.": 4 / 9,
        "A tie counts against the concept: use ≥.": 4 / 10,
        "The test is two-sided: compare distances from ½.": 2 / 10,
    }
    compare(answer(0.75, chance), 5 / 10, mistakes)
    compare(answer(0.0, chance[:-1]), 1 / 9)


def relevance_per_pixel(answer: Answer) -> None:
    masks = np.arange(4).reshape(1, 2, 2, 1) < np.array([[1, 4, 0], [2, 1, 2]])[:, None, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        got = answer(np.array([[1.0, 2.0, 0.0], [3.0, -1.0, 1.0]]), masks)
    mistakes = {
        "An empty mask must give 0, not 0/0.": [[4, 2, np.nan], [6, -4, 2]],
        "Divide by the fraction of the picture, not the count.": [[1, 0.5, 0], [1.5, -1, 0.5]],
    }
    compare(got, [[4, 2, 0], [6, -4, 2]], mistakes)
