"""Checks for chapter 10, Grassmann similarity."""

from functools import partial

import numpy as np

from ..._core.validation import Array
from ..checks import Answer, WrongAnswer, compare, require

ANGLES = np.array([0.2, 0.7, 1.3])


def _pair() -> tuple[Array, Array]:
    """Scrambled orthonormal bases, of 4 and 3 dimensions in 20, that meet at `ANGLES`."""
    rng = np.random.default_rng(0)
    Q, turn_a, turn_b = (np.linalg.qr(rng.normal(size=(n, n)))[0] for n in (20, 4, 3))
    return Q[:, :4] @ turn_a, (Q[:, :3] * np.cos(ANGLES) + Q[:, 4:7] * np.sin(ANGLES)) @ turn_b


def shared_directions(answer: Answer) -> None:
    A, B = _pair()
    for limit, count in ((1.0, 2), (0.5, 1), (1.5, 3)):
        found = np.asarray(answer(A, B, limit))
        if found.ndim != 2 or len(found) != len(A):
            raise WrongAnswer(
                f"Return columns of activations, shape (20, m), not {found.shape}. The singular "
                "vectors are coordinates: multiply them by the basis."
            )
        if found.shape[1] != count:
            raise WrongAnswer(
                f"{count} angles lie below {limit}, and you kept {found.shape[1]}. The singular "
                "values are cosines: small angles have large ones."
            )
        close = partial(np.allclose, atol=1e-5)
        require(close(A @ A.T @ found, found), "The directions must lie in the first subspace.")
        require(close(found.T @ found, np.eye(count)), "The columns must be orthonormal.")
        nearest = close(np.linalg.svd(B.T @ found, compute_uv=False), np.cos(ANGLES[:count]))
        require(nearest, "These are not the closest directions. Use the left singular vectors.")


def overlap_above_chance(answer: Answer) -> None:
    A, B = _pair()
    total, chance = np.sum(np.cos(ANGLES) ** 2), 4 * 3 / 20
    mistakes = {
        "Subtract what random subspaces would share, ab/F, above and below.": total / 3,
        "The largest possible overlap is the smaller dimension.": (total - chance) / (4 - chance),
        "Square the cosines.": (np.cos(ANGLES).sum() - chance) / (3 - chance),
    }
    for pair in ((A, B), (B, A)):
        compare(answer(*pair), (total - chance) / (3 - chance), mistakes)
