"""One object for "these concepts, on these pictures"."""

import copy
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from .._core.archives import State
from .._core.validation import Array, check_real, to_numpy
from ..data import as_images
from ..networks import Network
from .fitted import Fitted
from .grids import Size, allocate, blocks, check_size, upsample

_SAMPLE = 2**18  # pixels from which a coverage's level is read


class ConceptMaps:
    """Where each of K concepts lies in each of N pictures. `Concepts.locate` makes one.

    The figures, the explorer, relevance, flipping and localisation all take it, whatever the
    method. `maps[rows]` holds some of the pictures, and keeps the heat scale of them all.

    Parameters
    ----------
    concepts : a fitted discovery method
        The maps keep its present state, so fitting it again does not change them. Only its
        names are followed.
    images : N pictures, in any form that `load_images` takes
    features : (N, H, W, F)
        Their features.
    network : Network, optional
        What gave the features; relevance and flipping need it. Without one, a square grid is
        taken to cover the central square of each picture.

    Attributes
    ----------
    images : (N, 3, h, w) uint8 array
        What the network saw; see `Network.see`.
    scores : (N, H, W, K) array
        Larger is more. A cell is in a concept's mask where its score passes `concepts.cutoffs_`.
    scale : (2, K) array
        The scores at which heat is 0 and 1: each concept's median and its 99th percentile.
    """

    _per_picture: tuple[str, ...] = ("images", "features", "scores")

    def __init__(
        self, concepts: Fitted, images: object, features: ArrayLike, network: Network | None = None
    ) -> None:
        if concepts.segmented_:
            raise TypeError(
                f"{type(concepts).__name__} does not score a grid of features. Make its maps with "
                "concepts.locate(network, pictures)."
            )
        self.features = concepts._check_features(features, ndim=4)
        self._hold(concepts, images, concepts._apply(concepts._graded, self.features), network)

    def masks(self, size: Size = None, coverage: float | None = None) -> Array:
        """Say where each concept is active: (N, size, size, K) bool, or on the grid without `size`.

        Masks may overlap and leave gaps. They follow the method's own rule, unless `coverage`
        gives a share of all these pictures' pixels: then each concept gets that share, where it
        scores highest, which makes methods comparable. Pixels that tie at the edge are left out.
        """
        if coverage is None and not self._fitted.segmented_:
            return self._fitted.masks(self.features, size)
        shape = self.scores.shape[1:3] if size is None else check_size(size)
        masks = allocate(len(self), shape, self.scores.shape[-1], bool)
        # A segment's score is positive inside its concept.
        levels = 0 if coverage is None else self._levels(coverage, shape)
        for rows in blocks(masks.shape):
            masks[rows] = self._pixels(rows, shape) > levels
        return masks

    @property
    def concepts(self) -> Fitted:
        """The concepts, as they were fitted when the maps were made."""
        unchanged = self._source.bases_ is self._fitted.bases_
        return self._source if unchanged else self._fitted

    @property
    def closeness(self) -> Array:
        """Each picture's best score for each concept, (N, K)."""
        return self.scores.max(axis=(1, 2))

    @property
    def active(self) -> Array:
        """Whether each picture has any cell in each concept's mask, (N, K) bool."""
        return np.asarray(self.masks().any(axis=(1, 2)))

    @cached_property
    def heat(self) -> Array:
        """The scores on `scale`, clipped to [0, 1]. It compares pictures, not concepts."""
        low, high = self.scale
        return ((self.scores - low) / np.where(high > low, high - low, 1)).clip(0, 1)

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, rows: ArrayLike | slice) -> "ConceptMaps":
        if not isinstance(rows, slice):
            rows = np.atleast_1d(np.arange(len(self))[to_numpy(rows)])
        part = copy.copy(self)
        vars(part).pop("heat", None)
        for name in self._per_picture:
            setattr(part, name, getattr(self, name)[rows])
        return part

    def __repr__(self) -> str:
        count, height, width, k = self.scores.shape
        return f"ConceptMaps({k} concepts on {count} pictures, on a {height} x {width} grid)"

    def _state(self) -> State:
        return {name: getattr(self, name) for name in (*self._per_picture, "scale")}

    @classmethod
    def _restore(cls, concepts: Fitted, state: State) -> "ConceptMaps":
        maps = cls.__new__(cls)
        vars(maps).update({name: state[name] for name in (*cls._per_picture, "scale")})
        maps._source, maps._fitted, maps.network = concepts, copy.copy(concepts), None
        return maps

    def _hold(
        self, concepts: Fitted, images: object, scores: Array, network: Network | None
    ) -> None:
        self._source, self._fitted, self.network = concepts, copy.copy(concepts), network
        self.images, self.scores = _as_seen(images, scores, network), scores
        if len(self.images) != len(scores):
            raise ValueError(
                f"features must have shape ({len(self)}, H, W, F), one map a picture; it has "
                f"{len(scores)} maps for {len(self)} images."
            )
        low, high = np.quantile(scores, [0.5, 0.99], axis=(0, 1, 2))
        rare = high <= low  # a concept that is hardly ever on
        self.scale = np.array([low, np.where(rare, scores.max(axis=(0, 1, 2)), high)], scores.dtype)

    def _levels(self, coverage: float, shape: tuple[int, int]) -> Array | float:
        """The score (K,) that this share of the pixels passes, read from a sample of them."""
        if check_real(coverage, "coverage", 0, 1, open_low=True) == 1:
            return -np.inf
        count, pixels = self.scores.shape[-1], len(self) * shape[0] * shape[1]
        # A stride with no factor in common with the sides does not keep to a few columns.
        stride = next(s for s in range(-(-pixels // _SAMPLE), pixels + 2) if np.gcd(s, pixels) == 1)
        sample = [
            self._pixels(rows, shape).reshape(-1, count)[::stride].copy()
            for rows in blocks((len(self), *shape, count))
        ]
        return np.quantile(np.concatenate(sample), 1 - coverage, axis=0)

    def _pixels(self, rows: slice, shape: tuple[int, int]) -> Array:
        return upsample(self.scores[rows], shape)


def _as_seen(images: object, scores: Array, network: Network | None) -> Array:
    """The part of each picture that the grid covers, as uint8 (N, 3, h, w)."""
    if network is not None:
        return network.see(images)
    if scores.shape[1] != scores.shape[2]:
        return as_images(images)
    if isinstance(images, np.ndarray | Tensor) and images.ndim > 1:
        images = as_images(images)
        return as_images(images, min(images.shape[2:]))
    return as_images(images, 224)
