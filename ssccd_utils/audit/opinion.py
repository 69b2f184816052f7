"""A second opinion from an image-text model, which never learned this data set's accidents."""

import numpy as np
from scipy import ndimage
from scipy.special import softmax
from scipy.stats import mannwhitneyu

from .._core.validation import Array
from ..discovery import upsample
from ..discovery.words import RIVALS, SCALE
from ..importance.replacing import GRAY
from ..networks.image_text import Embedder
from .findings import Findings, contrast, over_bystanders

OWN, OTHERS = 6, 18  # pictures of a class, at least, and of the rest, that it must tell apart
SURE, CHANCE = 0.85, 0.02  # the area under its ROC curve; and how often guessing may reach that
ELSEWHERE = "a photo of a background"
# What often surrounds an object, and the words that vote for it
THINGS = {
    "people": "person man woman face hand arm shirt jacket jeans",
    "sky": "sky clouds",
    "water": "water sea",
    "grass": "grass",
    "trees": "tree leaves",
    "flowers": "flower",
    "wood": "wood",
    "snow": "snow",
    "bare ground": "sand soil rock",
    "road": "road",
    "buildings": "building",
    "fences": "fence",
    "furnishings": "floor furniture table",
    "text": "text",
}
OBJECTS, WINS = ["animal", "fur", "machine", "plastic"], 0.3  # rivals; the share of votes that wins


class Opinion:
    """Compares held-out pictures, and each of their cells, with "a photo of a {class}".

    `order` lists the pictures with the classes in turn. Each is embedded at most once.
    """

    def __init__(self, model: Embedder, result: Findings, order: Array) -> None:
        names = [result.class_names[c].split(",")[0].replace("_", " ") for c in result.classes]
        phrases = [*(f"a photo of a {name}" for name in names), ELSEWHERE]
        words = list(dict.fromkeys([*" ".join(THINGS.values()).split(), *OBJECTS, *RIVALS]))
        self.texts, self._words = np.split(model.texts(phrases + words), [len(phrases)])
        self._voters = np.array([[w in own.split() for own in THINGS.values()] for w in words])
        self.model, self.result, self.order = model, result, order
        self.each = max(OWN, 24 // len(names))
        self._likeness: dict[int, Array] = {}
        self._objects: dict[int, Array] = {}
        self._things: dict[int, Array] = {}

    def gap(self, c: int) -> float | None:
        """How far class c's score sets its pictures apart; None if it does not tell them apart."""
        column = self.result.classes.index(c)
        own, others = (contrast(group[:, :-1])[:, column] for group in self._groups(c))
        test = mannwhitneyu(own, others, alternative="greater")
        apart = test.statistic >= SURE * len(own) * len(others) and test.pvalue < CHANCE
        return float(own.mean() - others.mean()) if apart else None

    def alone(self, c: int, rows: Array, pixels: Array) -> float:
        """How far these pixels (N, H, W) of the pictures `rows`, on grey, look like class c.

        Whole pictures of the class give 1, and those of the other classes 0.
        """
        shown = np.where(pixels[:, None], self.result.maps.images[rows], GRAY)
        likeness = self.model.pictures(shown.astype(np.uint8))[0] @ self.texts.T
        part, own, others = (
            np.mean(group[:, self.result.classes.index(c)] - group[:, -1])
            for group in (likeness, *self._groups(c))
        )
        return float(np.clip((part - others) / max(own - others, 1e-9), 0, 1))

    def objects(self, rows: Array) -> Array:
        """How far each cell of the layer's grid lies on the picture's object, from 0 to 1."""
        self._embed(rows)
        return np.array([self._objects[row] for row in rows.tolist()])

    def things(self, rows: Array) -> Array:
        """Which of the `THINGS` each cell of the layer's grid shows, (N, h, w, things)."""
        self._embed(rows)
        shares = np.array([self._things[row] for row in rows.tolist()])
        return (shares > WINS) & (shares == shares.max(axis=-1, keepdims=True))

    def pull(self, c: int, rows: Array, changed: Array) -> float | None:
        """The pull toward class c from the pictures `rows` to their `changed` copies."""
        if (gap := self.gap(c)) is None:
            return None
        rises = self.model.pictures(np.asarray(changed))[0] @ self.texts.T - self._wholes(rows)
        classes = self.result.classes
        own = np.searchsorted(classes, self.result.labels[rows])
        return float(over_bystanders(rises[:, :-1], own, classes.index(c)).mean() / gap)

    def _groups(self, c: int) -> tuple[Array, Array]:
        mine = self.result.labels[self.order] == c
        others = self.order[~mine][: min(OTHERS, self.each * (len(self.texts) - 2))]
        return self._wholes(self.order[mine][: self.each]), self._wholes(others)

    def _wholes(self, rows: Array) -> Array:
        """Some held-out pictures' likeness to each class, and last to a background."""
        self._embed(rows)
        return np.array([self._likeness[row] for row in rows.tolist()])

    def _embed(self, rows: Array) -> None:
        if not (new := sorted(set(rows.tolist()) - set(self._likeness))):
            return
        result = self.result
        wholes, cells = self.model.pictures(np.asarray(result.maps.images[new]))
        asked = self.texts[np.searchsorted(result.classes, result.labels[new])] - self.texts[-1]
        likeness = ndimage.uniform_filter(np.einsum("nhwd,nd->nhw", cells, asked), (1, 3, 3))
        low, high = np.quantile(likeness, [0.1, 0.97], axis=(1, 2), keepdims=True)
        shares = ((likeness - low) / (high - low).clip(1e-9)).clip(0, 1)
        self._objects |= zip(
            new, upsample(shares[..., None], result.masks.shape[1:3])[..., 0], strict=True
        )
        won = softmax(SCALE * np.tensordot(cells, self._words.T, 1), axis=-1) @ self._voters
        won = upsample(ndimage.uniform_filter(won, (1, 3, 3, 1)), result.masks.shape[1:3])
        self._things |= zip(new, won, strict=True)
        self._likeness |= zip(new, wholes @ self.texts.T, strict=True)
