import numpy as np
import pytest

import ssccd_utils as su


def misses(X, i, z, lam):
    slope = X @ (X[i] - z @ X)
    return np.where(z != 0, abs(slope - lam * np.sign(z)), np.maximum(abs(slope) - lam, 0))


def excess_only(X, i, z, lam):
    return max(np.delete(abs(X @ (X[i] - z @ X)), i).max() - lam, 0)


def over_others(combine):
    return lambda X, i, z, lam: combine(np.delete(misses(X, i, z, lam), i))


def away(Z, labels):
    return abs(Z) * (labels[:, None] != labels)


WRONG = [
    ("lasso-optimality", over_others(np.sum), "not the sum"),
    ("lasso-optimality", over_others(np.linalg.norm), "not the length"),
    ("lasso-optimality", lambda *problem: misses(*problem)[1:].max(), "0.3"),
    ("leak", lambda Z, labels: away(Z, labels).sum(), "Divide by the total"),
    ("leak", lambda Z, labels: np.mean(away(Z, labels)[Z != 0] > 0), "counting"),
    (
        "leak",
        lambda Z, labels: np.mean(away(Z, labels).sum(1) / abs(Z).sum(1)),
        "rows' shares",
    ),
    ("leak", lambda Z, labels: away(Z, labels % 2).sum() / abs(Z).sum(), "0.3"),
    ("lasso-optimality", lambda *problem: misses(*problem).max(), "Point i has no condition"),
    ("lasso-optimality", excess_only, "less than lam"),
    ("leak", lambda Z, labels: Z[labels[:, None] != labels].sum() / Z.sum(), "cancel"),
]


@pytest.mark.parametrize("name, answer, words", WRONG)
def test_a_wrong_answer_is_explained(name, answer, words):
    with pytest.raises(su.teaching.WrongAnswer, match=words):
        su.teaching.check(name, answer, strict=True)


def test_an_answer_may_overwrite_its_arguments():
    def in_place(Z, labels):
        total = abs(Z).sum()
        Z[labels[:, None] == labels] = 0
        return abs(Z).sum() / total

    su.teaching.check("leak", in_place, strict=True)
