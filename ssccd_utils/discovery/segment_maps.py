"""Concept maps that are scored segment by segment, as ACE's are."""

from collections.abc import Iterable

import numpy as np

from .._core.validation import Array
from ..networks import Network
from .fitted import Fitted
from .grids import nearest
from .maps import ConceptMaps


class SegmentMaps(ConceptMaps):
    """Maps whose masks keep the outlines of the segments, at any size.

    `scored` gives each picture's bool segments (M, S, S), which may overlap, and their scores
    (M, K), which are positive inside a concept. Pixels that lie in the same segments form a piece;
    a picture is stored as the number of each pixel's piece and a table of the pieces' scores.
    """

    _per_picture = (*ConceptMaps._per_picture, "_pieces", "_tables")

    def __init__(
        self,
        concepts: Fitted,
        images: Array,
        features: Array,
        network: Network,
        scored: Iterable[tuple[Array, Array]],
    ) -> None:
        self.features = features
        self._pieces = np.empty((len(images), *images.shape[2:]), np.int32)
        tables = []
        scores = np.empty((*features.shape[:3], concepts.n_concepts_), np.float32)
        for n, (segments, values) in enumerate(scored):
            members = segments.reshape(len(segments), -1).T
            _, first, piece = np.unique(
                np.packbits(members, axis=1), axis=0, return_index=True, return_inverse=True
            )
            floor = min(values.min(), 0)  # for a pixel that lies in no segment
            table = [values[inside].max(axis=0, initial=floor) for inside in members[first]]
            self._pieces[n] = piece.reshape(images.shape[2:])
            tables.append(np.array(table, np.float32))
            scores[n] = _cell_medians(tables[n][self._pieces[n]], features.shape[1:3])
        most = max(map(len, tables))
        self._tables = np.array([np.resize(table, (most, table.shape[1])) for table in tables])
        self._hold(concepts, images, scores, network)

    def _pixels(self, rows: slice, shape: tuple[int, int]) -> Array:
        if shape == self.scores.shape[1:3]:
            return self.scores[rows]
        pieces = nearest(self._pieces[rows], shape)
        return np.stack([t[piece] for t, piece in zip(self._tables[rows], pieces, strict=True)])


def _cell_medians(pixels: Array, grid: tuple[int, int]) -> Array:
    """Reduce (S, S, K) to (H, W, K) by the upper median: positive if half of the pixels are."""
    down, across = (
        [slice(i * side // cells, -(-(i + 1) * side // cells)) for i in range(cells)]
        for side, cells in zip(pixels.shape[:2], grid, strict=True)
    )
    return np.array(
        [[np.quantile(pixels[y, x], 0.5, (0, 1), method="higher") for x in across] for y in down]
    )
