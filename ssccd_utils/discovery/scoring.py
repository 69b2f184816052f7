"""Scores that compare a concept with the others at the same location."""

import numpy as np
from numpy.typing import ArrayLike

from .._core.validation import Array, check_array
from ..subspaces.products import row_lengths


def margin(maps: ArrayLike) -> Array:
    """Replace each score in (..., K) by its lead over the best of the other K - 1 concepts."""
    maps = check_array(maps, "maps")
    if maps.ndim == 0 or maps.shape[-1] < 2:
        raise ValueError(f"A margin needs at least 2 concepts on the last axis, got {maps.shape}.")
    ordered = np.sort(maps, axis=-1)
    second, best = ordered[..., -2:-1], ordered[..., -1:]
    return maps - np.where(maps == best, second, best)


def contrast(cosines: Array, vectors: Array, background: Array) -> Array:
    """Average each cosine's margin and its lead over the cosine to the line of `background`.

    `cosines` is (..., K), `vectors` (..., F) and `background` (F,). With one concept there is no
    margin, and the lead over the background stands alone.
    """
    lengths = row_lengths(vectors) * np.linalg.norm(background)
    usual = np.abs(vectors @ background.astype(vectors.dtype)) / np.where(lengths > 0, lengths, 1)
    lead = (cosines - usual[..., None]).astype(cosines.dtype)
    return lead if cosines.shape[-1] == 1 else (lead + margin(cosines)) / 2
