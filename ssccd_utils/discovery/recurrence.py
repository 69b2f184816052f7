"""The steps of the default method: votes, matches across pictures, and what they agree on."""

import numpy as np
import scipy.linalg
import torch
from scipy import sparse
from sklearn.cluster import KMeans

from .._core.devices import Device
from .._core.validation import Array, to_numpy, to_tensor
from ..subspaces.products import multiply, place, product

N_AXES = 128
N_MATCHES = 15
SHRINKAGE = 0.5  # times the mean variance, added to every variance


def principal_axes(centred: Array, rng: np.random.Generator, device: Device = None) -> Array:
    """An orthonormal basis (F, d) of about the leading principal components of (n, F)."""
    if centred.shape[1] <= N_AXES:
        return np.eye(centred.shape[1], dtype=centred.dtype)
    X = place(centred, device)
    axes = product(X.T, rng.standard_normal((len(centred), N_AXES)).astype(centred.dtype))
    for _ in range(2):
        axes = product(X.T, product(X, np.linalg.qr(axes)[0]))
    return np.linalg.qr(axes)[0]


def without_padding(grids: Array) -> Array:
    """Take from each border cell of (N, H, W, d) what it has, on average, over the cell within.

    A grid under five cells a side has too little inside to tell, and is left as it is.
    """
    if min(grids.shape[1:3]) < 5:
        return grids
    usual = grids.mean(axis=0)
    return grids - usual + np.pad(usual[1:-1, 1:-1], ((1, 1), (1, 1), (0, 0)), mode="edge")


def cell_votes(units: Array, lengths: Array, device: Device = None) -> Array:
    """Weigh each picture's cells: up if the vector is long, down if the picture repeats it.

    `units` is (N, cells, d), and `lengths` and the result are (N, cells).
    """
    step = 1 + units.shape[1] // 400
    keys, few = place(units, device), max(1, 2**18 // units.shape[1] ** 2)
    groups = (keys[start : start + few] for start in range(0, len(keys), few))
    likeness = (multiply(group, group[:, ::step].swapaxes(1, 2)).relu_() for group in groups)
    twins = step * to_numpy(torch.cat([each.square_().square_().sum(dim=2) for each in likeness]))
    typical = lengths.mean(axis=1, keepdims=True, dtype=float)
    strength = np.clip(lengths / np.where(typical > 0, typical, 1), 1e-3, 2)
    return strength**3 / np.sqrt(np.maximum(twins, 1))


def find_matches(
    units: Array, pictures: Array, device: Device = None
) -> tuple[sparse.csr_matrix, Array]:
    """Match unit vectors (n, d) with their nearest in other `pictures`, (n,) in ascending order.

    Returns the matrix (n, n) that averages over each vector's matches, and each vector's rarity:
    how much better its best match is in the nearest sixteenth of the pictures than a quarter of
    the way down. That is 0 with fewer than twenty pictures.
    """
    n = len(units)
    if pictures[0] == pictures[-1]:
        pictures = np.arange(n)
    _, owners, sizes = np.unique(pictures, return_inverse=True, return_counts=True)
    count, keys = int(min(N_MATCHES, n - sizes.max(), max(1, n // 30))), place(units, device)
    nearest, rarity = np.empty((n, count), int), np.zeros(n)
    for start in range(0, n, 512):
        cosines = multiply(keys[(rows := slice(start, start + 512))], keys.T)
        owner = to_tensor(owners, cosines.device)
        near = slice(*np.searchsorted(owners, owners[rows][[0, -1]] + [0, 1]))
        cosines[:, near].masked_fill_(owner[rows, None] == owner[near], -2)
        nearest[rows] = to_numpy(cosines.topk(count).indices)
        if len(sizes) >= 20:
            tops = cosines.new_full((len(cosines), len(sizes)), -2)
            tops.scatter_reduce_(1, owner.expand_as(cosines), cosines, "amax")
            best = np.sort(to_numpy(tops))[:, ::-1]
            rarity[rows] = best[:, : max(2, len(sizes) // 16)].mean(axis=1)
            rarity[rows] -= best[:, len(sizes) // 4]
    shares = np.full(n * count, 1 / count, units.dtype)
    average = sparse.csr_matrix((shares, nearest.ravel(), count * np.arange(n + 1)), (n, n))
    return average, (rarity + average @ rarity) / 2


def agreeing_directions(centred: Array, local: Array, matched: Array) -> Array:
    """Directions (d, d), in descending order of how well `local` agrees with `matched` on them.

    All three are (n, d). Agreement is a covariance, over the shrunk variance of `centred`.
    """
    total, shared = (centred.T @ centred).astype(float), (local.T @ matched).astype(float)
    ridge = SHRINKAGE * np.trace(total) / len(total) * np.eye(len(total))
    return scipy.linalg.eigh(shared + shared.T, total + ridge)[1][:, ::-1]


def memberships(coordinates: Array, count: int) -> Array:
    """Turn centred coordinates (n, d) into `count` soft clusters (n, count), the largest first.

    The indicators of K clusters span the constant and K - 1 more dimensions. They are the
    orthogonal axes of that span with the largest third moments, so we rotate towards those.
    """
    left, values, _ = np.linalg.svd(coordinates[:, : max(1, count - 1)], full_matrices=False)
    white = left[:, values > 1e-5 * values[0]] * np.sqrt(len(left))
    if count > 1:
        white = np.column_stack([np.ones(len(white)), white])
    if count > white.shape[1]:  # a narrow layer has no room for that many orthogonal axes
        labels = KMeans(count, n_init=3, random_state=0).fit_predict(white)
        return np.eye(count)[labels][:, np.argsort(-np.bincount(labels, minlength=count))]
    far_apart = scipy.linalg.qr(white.T, mode="r", pivoting=True)[1][:count]
    rotation = white[far_apart].T
    for _ in range(60):
        left, _, right = np.linalg.svd(white.T @ (white @ rotation) ** 2, full_matrices=False)
        rotation = left @ right
    codes = white @ rotation
    order = np.argsort(-np.bincount(codes.argmax(axis=1), minlength=count), kind="stable")
    return np.maximum(codes[:, order], 0) ** 2
