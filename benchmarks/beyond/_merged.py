"""Two methods combined: each finds k concepts, and the nearest are merged until k are left."""

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.preprocessing import normalize

import ssccd_utils as su
from benchmarks.beyond._baselines import BASELINES


class Merged(su.RecurringParts):
    """`RecurringParts` with a partner. A concept enters as the mean of the cells that it wins."""

    def __init__(self, n_concepts=10, *, partner="ICA", random_state=0):
        super().__init__(n_concepts, rare=False, random_state=random_state)
        self.partner = partner

    def _fit(self, features):
        super()._fit(features)
        k, vectors = self.n_concepts, features.reshape(-1, features.shape[-1])
        other = BASELINES[self.partner](k, random_state=self.random_state).fit(features)
        X, one_hot = normalize(vectors) - self.mean_, np.eye(k, dtype=vectors.dtype)
        scores = self._scores(vectors), other.transform(features).reshape(-1, k)
        means = normalize(np.vstack([one_hot[own.argmax(axis=1)].T @ X for own in scores]))
        means = means[means.any(axis=1)]
        groups = AgglomerativeClustering(k, metric="cosine", linkage="average").fit_predict(means)
        self.components_ = normalize(one_hot[groups].T @ means)
        self.bases_ = [direction[:, None] for direction in self.components_]
        self.thresholds_ = np.quantile(self._scores(vectors), 0.9, axis=0)
