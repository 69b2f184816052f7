"""Concepts as things that recur from picture to picture: the default method."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy import ndimage
from sklearn.preprocessing import normalize

from .._core.devices import Device
from .._core.validation import Array, RandomState, as_rng, check_int
from ..subspaces.products import place, product, row_lengths
from . import recurrence
from .base import Concepts
from .sampling import distinct_rows

MAX_CONCEPTS = 100
N_SAMPLED = 5000
MASK_LEVEL = 0.6  # a mask ends at this share of its members' mean score
RARITY = 0.5  # in cosines: how far a rare thing must stand out to be given a concept


@dataclass(repr=False, eq=False)
class RecurringParts(Concepts):
    """Signed directions along which a location agrees with its matches in other pictures.

    Vectors are scaled to unit length and centred, and the mark that padding leaves on the border
    is taken out. Up to 5,000 are sampled, and each is matched with its nearest in other pictures.
    The directions on which matches agree most are rotated into soft clusters, and a concept is a
    cluster's mean. Its score is the cosine with that mean, about `mean_`; a zero vector gets -1.

    Features may have either sign. Plain vectors (n, F), or the cells of a single picture, are
    sampled evenly and matched with each other.

    Parameters
    ----------
    n_concepts : int
        How many concepts to find, at most 100. They come largest first.
    votes : bool
        Whether the sample favours long vectors, and those that their picture does not repeat.
    within : bool
        Whether agreement is measured about each picture's own mean, so that what is the same all
        over a picture, such as its light, counts for nothing.
    rare : bool
        Whether the last of five or more concepts may go to something that is nearly the same in a
        few pictures and unlike anything in the rest, such as a stamp. It needs twenty pictures.
    device : str, torch.device or None
        Where the large matrix products run; by default the GPU if there is one.
    random_state : int, generator or None
        Seeds the sample.

    Attributes
    ----------
    components_ : (K, F) array
        The concepts' directions, of unit length.
    mean_ : (F,) array
        The mean of the unit vectors.
    """

    n_concepts: int = 10
    _: KW_ONLY
    votes: bool = True
    within: bool = True
    rare: bool = True
    device: Device = None
    random_state: RandomState = None

    def _fit(self, features: Array) -> None:
        k = check_int(self.n_concepts, "n_concepts", maximum=MAX_CONCEPTS)
        self._find_parts(features, k, as_rng(self.random_state))

    def _find_parts(self, features: Array, k: int, rng: np.random.Generator) -> None:
        vectors = features.reshape(-1, features.shape[-1])
        usable = distinct_rows(vectors)
        if len(usable) < 3 * k:
            raise ValueError(
                f"Too few feature vectors: {len(usable)} of {len(vectors)} are distinct and not "
                f"zero, but at least {3 * k} are needed. Use more pictures or an earlier layer, "
                "or ask for fewer concepts."
            )
        lengths = row_lengths(vectors)
        inverse = 1 / np.where(lengths > 0, lengths, np.inf)
        mean = inverse @ vectors / int(np.count_nonzero(lengths))
        some = normalize(vectors[rng.permutation(usable)[:N_SAMPLED]] / lengths.max(), copy=False)
        if np.ptp(some, axis=0).max() < 1e-5:
            raise ValueError(
                "The feature vectors all point the same way, and concepts are told apart by "
                "direction. Use a wider layer or more varied pictures."
            )
        axes = recurrence.principal_axes(some - mean, rng, self.device)
        X = product(place(vectors, self.device), axes) * inverse[:, None] - mean @ axes

        cells = len(vectors) // len(features) if len(features) > 1 else 1
        local, keys, votes = X, X, np.ones(len(X))
        if cells > 1:
            X, local, keys, votes = self._by_picture(X.reshape(*features.shape[:3], -1), lengths)
        race = rng.exponential(size=len(usable)) / votes[usable]  # draws without replacement
        rows = np.sort(usable[np.argsort(race)[: min(N_SAMPLED, max(len(usable) // 4, 100 * k))]])
        X, local = (values[rows] - values[rows].mean(axis=0) for values in (X, local))
        keys = normalize(keys[rows])

        average, rarity = recurrence.find_matches(keys, rows // cells, self.device)
        coordinates = X @ recurrence.agreeing_directions(X, local, average @ local)
        sample = vectors[rows]
        units = sample * inverse[rows, None] - mean
        weights = recurrence.memberships(coordinates, k).astype(units.dtype)
        if self.rare and k >= 5 and cells > 1 and rarity.max() > RARITY:
            explained = (normalize(average @ units) @ normalize(weights.T @ units).T).max(axis=1)
            seed = np.argmax(rarity * (explained < MASK_LEVEL))
            if rarity[seed] > RARITY and explained[seed] < MASK_LEVEL:
                weights[:, :-1] = recurrence.memberships(coordinates, k - 1)
                weights[:, -1] = np.maximum(keys @ keys[seed] - RARITY, 0)
        if not weights.any(axis=0).all():
            raise ValueError(f"The features point in too few directions for {k} concepts.")

        self.mean_, self.components_ = mean, normalize(weights.T @ units)
        self.bases_ = [direction[:, None] for direction in self.components_]
        scores = centred_cosines(sample, self.components_, mean)
        self.thresholds_ = MASK_LEVEL * np.average(scores, 0, weights)

    def _by_picture(self, grids: Array, lengths: Array) -> list[Array]:
        """For every cell: its vector, that less its picture's mean, a key to match by, a vote."""
        grids = recurrence.without_padding(grids)
        X = grids.reshape(len(grids), -1, grids.shape[-1])
        keys = X + ndimage.uniform_filter(grids, (1, 3, 3, 1), mode="nearest").reshape(X.shape)
        keys = normalize(keys.reshape(-1, X.shape[-1]), copy=False).reshape(X.shape)
        votes = np.ones(X.shape[:2])
        if self.votes:
            votes = recurrence.cell_votes(keys, lengths.reshape(votes.shape), self.device)
        shares = (votes / votes.sum(axis=1, keepdims=True)).astype(X.dtype)
        local = X - shares[:, None] @ X if self.within else X
        return [values.reshape(-1, *values.shape[2:]) for values in (X, local, keys, votes)]

    def _scores(self, vectors: Array) -> Array:
        return centred_cosines(vectors, self.components_, self.mean_)


def centred_cosines(vectors: Array, directions: Array, mean: Array) -> Array:
    """Cosines (n, K) of unit `directions` (K, F) with vectors scaled to length one, less `mean`.

    A zero vector gets -1.
    """
    lengths = row_lengths(vectors)[:, None]
    products = vectors @ np.column_stack([directions.T, mean])
    products /= np.where(lengths > 0, lengths, 1)
    distances = np.sqrt(np.maximum(1 - 2 * products[:, -1:] + mean @ mean, 1e-12))
    cosines = (products[:, :-1] - directions @ mean) / distances
    return np.where(lengths > 0, cosines.clip(-1, 1), -1)


def default_method(
    n_concepts: int = 10, random_state: RandomState = 0, *, device: Device = None
) -> Concepts:
    """The best method for parts in chapter 14's benchmark, unfitted.

    It is `RecurringParts` with an even sample and no concept for rare things. To catch a stamp
    that only a few pictures carry, take `RecurringParts` itself, as `explain` does.
    """
    return RecurringParts(
        n_concepts, votes=False, rare=False, device=device, random_state=random_state
    )
