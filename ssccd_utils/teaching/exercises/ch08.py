"""Checks for chapter 8, on dimension, layer, architecture and the number of concepts."""

import numpy as np

from ..checks import Answer, WrongAnswer, compare


def signed_direction(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    X = rng.random((60, 3)) @ rng.random((3, 3)) + 1
    members = X[:, 0] - X[:, 1] > np.quantile(X[:, 0] - X[:, 1], 0.7)
    mean, covariance = X[members].mean(axis=0), np.cov(X.T)
    gap, (variances, axes) = mean - X.mean(axis=0), np.linalg.eigh(covariance)
    weights, half = np.linalg.solve(covariance, gap), axes / np.sqrt(variances) @ axes.T
    within = np.linalg.solve(np.cov(X[members].T), gap)
    wrong = {
        "That is the centred mean. Multiply it by the inverse covariance.": gap,
        "That applies to whitened vectors. To score x itself, whiten once more.": half @ gap,
        "Subtract the mean of all cells from the members' mean.": np.linalg.solve(covariance, mean),
        "Take the covariance of all cells, not of the members.": within,
        "The members must score high, not low.": -weights,
    }
    mistakes = {hint: w / np.linalg.norm(w) for hint, w in wrong.items()}
    compare(answer(X, members), weights / np.linalg.norm(weights), mistakes)


def token_grid(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    for extra in (1, 0, 7):  # 7 + 9 tokens would also fill a grid of 4 x 4
        tokens = rng.normal(size=(2, extra + 9, 5))
        grid = tokens[:, extra:].reshape(2, 3, 3, 5)
        mistakes = {
            "The extra tokens come first, not last.": tokens[:, :9].reshape(grid.shape),
            "Patches are listed row by row; your grid is transposed.": grid.swapaxes(1, 2),
            "Keep the features on the last axis.": grid.transpose(0, 3, 1, 2),
        }
        try:
            got = answer(tokens, 12, 4)
        except (ValueError, RuntimeError) as error:
            if extra == 1:
                raise
            raise WrongAnswer(f"Do not assume one extra token. With {extra}: {error}") from error
        compare(got, grid, mistakes)


def cluster_nesting(answer: Answer) -> None:
    coarse = np.array([0, 0, 0, 0, 0, 0, 1, 1, 1, 1, -1, -2])
    fine = np.array([0, 0, 0, 1, 1, 2, 2, 2, 2, 2, -1, -2])
    mistakes = {
        "Group by the fine labels, and count the coarse ones within each group.": 7 / 10,
        "Leave out the vectors with negative labels.": 11 / 12,
        "Divide by the number of vectors that are in a cluster.": 9 / 12,
        "Weigh each cluster by its size.": (1 + 1 + 4 / 5) / 3,
    }
    compare(answer(coarse, fine), 9 / 10, mistakes)
