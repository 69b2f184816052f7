"""Checks for chapter 17, concept bottlenecks."""

import numpy as np

from ..checks import Answer, compare


def bottleneck_ceiling(answer: Answer) -> None:
    rows = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    for sizes, stops in np.array([[[8, 3, 5, 4], [1, 3, 4, 1]], [[2, 9, 6, 1], [1, 2, 5, 0]]]):
        T = np.repeat(rows, sizes, axis=0)
        y = np.concatenate([np.arange(n) < m for n, m in zip(sizes, stops, strict=True)])
        order = np.random.default_rng(0).permutation(len(y))
        majorities = np.maximum(stops, sizes - stops)
        best = majorities.sum() / len(y)
        mistakes = {
            "Weight each group by its number of pictures.": np.mean(majorities / sizes),
            "That is one decision for all. Each row may get its own.": max(y.mean(), 1 - y.mean()),
            "That is the share of mistakes.": 1 - best,
            "Divide by the number of pictures.": majorities.sum(),
        }
        compare(answer(T[order], y[order].astype(float)), best, mistakes)


def fewest_corrections(answer: Answer) -> None:
    u, t = np.array([0.9, 0.1, 0.5, 0.8, 0.25]), np.array([1.0, 1, 0, 0, 1])
    s = np.array([5.0, 4, 2, 2.5, -2])  # the changes are 0.5, 3.6, -1, -2 and -1.5
    first = {
        "Only some corrections help her. Take the most negative change first.": -1,
        "Count the corrections; an index is one less.": 0,
    }
    cases = [
        (1.8, 1, first),
        (3.2, 2, {"A concept with a negative weight helps when it is raised.": -1}),
        (4.2, 3, {"Keep adding the negative changes until the logit reaches zero.": -1}),
        (4.8, -1, {"Even the best set leaves this logit positive; return -1.": 1}),
    ]
    for logit, fewest, mistakes in cases:
        compare(answer(u, t, s, logit - s @ u), fewest, mistakes)


def fallible_expert(answer: Answer) -> None:
    u, said = np.array([0.3, 0.95, 0.5, 0.1]), np.array([1, 0, 0, 1])
    for epsilon in (0.1, 0.3):
        likelihood = np.where(said == 1, 1 - epsilon, epsilon)
        there, absent = u * likelihood, (1 - u) * (1 - likelihood)
        all_yes = u * (1 - epsilon) / (u * (1 - epsilon) + (1 - u) * epsilon)
        mistakes = {
            "That ignores the model. Multiply by the prior u.": likelihood,
            "Divide by the probability of the answer.": there,
            "Those are the odds; turn them into a probability.": there / absent,
            "A 'no' has probability ε when the concept is there.": all_yes,
        }
        compare(answer(u, said, epsilon), there / (there + absent), mistakes)
