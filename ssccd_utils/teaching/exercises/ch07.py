"""Checks for chapter 7, concept maps."""

import numpy as np

from ..checks import Answer, compare, require


def one_concept_each(answer: Answer) -> None:
    theta = np.array(
        [[[[0.1, 0.9], [0.35, 0.6], [0.5, 0.9]], [[0.3, 0.2], [0.4, 1.2], [0.9, 0.7]]]]
    )
    delta = np.array([0.4, 0.8])
    mistakes = {
        "Compare θ/δ, not θ: each concept has its own scale.": [[[0, 0, -1], [1, 0, 1]]],
        "A location that no mask claims must get -1.": [[[0, 1, 1], [1, 0, 1]]],
        "An angle equal to the threshold is inside the mask.": [[[0, 1, -1], [1, -1, 1]]],
    }
    compare(answer(theta, delta), [[[0, 1, -1], [1, 0, 1]]], mistakes)
    mistakes = {"A zero vector has NaN angles, and must get -1. Test ≤ 1, not > 1.": [[[0]]]}
    compare(answer(np.full((1, 1, 1, 2), np.nan), delta), [[[-1]]], mistakes)


def calibrated_threshold(answer: Answer) -> None:
    theta = np.random.default_rng(0).uniform(0.2, 1.5, size=(200, 3, 4, 2)) * [1, 0.5]
    closest = theta.min(axis=(1, 2))
    for rate in (0.05, 0.3):
        delta = np.asarray(answer(theta, rate))
        require(delta.shape == (2,), f"Return one threshold a concept, not shape {delta.shape}.")
        by_cell = np.allclose((theta <= delta).mean(axis=(0, 1, 2)), rate, atol=0.005)
        require(not by_cell, "That is the rate among locations. Take each picture's minimum first.")
        fired = (closest <= delta).mean(axis=0)
        # The tolerance admits every convention for a quantile.
        upper, right = (np.allclose(fired, share, atol=0.011) for share in (1 - rate, rate))
        require(not upper, "Small angles are the active ones, so take the lower quantile.")
        require(right, f"Your thresholds fire on {fired} of the pictures, not on {rate}.")


def mask_precision_recall(answer: Answer) -> None:
    mask = np.array([[[1, 1], [1, 0]], [[1, 0], [0, 0]]], bool)
    part = np.array([[[1, 0], [0, 1]], [[1, 1], [1, 0]]], bool)
    mistakes = {
        "These are swapped: precision divides by the mask's area.": (2 / 5, 2 / 4),
        "Pool the pixels of all pictures before dividing.": (2 / 3, 5 / 12),
    }
    compare(answer(mask, part), (2 / 4, 2 / 5), mistakes)
