"""The part benchmark's baselines, among them two that the package does not ship, and a control."""

import numpy as np
import sklearn.cluster
from sklearn.preprocessing import normalize

import ssccd_utils as su
from ssccd_utils.discovery import Concepts
from ssccd_utils.discovery.dictionary import truncated_svd


class _Centred(Concepts):
    """Signed directions among centred unit vectors. A mask holds a concept's best tenth."""

    def __init__(self, n_concepts=10, *, random_state=0):
        self.n_concepts = n_concepts
        self.random_state = random_state

    def _fit(self, features):
        vectors = features.reshape(-1, features.shape[-1])
        X = normalize(vectors)
        self.mean_ = X.mean(axis=0)
        X -= self.mean_
        self.components_ = normalize(self._directions(X)).astype(X.dtype)
        self.bases_ = [direction[:, None] for direction in self.components_]
        self.thresholds_ = np.quantile(X @ self.components_.T, 0.9, axis=0)

    def _scores(self, vectors):
        return (normalize(vectors) - self.mean_) @ self.components_.T


class CentredKMeans(_Centred):
    """k-means on centred vectors of unit length, scored by the dot product with each centre."""

    def _directions(self, X):
        kmeans = sklearn.cluster.KMeans(self.n_concepts, n_init=3, random_state=self.random_state)
        return kmeans.fit(normalize(X)).cluster_centers_


class ICA(_Centred):
    """The first principal components, whitened and then rotated to be as skewed as can be."""

    def _directions(self, X):
        coefficients, axes = truncated_svd(X, self.n_concepts, self.random_state)
        spread = coefficients.std(axis=0)
        white = coefficients / spread
        rotation = np.random.default_rng(self.random_state).standard_normal((len(axes),) * 2)
        for _ in range(200):  # the third moments' gradient, made orthogonal
            left, _, right = np.linalg.svd(white.T @ (white @ rotation.astype(X.dtype)) ** 2)
            rotation = left @ right
        return rotation.T @ (axes / spread[:, None])


class RandomDirections(_Centred):
    """The control: directions that have not seen the features."""

    is_control = True  # rescoring it would be a step of k-means

    def _directions(self, X):
        rng = np.random.default_rng(self.random_state)
        return rng.standard_normal((self.n_concepts, X.shape[1]))


BASELINES = {
    "SSCCD as published": su.SSCCD,
    "SSCCD recommended": su.SSCCD.recommended,
    "NMF": su.NMF,
    "PCA": su.PCA,
    "k-means": su.KMeans,
    "centred k-means": CentredKMeans,
    "ICA": ICA,
    "random directions": RandomDirections,
}
