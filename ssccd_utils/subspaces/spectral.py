"""From a self-representation to a graph, its spectrum and its clusters."""

import warnings
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from .._core.validation import Array, RandomState, check_array, check_int, draw_seed
from .scaling import rescaled

N_EIGENVALUES = 10  # the eigengap is sought among this many

Matrix: TypeAlias = ArrayLike | sparse.spmatrix | sparse.sparray


def affinity(Z: Matrix) -> sparse.csr_matrix:
    """Return W = |Z| + |Z|', after scaling each row of Z (n, n) to unit length."""
    magnitudes = abs(_square(Z, "Z"))
    powers = np.frexp(magnitudes.max(axis=1).toarray().ravel())[1]  # so that no square is lost
    magnitudes.data = np.ldexp(magnitudes.data, -np.repeat(powers, np.diff(magnitudes.indptr)))
    magnitudes = normalize(magnitudes)
    return (magnitudes + magnitudes.T).tocsr()


def laplacian_spectrum(W: Matrix, count: int = N_EIGENVALUES) -> tuple[Array, Array]:
    """Return the `count` smallest eigenvalues of L = I - D^-1/2 W D^-1/2, and their eigenvectors.

    Each connected component is solved alone, since an iterative solver can miss the copies of a
    repeated eigenvalue. Among the zeros, larger components come first. Points without any edge are
    left out: their rows of the eigenvectors (n, count) are zero.
    """
    graph = _square(W, "W")
    count = check_int(count, "count")
    weights = graph.data
    if not weights.size or weights.min() < 0 or abs(graph - graph.T).max() > 1e-6 * weights.max():
        raise ValueError("W must be symmetric and non-negative, with at least one edge.")
    if not 1e-100 < weights.max() < 1e100:
        graph.data = rescaled(weights)
    component = connected_components(graph, directed=False)[1]
    sizes = np.bincount(component)
    found = []
    for label in np.argsort(-sizes, kind="stable")[: min(count, np.sum(sizes > 1))]:
        members = np.flatnonzero(component == label)
        values, vectors = _connected_spectrum(graph[members][:, members], count)
        found += [(value, members, vector) for value, vector in zip(values, vectors.T, strict=True)]
    found = sorted(found, key=lambda item: item[0])[:count]
    eigenvectors = np.zeros((graph.shape[0], len(found)))
    for column, (_, members, vector) in enumerate(found):
        eigenvectors[members, column] = vector
    return np.array([item[0] for item in found]), eigenvectors


def eigengap(eigenvalues: ArrayLike) -> int:
    """Return how many of the ten smallest eigenvalues lie before the largest gap among them."""
    smallest = np.sort(check_array(eigenvalues, "eigenvalues", ndim=1))[:N_EIGENVALUES]
    if len(smallest) < 2:
        raise ValueError(f"A gap needs at least 2 eigenvalues, got {len(smallest)}.")
    return int(np.argmax(np.diff(smallest))) + 1


def spectral_clustering(
    W: Matrix, n_clusters: int | None = None, random_state: RandomState = None
) -> Array:
    """Cluster the graph W (n, n) into `n_clusters`, or as many as its eigengap says.

    Returns labels (n,), the largest cluster first. A point gets -1 if it has no edge, or if the
    graph has more components than clusters and its own is not among the largest.
    """
    wanted = 0 if n_clusters is None else check_int(n_clusters, "n_clusters")
    spectrum = laplacian_spectrum(W, max(wanted + 1, N_EIGENVALUES))
    return cluster_spectrum(*spectrum, n_clusters, random_state)


def cluster_spectrum(
    eigenvalues: Array, eigenvectors: Array, n_clusters: int | None, random_state: RandomState
) -> Array:
    """Run k-means on the first eigenvectors, with rows scaled to unit length."""
    k = eigengap(eigenvalues) if n_clusters is None else n_clusters
    if k > len(eigenvalues):
        raise ValueError(f"Only {len(eigenvalues)} points are linked: too few for {k} clusters.")
    embedding = normalize(rescaled(eigenvectors[:, :k], axis=1))
    reached = embedding.any(axis=1)
    if stranded := np.sum(eigenvectors.any(axis=1) & ~reached):
        warnings.warn(
            f"The graph has more than {k} separate components; at least {stranded} points in the "
            "smaller ones join no cluster. Ask for more clusters, or lower tau for more edges.",
            stacklevel=2,
        )
    kmeans = KMeans(k, n_init=20, random_state=draw_seed(random_state))
    found = kmeans.fit_predict(embedding[reached])
    labels = np.full(len(embedding), -1)
    labels[reached] = np.argsort(np.argsort(-np.bincount(found), kind="stable"))[found]
    return labels


def _connected_spectrum(W: sparse.csr_matrix, count: int) -> tuple[Array, Array]:
    n = W.shape[0]
    scale = sparse.diags(np.asarray(W.sum(axis=1)).ravel() ** -0.5)
    adjacency = scale @ W @ scale
    if n <= max(500, 5 * count):
        values, vectors = np.linalg.eigh(adjacency.toarray())
    else:
        start = np.random.default_rng(0).random(n)  # fixed, or ARPACK would draw its own
        values, vectors = eigsh(
            adjacency, count, which="LA", v0=start, ncv=4 * count + 20, tol=1e-7
        )
    order = np.argsort(-values)[:count]
    eigenvalues = np.maximum(1 - values[order], 0)
    eigenvalues[0] = 0.0  # exactly, so that components tie
    return eigenvalues, vectors[:, order]


def _square(matrix: Matrix, name: str) -> sparse.csr_matrix:
    dense_or_sparse = matrix if sparse.issparse(matrix) else check_array(matrix, name, ndim=2)
    result = sparse.csr_matrix(dense_or_sparse, dtype=np.float64, copy=True)
    if result.shape[0] != result.shape[1]:
        raise ValueError(f"{name} must be square, got shape {result.shape}.")
    check_array(result.data, name)
    result.eliminate_zeros()
    return result
