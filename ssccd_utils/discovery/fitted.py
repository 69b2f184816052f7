"""What concepts do with features alone: fit, score, mask and keep their names."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from .._core.archives import State
from .._core.validation import Array, check_array, check_int, to_tensor
from ..networks import Network
from .grids import Size, resized, upsample

FittedT = TypeVar("FittedT", bound="Fitted")
# Past these magnitudes, or below their inverses, sums of squares leave the range of the type.
LARGEST = {"float32": 1e14, "float64": 1e60}


class Fitted(BaseEstimator, ABC):
    """The part of `Concepts` that runs no network, and on which `ConceptMaps` draws."""

    bases_: list[Array]
    thresholds_: Array
    names_: list[str]
    suggestions_: list[list[str]] | None = None
    found_in_: Array | None = None
    segmented_ = False  # whether the concepts score segments, which features alone do not give
    _saved_network: State | None = None

    @abstractmethod
    def _fit(self, features: Array) -> None:
        """Set `bases_`, `thresholds_` and any other fitted state from checked features."""

    @abstractmethod
    def _scores(self, vectors: Array) -> Array:
        """Map checked vectors (n, F) to scores (n, K)."""

    def fit(self: FittedT, features: ArrayLike, y: object = None) -> FittedT:
        """Find the concepts in `features`, (N, H, W, F) or (n, F), and return this object.

        `y` is ignored; scikit-learn's pipelines pass one.
        """
        if isinstance(y, Network):
            call = f"{type(self).__name__.lower()}.discover(network, pictures)"
            raise TypeError(f"fit takes features. For pictures, use {call}.")
        features = check_array(features, "features", ndim=(2, 4))
        if features.size == 0:
            raise ValueError(f"features is empty: its shape is {features.shape}.")
        _check_scale(features, fitting=True)
        self._fit(features)
        return self._start_afresh(features)

    def transform(self, features: ArrayLike, size: Size = None) -> Array:
        """Score each location, (N, H, W, K); larger means more of the concept.

        With `size`, the maps are upsampled bilinearly to that many pixels.
        """
        return upsample(self._apply(self._scores, self._check_features(features)), size)

    def fit_transform(self, features: ArrayLike, y: object = None) -> Array:
        """Fit, and return the scores of the same features."""
        return self.fit(features, y).transform(features)

    def masks(self, features: ArrayLike, size: Size = None) -> Array:
        """Say where each concept is active, (N, H, W, K) bool. Masks may overlap and leave gaps."""
        return resized(self.transform(features), size, lambda scores: scores > self.thresholds_)

    def rename(self: FittedT, names: list[str] | dict[int, str] | None = None) -> FittedT:
        """Name all concepts by a list or some by {index: name}; None leaves only the numbers."""
        count = self.n_concepts_
        if names is None:
            self.__dict__.pop("suggestions_", None)
            names = [f"concept {index}" for index in range(count)]
        elif isinstance(names, dict):
            for index in names:
                check_int(index, "a concept's index", 0, count - 1)
            names = [names.get(index, old) for index, old in enumerate(self.names_)]
        if isinstance(names, str) or len(names) != count:
            raise ValueError(f"names must be a list of {count} names, got {names!r}.")
        self.names_ = [str(name) for name in names]
        return self

    def hint(self, concept: int) -> str:
        """The suggested words in brackets, to follow a concept's number; empty if it has a name."""
        if self.suggestions_ is None or self.names_[concept] != f"concept {concept}":
            return ""
        words = ", ".join(self.suggestions_[concept])
        return f" (suggested: {words})" if words else " (no good word)"

    @property
    def n_concepts_(self) -> int:
        """The number of concepts found."""
        self._check_fitted()
        return len(self.bases_)

    @property
    def n_features_(self) -> int:
        """The width F of the features that the concepts were found in."""
        self._check_fitted()
        return self.bases_[0].shape[0]

    @property
    def n_features_in_(self) -> int:
        """scikit-learn's name for `n_features_`."""
        return self.n_features_

    @property
    def cutoffs_(self) -> Array:
        """The value of `ConceptMaps.scores` at which each concept's mask ends, (K,)."""
        self._check_fitted()
        return self.thresholds_

    def _graded(self, vectors: Array) -> Array:
        """Map checked vectors (n, F) to the graded scores (n, K) that the masks follow."""
        return self._scores(vectors)

    def _apply(self, score: Callable[[Array], Array], features: Array) -> Array:
        """Apply a function of vectors (n, F) -> (n, K) to checked features (..., F)."""
        scores = score(features.reshape(-1, features.shape[-1]))
        return scores.reshape(*features.shape[:-1], self.n_concepts_)

    def _start_afresh(self: FittedT, features: Array) -> FittedT:
        """Note the features of this fit, and forget the names and the network of an earlier one."""
        self.found_in_ = sketches(features) if features.ndim == 4 else None
        self._saved_network = None
        return self.rename()

    def _check_fitted(self) -> None:
        if "bases_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted: call fit first.")

    def _check_features(self, features: ArrayLike, ndim: int | Iterable[int] = (2, 3, 4)) -> Array:
        width = self.n_features_
        features = check_array(features, "features", ndim)
        if features.shape[-1] != width:
            raise ValueError(
                f"features has shape {features.shape}, but these concepts were found in features "
                f"of width {width}. Use the same network and layer, with the channels last."
            )
        _check_scale(features, fitting=False)
        return features


def _check_scale(features: Array, fitting: bool) -> None:
    limit = LARGEST[features.dtype.name]
    largest = float(max(features.max(initial=0), -features.min(initial=0)))
    if largest > limit or (fitting and 0 < largest < 1 / limit):
        raise ValueError(
            f"The largest magnitude in features is {largest:.3g}, and in {features.dtype} it must "
            f"lie between {1 / limit:g} and {limit:g}. Scale the features, and if they come from a "
            "network, check its weights and its mean and std."
        )


def sketches(features: Array) -> Array:
    """64 fixed random projections of each map in (N, H, W, F), averaged over its four quarters."""
    axes = np.random.default_rng(0).standard_normal((4 * features.shape[-1], 64))
    quarters = torch.nn.functional.adaptive_avg_pool2d(to_tensor(features).permute(0, 3, 1, 2), 2)
    return (quarters.flatten(1).numpy() @ axes).astype(np.float32)
