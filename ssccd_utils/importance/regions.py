"""The part of a picture, or of its feature grid, that each concept claims."""

from collections.abc import Iterator

import numpy as np

from .._core.validation import Array, to_numpy
from ..discovery import ConceptMaps, Concepts
from ..discovery.grids import to_cells
from ..networks import Network
from .replacing import Replacer

Located = Concepts | ConceptMaps | Array | None
CHUNK = 64  # pictures whose features are held at a time


class Regions:
    """Pictures and their concepts' masks, from any of the forms that relevance and flipping take.

    These are a `ConceptMaps` alone; or a network, pictures, and fitted concepts, their maps or
    bool masks. Pictures come one at a time, so that the masks of all are never held together.
    """

    def __init__(self, network: Network | ConceptMaps, concepts: Located, images: object) -> None:
        if isinstance(network, ConceptMaps):
            if concepts is not None or images is not None:
                raise TypeError("After ConceptMaps, give the other arguments by name: target=...")
            if network.network is None:
                raise ValueError("These maps have no network; make them with concepts.locate.")
            concepts, network = network, network.network
        if isinstance(concepts, ConceptMaps) and images is None:
            images = concepts.images
        if not isinstance(network, Network) or concepts is None or images is None:
            raise TypeError("Give ConceptMaps, or else a Network, concepts and images.")
        self.network, self.images = network, network.see(images)
        if isinstance(concepts, ConceptMaps):
            if not np.array_equal(concepts.images, self.images):
                raise ValueError("The maps are of other pictures than those the network is given.")
            self.count = concepts.scores.shape[-1]
        elif isinstance(concepts, Concepts):
            self.count = concepts.n_concepts_
        else:
            concepts = to_numpy(concepts)
            if concepts.dtype != bool or concepts.ndim != 4 or len(concepts) != len(self.images):
                raise self._unfit(concepts)
            self.count = concepts.shape[-1]
        self.source = concepts

    def at_coverage(self, coverage: float) -> "Regions":
        """The same pictures, with masks that each cover this share of the pixels."""
        maps = self._found(slice(None))
        if not isinstance(maps, ConceptMaps):
            raise ValueError("coverage needs graded scores: give ConceptMaps, not ready masks.")
        return Regions(self.network, maps.masks(self.network.shape, coverage), self.images)

    def each(self, on_grid: bool = False) -> Iterator[tuple[Replacer, Array]]:
        """Yield each picture with its bool masks (K, h, w), over its pixels or its layer's grid."""
        network = self.network
        head = network.head(self.images[0]) if on_grid and not network.bypassed else None
        for start in range(0, len(self.images), CHUNK):
            rows = slice(start, start + CHUNK)
            images, found = self.images[rows], self._found(rows)
            features, shape = None, network.shape
            if on_grid:
                if isinstance(found, ConceptMaps) and found.network is network:
                    features = found.features
                else:
                    features = network.features(images)
                shape = features.shape[1:3]
            # All at once: after each product, NumPy's threads would spin and hold up the model's.
            if on_grid and isinstance(found, ConceptMaps) and found.scores.shape[1:3] == shape:
                found = found.masks()
            for n, image in enumerate(images):
                one = found[n : n + 1]
                masks = one.masks(network.shape) if isinstance(one, ConceptMaps) else one
                if masks.shape[1:3] == network.shape != shape:
                    masks = to_cells(masks, shape)
                elif masks.shape[1:3] != shape:
                    raise self._unfit(np.asarray(self.source))
                replacer = Replacer(network, image, None if features is None else features[n], head)
                yield replacer, np.ascontiguousarray(masks[0].transpose(2, 0, 1))

    def _found(self, rows: slice) -> ConceptMaps | Array:
        if isinstance(self.source, Concepts):
            return self.source.locate(self.network, self.images[rows])
        return self.source[rows]

    def _unfit(self, masks: Array) -> ValueError:
        return ValueError(
            f"concepts must be a fitted discovery method, or bool masks for {len(self.images)} "
            f"pictures, (N, {str(self.network.shape)[1:-1]}, K); got {masks.dtype} {masks.shape}."
        )
