"""Large matrix products, on the GPU when there is one. They are most of the work of a fit."""

import numpy as np
import torch
from scipy import sparse

from .._core.devices import Device, pick_device
from .._core.validation import Array, to_numpy, to_tensor

Matrix = Array | torch.Tensor
TILE = 1024


def place(values: Array, device: Device) -> Matrix:
    """Put a large array where its products are to run. On the CPU it is not copied."""
    chosen = pick_device(device, torch.float64 if values.dtype == np.float64 else torch.float32)
    return values if chosen.type == "cpu" else to_tensor(values, chosen)


def multiply(left: Matrix, right: Matrix) -> torch.Tensor:
    """Return left @ right, computed and left on the device of the factor that was placed.

    The CPU's products are NumPy's, which are faster than torch's on AMD's processors.
    """
    placed = left if isinstance(left, torch.Tensor) else right
    if not isinstance(placed, torch.Tensor):
        return torch.from_numpy(np.matmul(left, right))
    a, b = (to_tensor(factor).to(placed.dtype).to(placed.device) for factor in (left, right))
    # Autocast leaves alone a product that is given its output.
    return torch.matmul(a, b, out=a.new_empty((*a.shape[:-1], b.shape[-1])))


def product(left: Matrix, right: Matrix) -> Array:
    """Return `multiply(left, right)` as a NumPy array."""
    return to_numpy(multiply(left, right))


def row_lengths(vectors: Array) -> Array:
    """Return the lengths (...) of vectors (..., F), without an array of their squares."""
    return np.sqrt(np.einsum("...f,...f->...", vectors, vectors))


def gram(X: Array) -> Array:
    """Return X @ X.T, computing one half and mirroring it."""
    result = np.empty((len(X), len(X)), X.dtype)
    for i in range(0, len(X), TILE):
        for j in range(i, len(X), TILE):
            tile = result[i : i + TILE, j : j + TILE]
            np.matmul(X[i : i + TILE], X[j : j + TILE].T, out=tile)
            if j > i:
                torch.from_numpy(result)[j : j + TILE, i : i + TILE] = torch.from_numpy(tile).T
    return result


def cuda_rounds() -> bool:
    """Whether CUDA is set to TF32. Torch's older switch raises once its newer one has been used."""
    matmul = torch.backends.cuda.matmul
    if hasattr(torch.backends, "fp32_precision"):
        return matmul.fp32_precision == "tf32"
    return matmul.allow_tf32


class Search:
    """Finds the rows of X (n, F) that correlate most with residuals. Only those leave the device.

    The products keep X's precision. Torch may be set to round float32 ones to ten bits or fewer, so
    the CPU uses NumPy, and a GPU that is set so uses float64.
    """

    def __init__(self, X: Array, groups: Array, device: torch.device) -> None:
        self.X, self.vectors, self.groups = X, place(X, device), to_tensor(groups, device)
        if device.type == "cuda" and cuda_rounds():
            self.vectors = to_tensor(self.vectors).double()

    def strongest(self, rows: Array, Z: sparse.csr_matrix, count: int) -> tuple[Array, Array]:
        """For X[rows] - Z @ X, return the `count` largest sizes of correlations, and their indices.

        A row's support, its own group and the negative groups count as 0.
        """
        residuals, device = self.X[rows] - Z.astype(self.X.dtype) @ self.X, self.groups.device
        sizes = multiply(residuals, self.vectors.T)
        own = self.groups[to_tensor(rows, device), None]
        sizes.abs_().mul_(self.groups >= 0).masked_fill_(own == self.groups, 0)
        sizes[tuple(to_tensor(index.astype(int), device) for index in Z.nonzero())] = 0
        largest, indices = sizes.topk(min(count, len(self.X)))
        return to_numpy(largest), to_numpy(indices.int())
