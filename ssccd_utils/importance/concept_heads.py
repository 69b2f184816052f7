"""The rest of a network as a function of one number for each concept."""

import contextlib
import warnings
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import ArrayLike

from .._core.validation import Array, check_choice, check_int, to_numpy, to_tensor
from ..discovery import Concepts, Dictionary
from ..networks import Network
from ..subspaces.oblique import DependentSubspacesError, ObliqueSplit, orthonormal_blocks, stack
from .heads import Head, remembering
from .targets import Classes, Target

Bases = Sequence[ArrayLike] | ObliqueSplit
MAX_MEMORY = 2**28
_ROW_BYTES: "WeakKeyDictionary[Network, int]" = WeakKeyDictionary()  # measured once a network


def concept_head(
    network: Network,
    concepts: Concepts | Bases,
    image: object,
    target: Target,
    *,
    residual: str = "keep",
    split: str = "auto",
    clip: bool = False,
    max_memory: int = MAX_MEMORY,
    transfer: bool = False,
) -> tuple["ConceptHead", torch.Tensor]:
    """Turn one picture into a head f and coefficients u, for `attribute` and the metrics.

    The picture's features are split into one map for each concept and a residual. f(z) rescales
    concept i's whole map by zᵢ/uᵢ, leaves the residual alone and runs the rest of the network, so
    f(u) is the network's own output. Just before pooling and a linear classifier, f is affine.

    For a dictionary, uᵢ is concept i's mean coefficient over the locations; PCA's mean vector is
    never rescaled. Where uᵢ = 0 there is nothing to rescale, and zᵢ adds zᵢvᵢ at every location.
    For a subspace, uᵢ = 1.

    Parameters
    ----------
    network : Network
        Cut at the layer in which the concepts were found; any layer will do.
    concepts : fitted discovery method, list of (F, d) bases, or ObliqueSplit
        `su.subspaces.ObliqueSplit(bases)` factors subspaces once for many pictures.
    image : one picture, in any form that `load_images` accepts
    target : a class, a pair of classes or a function
        As in `concept_relevance`; for example ``lambda logits: logits.softmax(1)[:, 569]``.
    residual : {"keep", "drop"}
        Hold the residual fixed, or explain only the reconstruction from the concepts.
    split : {"auto", "oblique", "nearest"}
        How subspaces share a feature vector. "oblique" is the unique split of `decompose_logit`,
        and refuses subspaces that (nearly) intersect. "nearest" gives each location to the
        nearest subspace alone, by orthogonal projection. "auto" is "oblique" where that is
        possible, and else "nearest" with a warning. Dictionaries do not use it.
    clip : bool
        Stop the edited features at zero, for a layer that ends in a ReLU. Subtracting a concept
        otherwise makes some of them negative, and part of what the output loses is then damage
        from values that the network never sees. With it, f is not affine at the last layer.
    max_memory : int
        Bytes of activations in one batch, from which `head.batch_size` is set. It is never more
        than the network's `batch_size`.
    transfer : bool
        As in `Concepts.locate`.

    Returns
    -------
    head : callable
        Differentiable, from a torch tensor (B, k) on any device to (B,).
    u : (1, k) torch tensor
    """
    check_choice(residual, "residual", ("keep", "drop"))
    check_choice(split, "split", ("auto", "oblique", "nearest"))
    max_memory = check_int(max_memory, "max_memory")
    images = network.see(image)
    if isinstance(concepts, Concepts):
        concepts._check_fitted()
        if not transfer:
            concepts._check_same(network, "These concepts were found in")
    rest, score = network.head(images), Classes(network.class_names).score(target)
    features = network.features(images)[0]
    vectors = features.reshape(-1, features.shape[-1])
    if clip and features.min() < 0:
        raise ValueError(
            f"clip=True needs a layer whose features are never negative, but {network.layer!r} "
            f"goes down to {features.min():.3g}. Choose a layer that ends in a ReLU, or clip=False."
        )

    if isinstance(concepts, Dictionary):
        coefficients = concepts.transform(vectors).astype(np.float64)
        reconstruction = concepts.inverse_transform(coefficients)
        u, shapes = _means_and_shapes(coefficients)
        directions, owner = concepts.components_, np.arange(len(u))
    else:
        bases = concepts.bases_ if isinstance(concepts, Concepts) else concepts
        shapes, directions, owner = _subspace_coordinates(vectors, bases, split)
        u, reconstruction = np.ones(owner[-1] + 1), shapes @ directions

    start = features if residual == "keep" else reconstruction.reshape(features.shape)
    with torch.inference_mode(False):  # gradients must be able to pass through these
        arrays = (start, u, shapes, directions)
        grid, own, maps, axes = (to_tensor(x).float().to(network.device) for x in arrays)
        owners = to_tensor(owner, network.device)

    def run(z: torch.Tensor) -> torch.Tensor:
        change = ((z.to(own) - own)[:, None, owners] * maps) @ axes
        edited = grid + change.reshape(-1, *grid.shape)
        return to_tensor(score(rest(edited.relu() if clip else edited)))

    if network not in _ROW_BYTES:
        _ROW_BYTES[network] = _measure_row(rest, grid)
    batch_size = max(1, min(max_memory // _ROW_BYTES[network], network.batch_size))
    return ConceptHead(run, len(u), batch_size), torch.tensor(u[None], dtype=torch.float32)


class ConceptHead:
    """The function that `concept_head` returns. It runs `batch_size` rows at a time.

    It remembers outputs that needed no gradient, because the masking methods and the metrics
    keep asking for the same subsets.
    """

    def __init__(self, run: Head, k: int, batch_size: int):
        self._k, self.batch_size = k, batch_size
        self._run = lambda z: torch.cat([run(rows) for rows in to_tensor(z).split(batch_size)])
        self._recall = remembering(self._run)

    def __call__(self, z: ArrayLike) -> torch.Tensor:
        z = to_tensor(z)
        if z.ndim != 2 or z.shape[1] != self._k:
            raise ValueError(f"z must have shape (B, {self._k}), got {tuple(z.shape)}.")
        needs_gradient = z.requires_grad and torch.is_grad_enabled()
        outputs = self._run(z) if needs_gradient else self._recall(to_numpy(z.float()))
        return outputs.to(z.device).to(z.dtype if z.is_floating_point() else torch.float32)


def _measure_row(rest: Head, features: torch.Tensor) -> int:
    """Return the bytes that one row keeps for its gradient."""
    sizes = [2 * features.nbytes]

    def count(tensor: torch.Tensor) -> None:
        source = tensor if tensor._base is None else tensor._base
        if source.grad_fn is not None:  # weights are shared by all rows
            sizes.append(tensor.nbytes)

    hooks = torch.autograd.graph.saved_tensors_hooks(count, lambda nothing: nothing)
    # `rest` objects if the model passes no gradient, which the masking methods do not need.
    with torch.inference_mode(False), torch.enable_grad(), hooks, contextlib.suppress(ValueError):
        rest(features[None] + features.new_zeros((), requires_grad=True))
    return sum(sizes)


def _means_and_shapes(coefficients: Array) -> tuple[Array, Array]:
    """Write each column of coefficients (n, K) as its mean times a map of mean 1."""
    u, size = coefficients.mean(axis=0), np.abs(coefficients).mean(axis=0)
    zero = np.abs(u) <= np.finfo(np.float32).eps * size
    if (cancelled := np.flatnonzero(zero & (size > 0))).size:
        raise ValueError(
            f"The coefficients of concepts {cancelled.tolist()} cancel over this picture, so their "
            "mean is 0 and no mask can remove them. Pass concepts.bases_ to gate each whole map."
        )
    return np.where(zero, 0, u), np.where(zero, 1, coefficients / np.where(zero, 1, u))


def _subspace_coordinates(vectors: Array, bases: Bases, split: str) -> tuple[Array, Array, Array]:
    """Return coordinates (n, D), the directions (D, F) they refer to, and each one's concept."""
    oblique = bases if isinstance(bases, ObliqueSplit) else None
    blocks = [] if isinstance(bases, ObliqueSplit) else orthonormal_blocks(bases)
    basis, owner = (oblique.basis, oblique.owner) if oblique else stack(blocks)
    if len(basis) != vectors.shape[1]:
        raise ValueError(
            f"The network's features have width {vectors.shape[1]}, but the concepts were found "
            f"in features of width {len(basis)}. Use the same network and layer."
        )
    if split != "nearest":
        try:
            oblique = oblique or ObliqueSplit(blocks)
            return vectors @ oblique.dual.T, oblique.basis.T, oblique.owner
        except DependentSubspacesError as error:
            if split == "oblique":
                raise
            warnings.warn(
                f"{error} Each location goes to its nearest subspace instead; split='nearest' "
                "asks for that without this warning.",
                stacklevel=3,
            )
    coordinates = vectors @ basis
    nearest = (coordinates**2 @ (owner[:, None] == np.unique(owner))).argmax(axis=1)
    return coordinates * (owner == nearest[:, None]), basis.T, owner
