"""Checks for chapter 15, on auditing a model."""

import numpy as np

from ..checks import Answer, compare


def erase_concepts(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    A, mu = rng.normal(size=(5, 7)), rng.normal(size=7)
    first, second = (np.linalg.qr(rng.normal(size=(7, 2)))[0] for _ in range(2))
    for bases in ([first, second], [first, second, first[:, :1]]):
        stacked = np.hstack(bases)
        P, Q = stacked @ np.linalg.pinv(stacked, 1e-8), np.linalg.qr(stacked)[0]
        in_turn = A
        for B in bases:
            in_turn = in_turn - (in_turn - mu) @ B @ B.T
        right = A - (A - mu) @ P
        summed = A - (A - mu) @ stacked @ stacked.T
        mistakes = {
            "Set the erased part to that of the mean, not to zero.": A - A @ P,
            "Add the mean back: only the part inside the subspaces changes.": right - mu,
            "Erasing one concept after another puts some of the first back.": in_turn,
            "The bases are not orthogonal to each other, so their projectors do not add.": summed,
            "QR makes up a direction when columns are dependent.": A - (A - mu) @ Q @ Q.T,
        }
        compare(answer(A, bases, mu), right, mistakes)


def class_accuracies(answer: Answer) -> None:
    labels, predicted = np.array([0, 0, 0, 0, 1, 1, 2, 2]), np.array([0, 2, 2, 2, 1, 2, 2, 2])
    mistakes = {
        "Group the pictures by their true label, not by the prediction.": [1, 1, 1 / 3],
        "Divide by the number of pictures of each class, not of all.": [1 / 8, 1 / 8, 1 / 4],
        "That is the overall accuracy; return one number for each class.": 0.5,
    }
    compare(answer(np.eye(3)[predicted], labels), [0.25, 0.5, 1], mistakes)
