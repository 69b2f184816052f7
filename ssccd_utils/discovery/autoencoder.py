"""Concepts as the code of a small autoencoder."""

from dataclasses import KW_ONLY, dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from .._core.devices import Device
from .._core.progress import progress
from .._core.validation import (
    Array,
    RandomState,
    as_rng,
    check_int,
    check_real,
    to_numpy,
    to_tensor,
)
from ..subspaces.products import place, product
from .dictionary import Dictionary, median_thresholds, truncated_svd

HIDDEN_WIDTHS = (128, 64)


@dataclass(repr=False, eq=False)
class SparseAutoencoder(Dictionary):
    """Minimise ‖A − ψ(A)Vᵀ‖² over a network ψ and unconstrained directions V.

    As in Fel et al. (2023, appendix E), ψ is three blocks of dense layer, batch normalisation
    and ReLU, of widths 128, 64 and `n_concepts`; V starts from the truncated SVD; and Adam trains
    both. There is no sparsity penalty: the zeros come from the last ReLU. The paper leaves the
    length of training and the batch size open, so those defaults are ours.

    After training, directions are scaled to unit length. A mask keeps coefficients above their
    median over the training vectors in which that concept is largest.

    Parameters
    ----------
    n_concepts : int
        The width of the code; the paper's is 10.
    n_steps, batch_size, learning_rate
        Adam's number of updates, vectors an update, and step size.
    device : str, torch.device or None
        Where to train and to encode; by default the GPU if there is one.
    random_state : int, generator or None
        Seeds the starting weights and the batches.

    Attributes
    ----------
    weights_, biases_ : lists of three arrays
        The encoder with its batch normalisation folded in: h ← ReLU(h @ weight + bias).
    losses_ : (n_steps,) array
        Each batch's mean squared error, relative to the mean square of the features.
    """

    n_concepts: int = 10
    _: KW_ONLY
    n_steps: int = 800
    batch_size: int = 256
    learning_rate: float = 1e-3
    device: Device = None
    random_state: RandomState = None

    def _fit(self, features: Array) -> None:
        n_steps = check_int(self.n_steps, "n_steps")
        batch_size = check_int(self.batch_size, "batch_size", minimum=2)
        rate = check_real(self.learning_rate, "learning_rate", low=0, open_low=True)
        A = self._training_vectors(features)
        placed, rng = place(A, self.device), as_rng(self.random_state)
        device = placed.device if isinstance(placed, torch.Tensor) else "cpu"

        # Adam's steps have a fixed size, so training sees features whose mean square is one.
        scale = float(np.sqrt(np.einsum("nf,nf->n", A, A).mean(dtype=np.float64) / A.shape[1]))
        U, directions = truncated_svd(placed, self.n_concepts, rng)
        # Batch normalisation makes codes of size one, so V carries each component's size.
        start = directions * np.sqrt((U**2).mean(axis=0))[:, None] / scale
        with torch.inference_mode(False), torch.enable_grad():
            Vt = torch.tensor(start, dtype=torch.float32, device=device, requires_grad=True)
            encoder = _encoder((A.shape[1], *HIDDEN_WIDTHS, self.n_concepts), rng).to(device)
            optimizer = torch.optim.Adam([*encoder.parameters(), Vt], lr=rate, foreach=True)
            losses = torch.empty(n_steps, device=device)
            for step in progress(range(n_steps), "Training the autoencoder"):
                batch = to_tensor(placed[rng.integers(len(A), size=batch_size)] / scale).float()
                loss = nn.functional.mse_loss(encoder(batch) @ Vt, batch)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                losses[step] = loss.detach()
        if not losses.isfinite().all():
            raise ValueError(f"Training diverged with learning_rate={rate:g}; use a smaller one.")

        weights, biases = ([a.astype(A.dtype) for a in arrays] for arrays in _fold(encoder))
        components = to_numpy(Vt).astype(A.dtype) * scale
        lengths = np.linalg.norm(components, axis=1)
        weights[0] /= scale
        weights[-1] *= lengths
        biases[-1] *= lengths
        self._set_components(components / np.where(lengths > 0, lengths, 1)[:, None])
        self.weights_, self.biases_, self.losses_ = weights, biases, to_numpy(losses)
        self.thresholds_ = median_thresholds(self._scores(A))

    def _scores(self, vectors: Array) -> Array:
        for weight, bias in zip(self.weights_, self.biases_, strict=True):
            vectors = np.maximum(product(place(vectors, self.device), weight) + bias, 0)
        return vectors


def _encoder(widths: tuple[int, ...], rng: np.random.Generator) -> nn.Sequential:
    """Build ψ with weights drawn from `rng`, leaving torch's global generator as it was."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        # The normalisation subtracts the mean, which would cancel a dense layer's bias.
        dense = nn.Linear(inputs, outputs, bias=False, device="meta")
        start = rng.uniform(-1, 1, (outputs, inputs)) / np.sqrt(inputs)
        dense.weight = nn.Parameter(torch.from_numpy(start))
        layers += [dense, nn.BatchNorm1d(outputs), nn.ReLU()]
    return nn.Sequential(*layers).float()


def _fold(encoder: nn.Sequential) -> tuple[list[Array], list[Array]]:
    """Merge each dense layer with the normalisation after it, which is affine once trained."""
    dense = [layer for layer in encoder.eval() if isinstance(layer, nn.Linear)]
    norms = [layer for layer in encoder if isinstance(layer, nn.BatchNorm1d)]
    merged = list(map(nn.utils.fuse_linear_bn_eval, dense, norms))
    return [to_numpy(m.weight).T.copy() for m in merged], [to_numpy(m.bias).copy() for m in merged]
