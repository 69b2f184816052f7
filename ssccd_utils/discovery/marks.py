"""Recurring parts with marks: what recurs in one class's pictures and is rare in the rest."""

from collections.abc import Iterator

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike

from .._core.devices import Device
from .._core.validation import Array, as_rng, check_int, to_numpy
from ..subspaces.products import Matrix, multiply, place, product, row_lengths
from .recurring import MAX_CONCEPTS, RecurringParts, centred_cosines

SAMPLE, DIMENSIONS, SHRINK = 6000, 192, 0.1  # of the covariance
CANDIDATES, FINALISTS, ROUNDS = 400, 40, 3
RARITY = 4  # a mask ends where its cells stop being this many times as common in their class
CLASSES, RIVALS = 20, 256  # of more classes, or pictures of other classes, only some are searched


class MarkedParts(RecurringParts):
    """`RecurringParts` for pictures with classes, as `explain` uses it.

    Clustering spends its concepts on what is common, so it may pass over a stamp that one class
    carries, or mix it with something else. Given each picture's class, up to half of the concepts
    are therefore *marks*, directions chosen for being active in one class alone. They come last.
    Of more than twenty classes, a quick search in each picks those that get the full one.

    Attributes
    ----------
    marks_, marks_mean_ : (M, F) and (F,) arrays
        A mark's score is its cosine with a vector that was scaled to unit length and then centred.
    """

    def fit(self, features: ArrayLike, y: object = None) -> "MarkedParts":
        """Find the concepts in maps (N, H, W, F) whose pictures have the classes `y`, (N,).

        Without two classes, or with vectors (n, F), this is `RecurringParts`.
        """
        self._labels = None if y is None else to_numpy(y)
        return super().fit(features)

    def _fit(self, features: Array) -> None:
        count = check_int(self.n_concepts, "n_concepts", maximum=MAX_CONCEPTS)
        rng, vectors = as_rng(self.random_state), features.reshape(-1, features.shape[-1])
        lengths = row_lengths(vectors)
        inverse = 1 / np.where(lengths > 0, lengths, np.inf)
        mean, marks, levels = inverse @ vectors / len(vectors), vectors[:0], np.zeros(0)
        if self._labels is not None and features.ndim == 4:
            if self._labels.shape != (len(features),):
                raise ValueError(f"y must hold one class for each of {len(features)} pictures.")
            if len(np.unique(self._labels)) > 1:
                Z, axes = _reduce(vectors, inverse, mean, rng, self.device)
                search = _Search(
                    Z.reshape(len(features), -1, Z.shape[1]), self._labels, self.device
                )
                detectors, levels = search.best_marks(count // 2, rng)
                marks = (detectors @ axes.T).astype(vectors.dtype)
                marks, levels = _unit(marks), levels / row_lengths(marks)
        self._find_parts(features, count - len(marks), rng)
        self.marks_, self.marks_mean_ = marks, mean
        self.bases_ = [*self.bases_, *marks[..., None]]
        self.thresholds_ = np.r_[self.thresholds_, levels]

    def _scores(self, vectors: Array) -> Array:
        marks = centred_cosines(vectors, self.marks_, self.marks_mean_)
        return np.hstack([super()._scores(vectors), marks])


def _reduce(
    vectors: Array, inverse: Array, mean: Array, rng: np.random.Generator, device: Device
) -> tuple[Array, Array]:
    """Scale the vectors (n, F) to unit length, centre them, scale them again, and whiten them.

    `inverse` holds one over their lengths. Returns their coordinates (n, d) on the leading
    principal components, each of nearly unit variance, and the map (F, d) to those.
    """
    rows, width = rng.choice(len(vectors), min(len(vectors), SAMPLE), replace=False), len(mean)
    some = place(_unit(vectors[rows] * inverse[rows, None] - mean), device)
    top = (max(0, width - DIMENSIONS), width - 1)
    variances, axes = scipy.linalg.eigh(product(some.T, some) / len(rows), subset_by_index=top)
    axes = axes / np.sqrt(variances.clip(0) + (SHRINK * variances.mean() or 1))
    products = product(place(vectors, device), np.column_stack([axes, mean])) * inverse[:, None]
    squares = (inverse > 0) - 2 * products[:, -1] + mean @ mean
    return (products[:, :-1] - mean @ axes) / np.sqrt(squares.clip(1e-12))[:, None], axes


class _Search:
    """The search for marks in `cells` (N, P, d): P vectors from each of N pictures with `labels`.

    Any vector v of a class gives a detector: the linear discriminant C⁻¹v, with C the covariance of
    the other classes' cells. Its merit is how far its best response in the class's pictures stands
    above that in the others'. The best detectors are refitted to the cells that they find.
    """

    def __init__(self, cells: Array, labels: Array, device: Device) -> None:
        self.cells, self.labels, self.placed = cells, labels, place(cells, device)
        flat = self.placed.reshape(-1, cells.shape[2])
        self.scatter = product(flat.T, flat).astype(float)

    def best_marks(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return at most `count` detectors (M, d), and the responses (M,) where their masks end.

        Every class gets its best mark before any gets a second.
        """
        classes, sizes = np.unique(self.labels, return_counts=True)
        classes = classes[sizes > 1]  # nothing recurs in one picture
        if len(classes) > (searched := max(CLASSES, count)):
            merits = [self.detectors(label, rng, quick=True)[1].max() for label in classes]
            classes = classes[np.argsort(merits)[-searched:]]
        found = [
            ((rank, -merit), detector, level)
            for label in classes
            for rank, (merit, detector, level) in zip(
                range(-(-count // len(classes))), self.marks(label, rng), strict=False
            )
        ]
        found = sorted(found, key=lambda mark: mark[0])[:count]
        detectors = np.reshape([mark[1] for mark in found], (-1, self.cells.shape[2]))
        return detectors, np.array([mark[2] for mark in found])

    def marks(
        self, label: object, rng: np.random.Generator
    ) -> Iterator[tuple[float, Array, float]]:
        """Yield a class's marks, the best first: the merit, the detector and its threshold."""
        detectors, merit, own, others = self.detectors(label, rng)
        responses = _responses(own, detectors)
        strongest = np.argsort(-responses, axis=0)[: len(own)]
        while merit[best := merit.argmax()] > 0:
            level = _threshold(responses[:, best], _responses(others, detectors[[best]])[:, 0])
            yield merit[best], detectors[best], level
            # The next mark must find its strongest cells elsewhere.
            merit[(responses[strongest, best] > level).mean(axis=0) > 0.3] = merit[best] = 0

    def detectors(
        self, label: object, rng: np.random.Generator, quick: bool = False
    ) -> tuple[Array, Array, Matrix, Matrix]:
        """Return a class's refitted detectors, their merits, its cells and those of its rivals."""
        rows, rivals = np.flatnonzero(self.labels == label), np.flatnonzero(self.labels != label)
        own, width = self.placed[rows], self.cells.shape[2]
        flat = own.reshape(-1, width)
        C = (self.scatter - product(flat.T, flat)) / (len(rivals) * own.shape[1])
        C += (SHRINK * abs(np.trace(C)) / width or 1) * np.eye(width)
        whiten = scipy.linalg.lapack.dtrtri(scipy.linalg.cholesky(C))[0].astype(self.cells.dtype)
        if len(rivals) > (limit := RIVALS // 16 if quick else RIVALS):
            rivals = rng.choice(rivals, limit, replace=False)
        others, pool = self.placed[rivals], product(flat, whiten)
        white = _candidates(pool, FINALISTS if quick else CANDIDATES, rng)
        for _ in range(1 if quick else ROUNDS):
            detectors = white @ whiten.T
            merit, usual = _merit(own, others, detectors)
            best = np.argsort(-merit)[:FINALISTS]
            # Average the cells whose response most other pictures never reach.
            hits = _responses(own, detectors[best]).reshape(*own.shape[:2], -1) > usual[best]
            weights = hits / np.sqrt(hits.sum(axis=1, keepdims=True).clip(1))  # none dominates
            white = _unit(weights.reshape(len(pool), -1).T.astype(pool.dtype) @ pool)
        detectors = white @ whiten.T
        return detectors, _merit(own, others, detectors)[0], own, others


def _unit(vectors: Array) -> Array:
    lengths = row_lengths(vectors)[:, None]
    return vectors / np.where(lengths > 0, lengths, 1)


def _candidates(pool: Array, count: int, rng: np.random.Generator) -> Array:
    """Some of a class's vectors, and their mean. What is rare is long once whitened."""
    odds = np.einsum("nd,nd->n", pool, pool).astype(float) ** 3 + 1e-30
    rows = rng.choice(len(pool), min(len(pool), count), replace=False, p=odds / odds.sum())
    return _unit(np.vstack([pool[rows], pool.mean(axis=0)]))


def _responses(pictures: Matrix, detectors: Array) -> Array:
    return product(pictures.reshape(-1, pictures.shape[2]), detectors.T)


def _peaks(pictures: Matrix, detectors: Array) -> Array:
    """Each picture's best response to each detector."""
    places, width = pictures.shape[1:]
    few = max(1, 2**21 // (places * len(detectors)))
    groups = (pictures[i : i + few].reshape(-1, width) for i in range(0, len(pictures), few))
    responses = (multiply(group, detectors.T).unflatten(0, (-1, places)) for group in groups)
    return np.concatenate([to_numpy(each.amax(dim=1)) for each in responses])


def _merit(own: Matrix, others: Matrix, detectors: Array) -> tuple[Array, Array]:
    """The response reached in 40% of the class's pictures, less that reached in 10% of the rest.

    The response reached in 30% of the rest comes with it.
    """
    usual, rare = np.quantile(_peaks(others, detectors), [0.7, 0.9], axis=0)
    return np.quantile(_peaks(own, detectors), 0.6, axis=0) - rare, usual


def _threshold(own: Array, others: Array) -> float:
    """The level that maximises the share of `own` above it, less RARITY times that of `others`."""
    own, others = np.sort(own), np.sort(others)
    inside, outside = (1 - np.searchsorted(values, own) / len(values) for values in (own, others))
    weakest = own[np.argmax(inside - RARITY * outside)]
    # Halfway down to the next response, so that the cells of new pictures have some room.
    below = np.r_[own[own < weakest], others[others < weakest]]
    return float(weakest + below.max(initial=min(own[0], others[0]))) / 2
