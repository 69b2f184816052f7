"""Which feature vectors a method learns from, and which of its clusters it keeps."""

import numpy as np

from .._core.validation import Array
from ..subspaces.products import row_lengths


def distinct_rows(vectors: Array) -> Array:
    """Return the indices of the non-zero rows of (n, F) that repeat no earlier row.

    Rows that differ only by rounding count as repeats, because one picture's features can differ
    in their last digits from batch to batch. Rows are compared by a few fixed random projections.
    """
    directions = np.random.default_rng(0).standard_normal((vectors.shape[1], 8))
    lengths = row_lengths(vectors)
    keys = vectors @ directions.astype(vectors.dtype)
    order = np.argsort(keys[:, 0], kind="stable")
    keys, tolerance = keys[order], 2e-5 * lengths[order]
    # Repeats sort next to each other, bar a stranger or two that happen to fall between them.
    runs = np.r_[True, np.abs(keys[1:] - keys[:-1]).max(axis=1) > tolerance[1:]]
    first = np.minimum.reduceat(order, np.flatnonzero(runs))
    keys, tolerance, keep = keys[runs], tolerance[runs], lengths[first] > 0
    for lag in (2, 3, 4):
        same = np.flatnonzero(np.abs(keys[lag:] - keys[:-lag]).max(axis=1) <= tolerance[lag:])
        keep[np.where(first[same] > first[same + lag], same, same + lag)] = False
    return np.sort(first[keep])


def strongest_rows(lengths: Array, pictures: Array, share: float) -> Array:
    """Return the indices of the longest `share` of each picture's vectors, and at least one each.

    `lengths` and `pictures` are (n,): each vector's length, and the number of its picture.
    """
    order = np.lexsort((-lengths, pictures))
    counts = np.bincount(pictures)
    rank = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.sort(order[rank < np.maximum(1, np.round(share * counts))[pictures[order]]])


def rank_clusters(labels: Array, lengths: Array, pictures: Array) -> Array:
    """Order the clusters: first the one with the longest vectors, then the most widely shared.

    A cluster is shared as widely as the number of pictures that it has members in. Ties go to the
    lower label, and members labelled -1 belong to no cluster.
    """
    members = [labels == label for label in range(labels.max() + 1)]
    reach = np.array([len(np.unique(pictures[inside])) for inside in members], float)
    reach[np.argmax([lengths[inside].mean() for inside in members])] = np.inf
    return np.argsort(-reach, kind="stable")
