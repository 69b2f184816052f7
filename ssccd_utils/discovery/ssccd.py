"""Sparse subspace clustering for concept discovery."""

import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._core.devices import Device
from .._core.validation import (
    Array,
    RandomState,
    as_rng,
    check_choice,
    check_int,
    check_real,
    draw_seed,
)
from ..subspaces.bases import fit_basis, vector_angles
from ..subspaces.products import row_lengths
from ..subspaces.pursuit import matching_pursuit
from ..subspaces.representation import MAX_VECTORS, ElasticNetSolver
from ..subspaces.spectral import (
    N_EIGENVALUES,
    affinity,
    cluster_spectrum,
    eigengap,
    laplacian_spectrum,
)
from .base import Concepts
from .grids import Size, resized, upsample
from .sampling import distinct_rows, rank_clusters, strongest_rows
from .scoring import contrast, margin

OUTLIER, NOT_SAMPLED = -1, -2
MAX_CONCEPTS = 200
SCORINGS = ("angle", "margin", "contrast")
SMALLEST_COMPONENT = 0.005  # a piece of the graph with a smaller share of the vectors is no concept


@dataclass(repr=False, eq=False)
class SSCCD(Concepts):
    """Concepts as subspaces (Vielhaben et al., 2022, section 2.1). The defaults are the paper's.

    Feature vectors are scaled to unit length and written as sparse combinations of each other.
    Outliers are dropped, the graph of the coefficients is cut by spectral clustering, and each
    cluster gets a basis by PCA. Vectors that are zero or repeat another are never sampled.

    Parameters
    ----------
    n_concepts : int or None
        How many concepts to find, at most 200; None asks the eigengap.
    gamma, tau : float
        The penalty; see `self_representation`.
    solver : "elastic_net" or "omp"
        Orthogonal matching pursuit takes `n_nonzero` coefficients a row and drops no outliers.
    subsample, max_vectors : float, int
        The share of the vectors that is sampled, and the most that are. The default cap just
        admits the paper's sample, so more pictures cost the solver no more time or memory.
    outlier_quantile : float
        Rows whose l1 norm lies above this quantile are outliers; 1 keeps all.
    center, max_dim
        How the bases are fitted; see `fit_basis`.
    within_image : bool
        Whether a vector may be expressed by vectors of its own picture.
    sampling : "random" or "strongest"
        Whether the sample is drawn evenly, or takes each picture's longest vectors.
    n_candidates : int, optional
        Cut at least this many clusters. The one with the longest vectors and those found in the
        most pictures become the concepts, and the rest their rivals.
    scoring : "angle", "margin" or "contrast"
        `transform` gives the angle's cosine; its lead over the best other concept or rival; or the
        mean of that lead and its lead over `background_`. Its mask is where that is positive.
        The other two have masks by angle, so their score in `ConceptMaps` is the cosine.
    device, random_state
        Where the solver's matrix products run, and the seed of the sample and of k-means.

    Attributes
    ----------
    bases_ : list of (F, d) arrays
        Orthonormal bases, the largest cluster's first.
    thresholds_ : (K,) array
        The median angle of each cluster's members, in radians.
    labels_ : (N, H, W) or (n,) array
        Each location's concept; -1 for an outlier or a rival, and -2 where it was not sampled.
    rivals_, background_ : list of (F, d) arrays, (F,) array
        The bases of the clusters that were not kept, and the mean of all the unit vectors.
    eigenvalues_ : array
        The smallest eigenvalues of the graph's normalised Laplacian.
    """

    n_concepts: int | None = 5
    gamma: float = 10
    tau: float = 1.0
    _: KW_ONLY
    solver: str = "elastic_net"
    n_nonzero: int = 10
    subsample: float = 0.8
    max_vectors: int = 20_480
    outlier_quantile: float = 0.75
    center: bool = True
    max_dim: int | None = None
    within_image: bool = True
    sampling: str = "random"
    n_candidates: int | None = None
    scoring: str = "angle"
    device: Device = None
    random_state: RandomState = None

    @classmethod
    def recommended(
        cls, n_concepts: int | None = 5, random_state: RandomState = None, **settings: Any
    ) -> "SSCCD":
        """Return SSCCD's best settings for parts; `settings` overrides any of them.

        The strongest fifth of each picture is clustered, without links inside a picture or outlier
        removal, into at least twelve candidates. Each concept is one uncentred direction, scored by
        contrast. This was tuned on cars at ResNet50's layer3 (chapter 14). Expect parts of the
        object, and little of the faint background; raise `max_dim` for wider subspaces.
        """
        ours: dict[str, Any] = {
            "sampling": "strongest",
            "subsample": 0.2,
            "within_image": False,
            "outlier_quantile": 1.0,
            "n_candidates": 12,
            "center": False,
            "max_dim": 1,
            "scoring": "contrast",
        }
        return cls(n_concepts, random_state=random_state, **(ours | settings))

    def angles(self, features: ArrayLike, size: Size = None) -> Array:
        """Return the angle between each location and each concept, (N, H, W, K), in radians.

        A vector of zeros has no angle and gets NaN. When the maps are upsampled to `size` it
        counts as a right angle, so that it does not blank out its neighbours.
        """
        angles = self._apply(
            lambda a: vector_angles(a, self.bases_), self._check_features(features)
        )
        return angles if size is None else upsample(np.nan_to_num(angles, nan=np.pi / 2), size)

    def masks(self, features: ArrayLike, size: Size = None) -> Array:
        """Say where the angle is within the concept's threshold, (N, H, W, K) bool.

        With scoring="contrast", say where the contrast is positive instead.
        """
        if self.scoring == "contrast":
            return resized(self.transform(features), size, lambda scores: scores > 0)
        angles = np.nan_to_num(self.angles(features), nan=np.pi / 2)
        return resized(angles, size, lambda angles: angles <= self.thresholds_)

    def proximity(self, features: ArrayLike, normalize: bool = False) -> Array:
        """Return each picture's smallest angle to each concept, (N, K); smaller is closer.

        With `normalize` it is divided by the threshold, so that below 1 the concept is active.
        Masks by contrast have no threshold on the angle, and give 1 minus the best contrast.
        """
        if np.ndim(features) != 4:
            raise ValueError(f"features must be maps (N, H, W, F), got {np.ndim(features)} axes.")
        if normalize and self.scoring == "contrast":
            return 1 - self.transform(features).max(axis=(1, 2)).astype(float)
        angles = np.nan_to_num(self.angles(features), nan=np.pi / 2)
        return angles.min(axis=(1, 2)) / (self.thresholds_ if normalize else 1)

    @property
    def cutoffs_(self) -> Array:
        """The cosines of the thresholds, or zeros with scoring="contrast"."""
        cosines = np.cos(super().cutoffs_)
        return np.zeros_like(cosines) if self.scoring == "contrast" else cosines

    def recluster(self, n_concepts: int | None) -> "SSCCD":
        """Return new concepts of another number, cut from the same self-representation."""
        other = self._copy(n_concepts=n_concepts)
        other._cluster()
        return other.rename()

    def truncate(self, max_dim: int) -> "SSCCD":
        """Return these concepts cut down to their first directions, with new thresholds."""
        other = self._copy(max_dim=max_dim)
        other.bases_ = [basis[:, :max_dim].copy() for basis in self.bases_]
        other.rivals_ = [basis[:, :max_dim].copy() for basis in self.rivals_]
        other._fit_thresholds()
        return other

    def representation(self) -> tuple[sparse.csr_matrix, Array]:
        """Return the self-representation Z without outliers, and where its rows come from.

        The second array holds each row's index among the flattened locations.
        """
        self._check_fitted()
        if "_Z" not in vars(self):
            raise ValueError("A concept file does not hold the self-representation; fit again.")
        return self._Z, self._locations

    def _fit(self, features: Array) -> None:
        self._check_settings()
        rng = as_rng(self.random_state)
        vectors = features.reshape(-1, features.shape[-1])
        lengths = row_lengths(vectors)
        pool = usable = distinct_rows(vectors)
        per_picture = len(vectors) // len(features)
        count = round(self.subsample * len(usable))
        if self.sampling == "strongest":
            pictures = usable // (per_picture if per_picture > 1 else len(vectors))
            pool = usable[strongest_rows(lengths[usable], pictures, self.subsample)]
            count = len(pool)
        count = min(count, self.max_vectors)
        if count < (needed := 3 * max(self.n_concepts or 2, self.n_candidates or 0)):
            raise ValueError(
                f"Too few feature vectors: {len(usable)} of {len(vectors)} are distinct and not "
                f"zero, and {count} are sampled, but at least {needed} are needed. Use more "
                "pictures or an earlier layer, or ask for fewer concepts."
            )
        sampled = np.sort(rng.choice(pool, count, replace=False))
        X = vectors[sampled] / lengths[sampled, None]
        groups = None
        if not self.within_image and features.ndim == 4:
            groups = sampled // per_picture
        Z, keep = self._represent(X, groups)
        self._Z, self._X, self._locations = Z[keep][:, keep], X[keep], sampled[keep]
        self._lengths, self._pictures = lengths[self._locations], self._locations // per_picture
        self.background_ = 1 / np.where(lengths > 0, lengths, np.inf) @ vectors / len(vectors)
        self._seed = draw_seed(rng)
        self._spectrum = laplacian_spectrum(affinity(self._Z), N_EIGENVALUES)
        self.labels_ = np.full(features.shape[:-1], NOT_SAMPLED, np.int16)
        self.labels_.flat[sampled] = OUTLIER
        self._cluster()

    def _represent(self, X: Array, groups: Array | None) -> tuple[sparse.csr_matrix, Array]:
        """Return the self-representation, and which rows are not outliers."""
        if groups is not None and groups.min() == groups.max():
            raise ValueError("within_image=False needs at least 2 different pictures, got 1.")
        if self.solver == "omp":
            Z = matching_pursuit(X, self.n_nonzero, groups=groups, device=self.device)
        else:
            solver = ElasticNetSolver(X, self.gamma, self.tau, groups=groups, device=self.device)
            Z = solver.solve()
            l1_norms = np.asarray(abs(Z).sum(axis=1)).ravel()
            inliers = l1_norms <= np.quantile(l1_norms, self.outlier_quantile)
            if not inliers.all():
                Z = solver.solve(keep=inliers, start=Z)
        # Outliers are now cut off from the graph, as are a few vectors that only use each other.
        component = connected_components(Z, directed=False)[1]
        keep = np.bincount(component)[component] >= max(2, SMALLEST_COMPONENT * len(X))
        if keep.mean() < self.outlier_quantile / 4:
            raise ValueError(
                "The self-representation falls apart into tiny pieces, as it does when pictures "
                "are near copies of each other. Remove the copies, or lower tau."
            )
        return Z, keep

    def _cluster(self) -> None:
        spectrum = self._spectrum
        k = self.n_concepts or eigengap(spectrum[0])
        if (count := max(k, self.n_candidates or 0)) > N_EIGENVALUES:
            spectrum = laplacian_spectrum(affinity(self._Z), count)
        labels = cluster_spectrum(*spectrum, count, self._seed)
        ranked = rank_clusters(labels, self._lengths, self._pictures)
        kept = np.sort(ranked[:k])
        self.eigenvalues_ = spectrum[0]
        self.labels_.flat[self._locations] = np.where(
            np.isin(labels, kept), np.searchsorted(kept, labels), OUTLIER
        )
        self.bases_, self.rivals_ = (
            [fit_basis(self._X[labels == label], self.center, self.max_dim) for label in group]
            for group in (kept, ranked[k:])
        )
        self._fit_thresholds()

    def _fit_thresholds(self) -> None:
        labels = self.labels_.flat[self._locations]
        medians = [
            np.median(vector_angles(self._X[labels == label], [basis]))
            for label, basis in enumerate(self.bases_)
        ]
        # Members that lie exactly in their subspace must not be split by rounding errors.
        self.thresholds_ = np.maximum(np.array(medians, float), 1e-5)

    def _graded(self, vectors: Array) -> Array:
        if self.scoring == "contrast":
            return self._scores(vectors)
        return np.nan_to_num(np.cos(vector_angles(vectors, self.bases_)))

    def _scores(self, vectors: Array) -> Array:
        check_choice(self.scoring, "scoring", SCORINGS)
        bases = self.bases_ if self.scoring == "angle" else [*self.bases_, *self.rivals_]
        cosines = np.cos(vector_angles(vectors, bases))
        blank, scores = np.isnan(cosines[:, 0]), np.nan_to_num(cosines)
        if self.scoring == "contrast":
            scores = contrast(scores, vectors, self.background_)
        elif self.scoring == "margin" and len(bases) > 1:
            scores = margin(scores)
        else:
            return scores[:, : self.n_concepts_]
        scores[blank] = -1
        return scores[:, : self.n_concepts_]

    def _check_settings(self) -> None:
        if self.n_concepts is not None:
            check_int(self.n_concepts, "n_concepts", maximum=MAX_CONCEPTS)
        if self.max_dim is not None:
            check_int(self.max_dim, "max_dim")
        check_choice(self.solver, "solver", ["elastic_net", "omp"])
        if self.n_candidates is not None:
            check_int(self.n_candidates, "n_candidates", maximum=MAX_CONCEPTS)
        check_choice(self.sampling, "sampling", ["random", "strongest"])
        check_choice(self.scoring, "scoring", SCORINGS)
        check_real(self.subsample, "subsample", 0, 1, open_low=True)
        check_real(self.outlier_quantile, "outlier_quantile", 0, 1, open_low=True)
        check_int(self.max_vectors, "max_vectors", 2, MAX_VECTORS)

    def _copy(self, **settings: Any) -> "SSCCD":
        """Return a copy with other settings that shares the self-representation."""
        self.representation()  # refuses concepts that have none
        other = copy.copy(self).set_params(**settings)
        other._check_settings()
        other.labels_ = self.labels_.copy()
        return other
