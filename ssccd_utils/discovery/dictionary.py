"""What k-means, PCA, NMF and the sparse autoencoder share: A ≈ UVᵀ."""

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike

from .._core.validation import Array, RandomState, check_array, check_int, draw_seed
from ..subspaces.products import Matrix, product
from .base import Concepts


class Dictionary(Concepts):
    """A method that writes each feature vector as a ≈ mean + Σᵢ uᵢ vᵢ.

    `transform` gives the coefficients u, and `inverse_transform` the vector that they stand for.
    A method implements `_fit`, which ends by calling `_set_components`, and `_scores`.
    The common frame is that of Fel et al. (2023).

    Attributes
    ----------
    components_ : (K, F) array
        The directions vᵢ as rows, so this is Vᵀ.
    mean_ : (F,) array
        What all-zero coefficients stand for. It is zero for every method but PCA.
    """

    n_concepts: int
    components_: Array
    mean_: Array

    def inverse_transform(self, coefficients: ArrayLike) -> Array:
        """Turn coefficients (..., K) back into feature vectors (..., F)."""
        count = self.n_concepts_
        coefficients = check_array(coefficients, "coefficients", ndim=(1, 2, 3, 4))
        if coefficients.shape[-1] != count:
            raise ValueError(
                f"coefficients has shape {coefficients.shape}, but its last axis must have one "
                f"entry for each of the {count} concepts."
            )
        vectors = coefficients.reshape(-1, count) @ self.components_ + self.mean_
        return vectors.reshape(*coefficients.shape[:-1], self.n_features_)

    def _training_vectors(self, features: Array, at_most_width: bool = True) -> Array:
        """Flatten features to (n, F), and check that they can give `n_concepts` concepts."""
        vectors = features.reshape(-1, features.shape[-1])
        count, (n, width) = check_int(self.n_concepts, "n_concepts"), vectors.shape
        if n < max(count, 2):
            raise ValueError(
                f"n_concepts={count} needs at least {max(count, 2)} feature vectors, got {n}. "
                "Use more pictures or fewer concepts."
            )
        if at_most_width and count > width:
            raise ValueError(
                f"n_concepts={count} is more than the {width} features of each vector. Ask for at "
                f"most {width}, and check that the channels come last."
            )
        if np.array_equal(vectors.min(axis=0), vectors.max(axis=0)):
            raise ValueError("All feature vectors are equal, so there are no concepts to find.")
        return vectors

    def _set_components(self, components: Array, mean: Array | None = None) -> None:
        lengths = np.linalg.norm(components, axis=1)
        if not lengths.all():
            raise ValueError(
                f"Concepts {np.flatnonzero(lengths == 0).tolist()} came out as zero vectors, which "
                "have no direction. Ask for fewer concepts, or leave out all-zero features."
            )
        self.components_ = components
        self.mean_ = np.zeros_like(components[0]) if mean is None else mean
        self.bases_ = list((components / lengths[:, None])[..., None])


def truncated_svd(vectors: Matrix, count: int, random_state: RandomState) -> tuple[Array, Array]:
    """The best rank-`count` factors of (n, F) vectors: coefficients (n, K), unit rows (K, F).

    This is scikit-learn's randomised SVD, for vectors that may be on a GPU. Each direction is
    turned to give its coefficients a positive third moment, so the rare, large ones are positive.
    """
    wide = len(vectors) < vectors.shape[1]
    tall, rng = vectors.T if wide else vectors, np.random.RandomState(draw_seed(random_state))
    Q = rng.normal(size=(tall.shape[1], count + 10)).astype(f"f{vectors.itemsize}")
    for matrix in 4 * [tall, tall.T]:
        Q = scipy.linalg.lu(product(matrix, Q), permute_l=True)[0]
    Q = scipy.linalg.qr(product(tall, Q), mode="economic")[0]
    u, values, vt = scipy.linalg.svd(product(Q.T, tall), full_matrices=False)
    u, values, vt = Q @ u[:, :count], values[:count], vt[:count]
    left, directions = (vt.T, u.T) if wide else (u, vt)
    signs = np.where((left**3).sum(axis=0) < 0, -1, 1).astype(left.dtype)
    return left * (values * signs), directions * signs[:, None]


def median_thresholds(coefficients: Array) -> Array:
    """For each concept, the median coefficient over the vectors in which it is the largest.

    This is SSCCD's rule of keeping the nearer half of a cluster, for non-negative coefficients
    (n, K). A concept that never leads takes the median of its positive coefficients.
    """
    leader = coefficients.argmax(axis=1)
    thresholds = np.zeros(coefficients.shape[1], coefficients.dtype)
    for index, column in enumerate(coefficients.T):
        present = column > 0
        members = present & (leader == index)
        if present.any():
            thresholds[index] = np.median(column[members if members.any() else present])
    return thresholds
