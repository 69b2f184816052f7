"""Checks for chapter 9, concept relevance."""

import numpy as np

from ..._core.validation import Array
from ..checks import Answer, compare


def class_relevance(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    phi, masks = rng.normal(size=(4, 3, 5, 5)), rng.random((4, 5, 5, 2)) < 0.4
    masks[0, ..., 1] = False

    def sums(values: Array) -> Array:
        return np.einsum("nchw,nhwk->nk", values, masks.astype(float))

    right, areas = sums(phi).mean(axis=0), masks.sum(axis=(1, 2))
    mistakes = {
        "That is one row a picture. Average over the pictures too.": sums(phi),
        "Average over the pictures; do not sum.": 4 * right,
        "Sum over the colour channels; do not average.": right / 3,
        "Keep the signs: a region can speak against the class.": sums(abs(phi)).mean(axis=0),
        "A picture that lacks the concept counts as 0.": 4 * right / (areas > 0).sum(axis=0),
    }
    compare(answer(phi, masks), right, mistakes)


def preddiff_interaction(answer: Answer) -> None:
    def f(batch: Array) -> Array:
        return batch[:, 0] + batch[:, 1] + 3 * batch[:, 1] * batch[:, 2]

    first, second = np.eye(3, dtype=bool)[1:]
    fillings = np.array([[0.0, 0.0, 0.0], [2.0, 1.0, -1.0], [1.0, -1.0, 4.0]])
    # Only the product interacts: 3 * mean((2 - filling[1]) * (3 - filling[2])).
    mistakes = {
        "The sign is reversed: subtract the joint relevance from the other two.": -7,
        "Average the outputs, not the fillings, and fill both regions from one row.": 12,
    }
    compare(answer(f, np.array([1.0, 2.0, 3.0]), first, second, fillings), 7, mistakes)


def top_concept_share(answer: Answer) -> None:
    # Concept 1 has the higher mean, and wins a draw of up to four just when it holds row 0.
    relevance = np.array([[1.0, 9.0], [1.0, 0.0], [1.0, 0.0], [1.0, 0.0]])
    mistakes = {
        "Draw with replacement.": 0.75,
        "Average over the n pictures before you pick the best concept.": 0.25,
        "Compare with the concept of highest mean, which need not be concept 0.": 0.75**3,
    }
    compare(answer(relevance, 3, np.random.default_rng(0)), 1 - 0.75**3, mistakes, atol=0.05)
