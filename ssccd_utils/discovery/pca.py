"""Concepts as principal components."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike

from .._core.devices import Device
from .._core.validation import Array, RandomState, check_real
from ..subspaces.products import place, product, row_lengths
from .dictionary import Dictionary
from .grids import Size, blocks, resized, upsample


@dataclass(repr=False, eq=False)
class PCA(Dictionary):
    """Minimise ‖A − mean − UVᵀ‖² with orthonormal directions, so that u = Vᵀ(a − mean).

    This is the PCA variant of ICE as Vielhaben et al. (2022, section 4.1) use it. A mask holds
    the locations whose angle to the direction is at most `threshold_factor` times the smallest
    such angle in the training set, and `thresholds_` is in radians. The paper speaks of the
    "maximum proximity"; we read that as the closest vector, and measure angles after centring.
    The graded score of `ConceptMaps` is that angle's cosine; `transform` gives the coefficient.

    Each direction is turned to give its coefficients a positive third moment, so the rare, large
    coefficients are positive and the sign does not depend on the linear algebra library.

    Parameters
    ----------
    n_concepts : int
        The number of components, in order of decreasing variance.
    threshold_factor : float
        At least 1; the paper's is 1.2.
    two_sided : bool
        Whether angles are to the whole line, as for a subspace, and not to its positive half.
        Masks then include strongly negative coefficients too.
    device : str, torch.device or None
        Where the large matrix products run; by default the GPU if there is one.
    random_state : int, generator or None
        Unused, since the solution is exact; accepted so that methods can be swapped.

    Attributes
    ----------
    explained_variance_ratio_ : (K,) array
        Each component's share of the total variance.
    """

    n_concepts: int = 5
    _: KW_ONLY
    threshold_factor: float = 1.2
    two_sided: bool = False
    device: Device = None
    random_state: RandomState = None

    def angles(self, features: ArrayLike, size: Size = None) -> Array:
        """The angle between each centred vector and each direction, (N, H, W, K) radians.

        A vector equal to the mean has no direction. It gets π/2 and lies in no mask.
        """
        cosines = self._apply(self._graded, self._check_features(features))
        return upsample(np.arccos(cosines), size)

    def masks(self, features: ArrayLike, size: Size = None) -> Array:
        """Say where the angle to each direction is within its threshold, (N, H, W, K) bool."""
        return resized(
            self.angles(features),
            size,
            lambda angles: (angles <= self.thresholds_) & (angles < angles.dtype.type(np.pi / 2)),
        )

    @property
    def cutoffs_(self) -> Array:
        """The cosines of the thresholds."""
        return np.maximum(np.cos(super().cutoffs_), 0)

    def _graded(self, vectors: Array) -> Array:
        lengths = np.empty((len(vectors), 1), vectors.dtype)
        for rows in blocks(vectors.shape):
            lengths[rows, 0] = row_lengths(vectors[rows] - self.mean_)
        cosines = self._scores(vectors) / np.where(lengths > 0, lengths, np.inf)
        return np.clip(np.abs(cosines) if self.two_sided else cosines, -1, 1)

    def _fit(self, features: Array) -> None:
        factor = check_real(self.threshold_factor, "threshold_factor", low=1)
        vectors = self._training_vectors(features)
        width = vectors.shape[1]
        mean = vectors.mean(axis=0, dtype=np.float64).astype(vectors.dtype)
        scatter = np.zeros((width, width))
        for rows in blocks(vectors.shape):  # the features are never copied whole
            centered = place(vectors[rows] - mean, self.device)
            scatter += product(centered.T, centered)
        top = (width - self.n_concepts, width - 1)
        variances, directions = scipy.linalg.eigh(scatter, subset_by_index=top)
        components = directions.T[::-1].astype(vectors.dtype, order="C")
        coefficients = (vectors @ components.T - components @ mean).astype(np.float64)
        components[(coefficients**3).sum(axis=0) < 0] *= -1
        self._set_components(components, mean)
        self.explained_variance_ratio_ = np.maximum(variances[::-1], 0) / np.trace(scatter)
        self.thresholds_ = factor * self.angles(vectors).min(axis=0)

    def _scores(self, vectors: Array) -> Array:
        return vectors @ self.components_.T - self.components_ @ self.mean_
