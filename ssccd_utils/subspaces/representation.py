"""Write each vector as a sparse combination of the others."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._core.devices import Device, pick_device
from .._core.progress import progress
from .._core.validation import Array, check_array, check_real, to_numpy, to_tensor
from . import active_set, products, rough_gram, screening
from .active_set import Goal, Row
from .kernels import Workers

MAX_VECTORS = 200_000
MAX_GRAM_BYTES = 2_500_000_000  # 25,000 vectors in float32; past it the solver works in blocks
BLOCK_BYTES = 250_000_000
MIN_SCREENED_COST = 2**35  # n * n * F; below it the true Gram matrix takes a fraction of a second
MAX_CHECKED = 1 / 64  # screening pays if a row checks at most this share of the true vectors
CANDIDATES = 64  # that a search returns for each row
UNSOLVED: Row = np.empty(0, np.int32), np.empty(0), True


def self_representation(
    X: ArrayLike,
    gamma: float = 10,
    tau: float = 1.0,
    *,
    groups: ArrayLike | None = None,
    device: Device = None,
) -> sparse.csr_matrix:
    """Express each row of X through the others, with an elastic-net penalty.

    Row z of the result minimises, with z[i] = 0,

        |X[i] - z X|^2 / 2 + lambda_i (tau |z|_1 + (1 - tau) |z|^2 / 2),

    where lambda_i = max_j |<X[i], X[j]>| / (tau gamma), over the rows j that i may use. Every row
    meets the optimality conditions within 0.1% of lambda_i. The objective is that of You et al.
    (2016), as used by Vielhaben et al. (2022), section 2.1.

    Parameters
    ----------
    X : (n, F) array
        Rows of unit length, at most 200,000. A row of zeros gets and gives no coefficient.
    gamma : float in (1, 10000]
        Larger values fit more closely with more coefficients. At 1 they all vanish.
    tau : float in (0, 1]
        The share of the l1 term; 1 is the lasso.
    groups : (n,) array, optional
        Rows with the same label may not use each other.
    device : optional
        Where the products with all rows run; by default the GPU if there is one. The small problem
        on each row's candidates is solved on the CPU.

    Returns
    -------
    (n, n) sparse matrix Z with X close to Z @ X.
    """
    return ElasticNetSolver(X, gamma, tau, groups=groups, device=device).solve()


def check_unit_rows(X: ArrayLike, groups: ArrayLike | None) -> tuple[Array, Array]:
    """Return X as floats and a group number for each row, -1 for rows of zeros."""
    if np.ndim(X) == 2 and (n := np.shape(X)[0]) > MAX_VECTORS:
        raise ValueError(f"X has {n:,} rows and the limit is {MAX_VECTORS:,}; sample fewer.")
    X = check_array(X, "X", ndim=2)
    if len(X) < 2 or X.shape[1] < 1:
        raise ValueError(f"X needs at least 2 rows to express one by another, got shape {X.shape}.")
    with np.errstate(over="ignore"):
        used = np.abs(products.row_lengths(X) - 1) <= 1e-2
    if (wrong := np.flatnonzero(~used)[X[~used].any(axis=1)]).size:
        raise ValueError(
            f"X must have rows of unit length, but row {wrong[0]} has length "
            f"{math.hypot(*X[wrong[0]]):.4g}. Divide each row by its length."
        )
    labels = np.arange(len(X)) if groups is None else to_numpy(groups)
    if labels.shape != (len(X),):
        raise ValueError(f"groups must have shape ({len(X)},), a label a row; got {labels.shape}.")
    numbers = np.unique(labels, return_inverse=True)[1]
    return X, np.where(used, numbers, -1).astype(np.int32)


def row_blocks(rows: Array, X: Array) -> list[Array]:
    """Split `rows` so that a block's products with all of X fit in BLOCK_BYTES."""
    size = min(1024, max(1, BLOCK_BYTES // (len(X) * X.itemsize)))
    return [rows[start : start + size] for start in range(0, len(rows), size)]


class ElasticNetSolver:
    """The problem of `self_representation`, kept so that a second solve reuses the Gram matrix."""

    def __init__(
        self,
        X: ArrayLike,
        gamma: float,
        tau: float,
        *,
        groups: ArrayLike | None = None,
        device: Device = None,
    ) -> None:
        self.gamma = check_real(gamma, "gamma", 1, 1e4, open_low=True)
        self.tau = check_real(tau, "tau", 0, 1, open_low=True)
        X, self.groups = check_unit_rows(X, groups)
        # Float32 products are good to about 1e-6, which is too coarse once lambda is small.
        exact = self.gamma > 50 or (X.dtype == np.float64 and len(X) <= 2000)
        self.X = np.require(X, np.float64 if exact else np.float32, ["C", "W"])
        self.tolerance = 1e-6 if exact else 1e-4
        self.device = pick_device(device, to_tensor(self.X).dtype)
        room = MAX_GRAM_BYTES / len(X) ** 2 if self.device.type == "cpu" else 0  # for an entry
        self.screened = room >= 2 and tau == 1 and not exact and self._screening_pays()
        self.gram: Array = np.empty((0, 0))
        if self.screened:
            self.gram = rough_gram.rough_gram(self.X)
        elif room >= self.X.itemsize:
            self.gram = products.gram(self.X)

    def _goal(self, workers: Workers) -> Goal:
        l1 = 1 / self.gamma
        return Goal(l1, l1 * (1 - self.tau) / self.tau, self.tolerance, workers.stop)

    def _screening_pays(self) -> bool:
        """Whether the processor, the size and a trial on a thousand rows speak for it."""
        if not rough_gram.LANES or len(self.X) * self.X.size < MIN_SCREENED_COST:
            return False
        step = len(self.X) // 1000 + 1
        X, groups = self.X[::step].copy(), self.groups[::step].copy()
        G, tried = rough_gram.rough_gram(X), np.flatnonzero(groups >= 0)[::16]
        with Workers() as workers:
            problem = groups, UNSOLVED[0], self._goal(workers)
            rows = workers.map(lambda i: screening.solve_row(X, G, i, *problem), tried)
        # Near misses grow with the number of rows. The products within a support come from cache.
        checked = sum(step * misses + len(support) ** 2 / 16 for support, *_, misses in rows)
        return checked <= MAX_CHECKED * len(self.X) * len(rows)

    def solve(
        self, keep: Array | None = None, start: sparse.csr_matrix | None = None
    ) -> sparse.csr_matrix:
        """Solve among the rows where `keep` is true, trying the supports of `start` first."""
        n = len(self.X)
        groups = self.groups if keep is None else np.where(keep, self.groups, np.int32(-1))
        supports = [UNSOLVED[0]] * n
        if start is not None:
            used = np.split(start.indices.astype(np.int32), start.indptr[1:-1])
            supports = [support[groups[support] >= 0] for support in used]
        search = None if self.gram.size else products.Search(self.X, groups, self.device)
        solved = [UNSOLVED] * n

        def from_gram(i: int) -> Row:
            if self.screened:
                return screening.solve_row(self.X, self.gram, i, groups, supports[i], goal)[:3]
            return active_set.solve_row(self.gram, i, groups, supports[i], goal)

        with Workers() as workers:
            goal, blocks = self._goal(workers), row_blocks(np.flatnonzero(groups >= 0), self.X)
            for block in progress(blocks, "Self-representation"):
                if search:
                    rows = self._by_search(search, block, supports, workers)
                else:
                    rows = workers.map(from_gram, block, 16)
                for i, row in zip(block, rows, strict=True):
                    solved[i] = row
        if failed := sum(not row[2] for row in solved):
            raise ValueError(f"{failed} rows did not converge. Lower gamma, or raise tau.")
        return _stack(solved, n)

    def _by_search(
        self, search: products.Search, block: Array, supports: list[Array], workers: Workers
    ) -> list[Row]:
        """The rounds of `active_set.descend`, with one matrix product a round for the block."""
        rows, todo, goal = [UNSOLVED] * len(block), np.arange(len(block)), self._goal(workers)
        cold = np.empty(0), np.empty((0, 0))

        def advance(k: int) -> None:
            r, i = todo[k], block[todo[k]]
            work = np.union1d(rows[r][0] if done else supports[i], indices[k, violating[k]])
            own = active_set.scaled(goal, largest[r])
            support, (values, _) = active_set.solve_on(self.X, False, i, work, own, cold)
            rows[r] = support, values, done + 1 < active_set.MAX_ROUNDS  # else none will check it

        for done in range(active_set.MAX_ROUNDS):
            Z = _stack([rows[r] for r in todo], len(self.X))
            sizes, indices = search.strongest(block[todo], Z, CANDIDATES + Z.nnz // len(todo))
            if not done:
                largest = sizes[:, 0].astype(float)
            violating = sizes > active_set.limit(goal, done) * largest[todo, None]
            workers.map(advance, np.flatnonzero(violating[:, 0]))
            if not (todo := todo[violating[:, 0]]).size:
                break
        return rows


def _stack(rows: Sequence[Row], width: int) -> sparse.csr_matrix:
    supports, values, _ = zip(*rows, strict=True)
    offsets = np.cumsum([0, *map(len, supports)])
    entries = (np.concatenate(values), np.concatenate(supports), offsets)
    return sparse.csr_matrix(entries, shape=(len(rows), width)).sorted_indices()
