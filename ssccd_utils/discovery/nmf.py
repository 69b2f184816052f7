"""Concepts as non-negative parts."""

import warnings
from dataclasses import KW_ONLY, dataclass

import numpy as np
import scipy.optimize
from sklearn.exceptions import ConvergenceWarning

from .._core.devices import Device
from .._core.validation import Array, RandomState, check_int, check_real
from ..subspaces.products import Matrix, place, product
from .dictionary import Dictionary, median_thresholds, truncated_svd

_INNER_SWEEPS = 4  # a sweep costs nK², far less than the nFK of the product that it reuses
_MAX_SWEEPS = 200


@dataclass(repr=False, eq=False)
class NMF(Dictionary):
    """Minimise ‖A − UVᵀ‖² with U ≥ 0 and V ≥ 0.

    The fit alternates between the factors, updating one concept at a time in closed form
    (hierarchical alternating least squares), from the positive parts of the truncated SVD. It
    finds a local minimum. `transform` solves each vector's non-negative least-squares problem.

    Directions have unit length and come in order of decreasing total coefficient. A mask keeps
    coefficients above their median over the training vectors in which that concept is largest.

    Parameters
    ----------
    n_concepts : int
        The number of parts.
    max_iter : int
        The most rounds of alternation. A fit that runs out of them warns: its coefficients are
        exact for its directions, but better directions exist.
    tol : float
        The fit ends when a round moves no direction by more than this.
    device : str, torch.device or None
        Where the large matrix products run; by default the GPU if there is one.
    random_state : int, generator or None
        Seeds the randomised SVD.
    """

    n_concepts: int = 5
    _: KW_ONLY
    max_iter: int = 1000
    tol: float = 1e-3
    device: Device = None
    random_state: RandomState = None

    def _fit(self, features: Array) -> None:
        max_iter, tol = check_int(self.max_iter, "max_iter"), check_real(self.tol, "tol", low=0)
        vectors = self._training_vectors(features)
        _refuse_negative(vectors)
        A = place(vectors, self.device)
        # Both factors keep one concept a row, so that an update reads contiguous memory.
        Ut, Vt = _starting_factors(A, self.n_concepts, self.random_state)
        for _ in range(max_iter):
            before = Vt.copy()
            _sweep(Ut, Vt @ Vt.T, product(Vt, A.T), _INNER_SWEEPS)
            _sweep(Vt, Ut @ Ut.T, product(Ut, A), _INNER_SWEEPS)
            lengths = np.linalg.norm(Vt, axis=1, keepdims=True)
            Ut *= lengths
            Vt /= np.where(lengths > 0, lengths, 1)
            if np.linalg.norm(Vt - before, axis=1).max() <= tol:
                break
        else:
            warnings.warn(
                f"NMF was still moving after max_iter={max_iter} rounds; raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=3,
            )
        self._set_components(Vt[np.argsort(-Ut.sum(axis=1), kind="stable")])
        self.thresholds_ = median_thresholds(self._scores(vectors))

    def _scores(self, vectors: Array) -> Array:
        _refuse_negative(vectors)
        Vt = self.components_.astype(np.float64)
        gram, products = Vt @ Vt.T, (self.components_ @ vectors.T).astype(np.float64)
        Ut = np.maximum(np.linalg.pinv(gram, hermitian=True) @ products, 0)
        unsolved = np.arange(len(vectors))
        for _ in range(_MAX_SWEEPS // 10):
            part, targets = Ut.take(unsolved, axis=1), products.take(unsolved, axis=1)
            _sweep(part, gram, targets, 10)
            Ut[:, unsolved] = part
            # At the minimum, each coefficient or its gradient is zero, and neither is negative.
            violation = np.abs(np.minimum(part, gram @ part - targets)).max(axis=0)
            unsolved = unsolved[violation > 1e-9 * targets.max(axis=0)]
            if not len(unsolved):
                break
        for index in unsolved:  # nearly parallel directions stall coordinate descent
            Ut[:, index] = scipy.optimize.nnls(Vt.T, vectors[index])[0]
        return Ut.T.astype(vectors.dtype, order="C")


def _sweep(X: Array, gram: Array, products: Array, repeats: int) -> None:
    """Lower ½ xᵀ gram x − productsᵀx over x ≥ 0 for every column x of X, in place."""
    for _ in range(repeats):
        for i in np.flatnonzero(np.diag(gram) > 0):
            np.maximum(X[i] + (products[i] - gram[i] @ X) / gram[i, i], 0, out=X[i])


def _starting_factors(A: Matrix, count: int, random_state: RandomState) -> tuple[Array, Array]:
    """Of each singular pair, keep the positive or the negative parts, whichever weigh more."""
    U, Vt = truncated_svd(A, count, random_state)

    def weight(sign: int) -> Array:
        left, right = np.maximum(sign * U, 0), np.maximum(sign * Vt, 0)
        return np.linalg.norm(left, axis=0) * np.linalg.norm(right, axis=1)

    signs = np.where(weight(1) >= weight(-1), 1, -1).astype(U.dtype)[:, None]
    return np.ascontiguousarray(np.maximum(signs * U.T, 0)), np.maximum(signs * Vt, 0)


def _refuse_negative(vectors: Array) -> None:
    if vectors.size and vectors.min() < 0:
        raise ValueError(
            f"NMF needs non-negative features, but {(vectors < 0).mean():.1%} of these are "
            f"negative, down to {vectors.min():.3g}. Choose a layer that ends in a ReLU, or a "
            "method that allows both signs: PCA, KMeans, SparseAutoencoder or SSCCD. Shifting "
            "the features would change what a concept's absence means, so it is not done for you."
        )
