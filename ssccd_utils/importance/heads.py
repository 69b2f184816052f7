"""Calling a head on many points: in batches, and each distinct mask once.

A head is a function from a torch tensor of coefficients (B, k) to outputs (B,) that treats each
row on its own.
"""

import copy
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import ArrayLike

from .._core.progress import progress
from .._core.validation import Array, check_array, check_int, to_numpy, to_tensor

Head = Callable[[torch.Tensor], torch.Tensor]

MAX_EXACT_CONCEPTS = 20
MAX_ENTRIES = 2**26  # the points or masks for one row of u hold at most this many numbers
BATCH_SIZE = 1024
_REMEMBERED = 4096


class Probe:
    """A head, the coefficients (N, k) to explain, and the baseline that stands for "removed"."""

    def __init__(
        self, head: Head, u: ArrayLike, baseline: ArrayLike = 0.0, batch_size: int | None = None
    ):
        if not callable(head):
            raise TypeError(f"head must be a function from (B, k) to (B,), got {head!r}.")
        checked = check_array(u, "u (a row of coefficients for each picture)", ndim=2)
        if checked.size == 0:
            raise ValueError(f"u is empty: its shape is {checked.shape}.")
        if isinstance(u, torch.Tensor) and u.is_floating_point():
            self.u = u.detach()
        else:
            self.u = to_tensor(checked)
        if isinstance(head, torch.nn.Module):
            self.u = self.u.to(next(head.parameters(), self.u).device)
        start = check_array(baseline, "baseline")
        if start.shape not in ((), checked.shape[1:], (1, checked.shape[1]), checked.shape):
            raise ValueError(
                f"baseline must be a number or have shape {checked.shape[1:]} or {checked.shape}, "
                f"got shape {start.shape}."
            )
        self.baseline = self.tensor(start).expand_as(self.u)
        self.head = head
        self.k = checked.shape[1]
        if batch_size is None:
            batch_size = getattr(head, "batch_size", BATCH_SIZE)
        self.batch_size = check_int(batch_size, "batch_size")

    def tensor(self, values: Array) -> torch.Tensor:
        """Return `values` in the dtype and on the device of u."""
        return to_tensor(values).reshape(values.shape).to(self.u)

    def rows(self, start: int, stop: int) -> "Probe":
        """Return the same probe for some rows of u."""
        part = copy.copy(self)
        part.u, part.baseline = self.u[start:stop], self.baseline[start:stop]
        return part

    def outputs(self, masks: Array) -> Array:
        """Return the outputs (N, M) under masks (M, k), or under a set for each row (N, M, k)."""
        n = len(self.u)
        if masks.ndim == 3:
            return np.concatenate([self.rows(i, i + 1).outputs(masks[i]) for i in range(n)])
        # Masking a concept that sits at its baseline changes nothing.
        masks = masks * to_numpy((self.u != self.baseline).any(dim=0))
        first, inverse = _distinct(masks)
        values = np.empty(n * len(first))
        with torch.no_grad():
            for start in progress(range(0, len(values), self.batch_size), "Masking"):
                stop = min(start + self.batch_size, len(values))
                row, column = np.divmod(np.arange(start, stop), len(first))
                keep = self.tensor(masks[first[column]])
                points = torch.lerp(self.baseline[row], self.u[row], keep)
                values[start:stop] = to_numpy(self._call(points))
        return _finite(values, "outputs").reshape(n, -1)[:, inverse]

    def gradients(self, points: torch.Tensor) -> Array:
        """Return the head's gradient at each of `points` (..., k)."""
        pieces = []
        with torch.inference_mode(False), torch.enable_grad():
            batches = points.reshape(-1, self.k).split(self.batch_size)
            for batch in progress(batches, "Gradients") if len(batches) > 1 else batches:
                z = batch.clone().requires_grad_()
                output = self._call(z.clone())  # the head may write into its argument
                gradient = None
                if output.requires_grad:
                    (gradient,) = torch.autograd.grad(output.sum(), z, allow_unused=True)
                if gradient is None:
                    raise ValueError(
                        "No gradient reaches the head's argument. Compute the head with torch, "
                        "without detach or no_grad, or use a method that needs no gradient, "
                        "such as 'occlusion'."
                    )
                pieces.append(to_numpy(gradient))
        gradients = np.concatenate(pieces, dtype=np.float64)
        return _finite(gradients, "gradients").reshape(points.shape)

    def _call(self, points: torch.Tensor) -> torch.Tensor:
        output = to_tensor(self.head(points))
        if output.shape not in ((len(points),), (len(points), 1)):
            raise ValueError(
                f"head must return one number a row: for shape {tuple(points.shape)} it returned "
                f"{tuple(output.shape)}. Pick one class, as in lambda z: model(z)[:, target]."
            )
        return output.reshape(-1)


def masked_outputs(
    head: Head,
    u: ArrayLike,
    masks: ArrayLike,
    baseline: ArrayLike = 0.0,
    batch_size: int | None = None,
) -> Array:
    """Evaluate f(baseline + m ⊙ (u − baseline)) for each row of `u` and each mask m.

    Masks that give the same point are evaluated once.

    Parameters
    ----------
    head : callable
        From a torch tensor (B, k) to (B,), called in the dtype of `u`.
    u : (N, k) array
    masks : (M, k) or (N, M, k) array
        1 keeps a concept, 0 removes it, and a value between fades it.
    baseline : number, (k,) or (N, k) array
        The coefficient of a removed concept.
    batch_size : int, optional
        Rows in one call of the head: by default `head.batch_size` if it has one, else 1,024.

    Returns
    -------
    (N, M) float64 array
    """
    probe = Probe(head, u, baseline, batch_size)
    masks = to_numpy(masks)
    if masks.dtype != bool:
        masks = check_array(masks, "masks")
    n, k = probe.u.shape
    if masks.ndim < 2 or masks.shape[-1] != k or masks.shape[:-2] not in ((), (n,)):
        raise ValueError(f"masks must have shape (M, {k}) or ({n}, M, {k}), got {masks.shape}.")
    return probe.outputs(masks) if masks.size else np.empty((n, 0))


def all_masks(k: int) -> Array:
    """Return all masks of k concepts, (2**k, k) bool. Row j keeps concept i if bit i of j is set.

    More than 20 concepts are refused.
    """
    if check_int(k, "k") > MAX_EXACT_CONCEPTS:
        raise ValueError(
            f"An exact method evaluates all 2**k subsets and is limited to k = "
            f"{MAX_EXACT_CONCEPTS} concepts; got k = {k}. Use fewer concepts or a sampling method."
        )
    numbers = np.arange(2**k, dtype="<u4").view(np.uint8).reshape(-1, 4)
    return np.unpackbits(numbers, axis=1, count=k, bitorder="little").view(bool)


def check_size(n_points: int, k: int) -> None:
    """Refuse more points or masks than one row of u may have."""
    if n_points * k > MAX_ENTRIES:
        raise ValueError(
            f"{n_points:,} points of {k:,} concepts exceed the limit of {MAX_ENTRIES:,} numbers. "
            "Use fewer concepts, samples or subsets."
        )


def remembering(function: Callable[[Array], torch.Tensor]) -> Callable[[Array], torch.Tensor]:
    """Wrap a function of a batch, so that it is not run again on a row that it recently had."""
    known: dict[bytes, Array] = {}

    @torch.no_grad()
    def recall(rows: Array) -> torch.Tensor:
        if len(known) > _REMEMBERED:
            known.clear()
        keys = [(np.packbits(row) if rows.dtype == bool else row).tobytes() for row in rows]
        if new := {key: index for index, key in enumerate(keys) if key not in known}:
            known.update(zip(new, to_numpy(function(rows[list(new.values())])), strict=True))
        return to_tensor([known[key] for key in keys])

    return recall


def _distinct(masks: Array) -> tuple[Array, Array]:
    """Return where each distinct row first occurs, and which of those each row is."""
    packed = np.ascontiguousarray(np.packbits(masks, axis=1) if masks.dtype == bool else masks)
    keys = packed.view(f"V{packed.shape[1] * packed.itemsize}").ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first, inverse


def _finite(values: Array, what: str) -> Array:
    if not np.isfinite(values).all():
        raise ValueError(
            f"The head's {what} are NaN or infinite at some of the points tried. It must be "
            "defined between the baseline and u; choose another baseline if it is not."
        )
    return values
