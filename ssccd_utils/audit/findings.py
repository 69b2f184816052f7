"""What `explain` measured, as plain data, and the numbers that follow from it."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import numpy as np
import torch

from .._core.intervals import interval
from .._core.validation import Array, check_int, to_numpy
from ..discovery import ConceptMaps, Concepts
from ..importance.targets import Classes, Score, Target

LEAST_WEIGHT = 0.05
FEW = 4  # a class with fewer held-out pictures is not tested for shortcuts


def contrast(logits: Array) -> Array:
    """The classes' scores: each column of `logits` (N, C) less the mean of the others."""
    count = logits.shape[1]
    return (logits - logits.mean(axis=1, keepdims=True)) * count / max(count - 1, 1)


def over_bystanders(changes: Array, own: Array, column: int) -> Array:
    """How far one logit rose, given the `changes` (N, C) of pictures whose classes are `own` (N,).

    Any damage to a picture lowers its own class, which is therefore left out of the comparison.
    Two classes leave no bystander, and are compared with each other.
    """
    columns = np.arange(changes.shape[1])
    rivals = (columns != column) & ((columns != own[:, None]) | (len(columns) == 2))
    return changes[:, column] - changes.mean(axis=1, where=rivals)


def confinement(own: Array, others: Array) -> Array:
    """How far a concept is confined to a class, from its area there and in the others."""
    return np.clip(1 - others / np.maximum(own, 1e-9), LEAST_WEIGHT, None)


@dataclass(eq=False)
class Trial:
    """A change to held-out pictures, and how far it pulls them toward one class.

    Attributes
    ----------
    name : str
        "transplant", or for a check "zoom", "sharpness" (a blur), "sharpening", "compression",
        "grain", "filter", "rim", "colour" or "surroundings".
    toward, source : int
        The class, as the index of its output; and the class whose pictures gave the change. The
        two differ where a concept that classes share helps another more than the one that has most.
    pull, low, high : float
        The mean rise of the class's score, as a share of the gap between its own pictures and the
        others; and its 95% interval. A check leaves out what a picture's own class loses.
    alarm : bool
        Whether the pull is large and beyond doubt, and the second opinion does not clear it.
    opinion : float or None
        How fair the second opinion finds the change, from about 0 to 1; None if it did not judge.
        For a concept, that is how far it lies on the class's object and, if it pulls, how far it
        looks like the class when shown alone. For the rim and the colours, it is the pull on the
        second opinion as a share of that on the model. The other checks are never judged.
    concept, sure : int or None, bool
        What was transplanted; and whether another seed raises the same suspect.
    shown : bool
        For a check, whether the class's own pictures already look changed in that way.
    thing : str or None
        For the surroundings, what was lent, such as "people" or "water".
    row, picture, leads : int, (3, H, W) array, list of two floats
        For an alarm, the held-out picture that came nearest to being mistaken; its changed copy;
        and the lead of its true class over `toward`, in logits, before and after.
    """

    name: str
    toward: int
    source: int
    pull: float
    low: float
    high: float
    alarm: bool = False
    opinion: float | None = None
    concept: int | None = None
    sure: bool = False
    shown: bool = False
    thing: str | None = None
    row: int | None = None
    picture: Array | None = field(default=None, repr=False)
    leads: list[float] | None = None


@dataclass(eq=False)
class Evidence:
    """The trials of the concepts and of whole pictures, and sentences on what was not judged."""

    transplants: list[Trial]
    checks: list[Trial]
    limits: list[str]


@dataclass(repr=False, eq=False)
class Findings:
    """The data of an `Explanation`, whose docstring describes it. Reports need nothing else."""

    model_name: str
    maps: ConceptMaps
    labels: Array
    logits: Array
    drops: Array
    files: list[str]
    class_names: list[str]
    notes: list[str]
    limits: list[str]
    guessing: bool
    labelled: bool
    binary: bool
    target: Target | None
    target_relevance: Array | None
    reference: Array
    in_features: bool
    discovery_images: Array
    discovery_labels: Array

    @property
    def concepts(self) -> Concepts:
        """The fitted discovery method."""
        return cast(Concepts, self.maps.concepts)

    @property
    def outputs(self) -> Classes:
        """Looks up a class by its name: `outputs.index(name)`."""
        return Classes(self.class_names, self.binary)

    @cached_property
    def classes(self) -> list[int]:
        """The outputs that have held-out pictures."""
        return np.unique(self.labels).tolist()

    @cached_property
    def predictions(self) -> Array:
        """(N,): the output with the largest logit."""
        return self.logits.argmax(axis=1)

    @cached_property
    def masks(self) -> Array:
        """(N, H, W, K): where each concept is active on the layer's grid."""
        return self.maps.masks()

    @property
    def relevance(self) -> Array:
        """(N, K), in logits: for the target if one was given, else for each picture's own class."""
        return self._own if self.target_relevance is None else self.target_relevance

    @cached_property
    def class_relevance(self) -> Array:
        """(len(classes), K): the mean relevance for each class, in that class's pictures."""
        return np.array([self._own[self.labels == c].mean(axis=0) for c in self.classes])

    @cached_property
    def intervals(self) -> Array:
        """(len(classes), K, 2): Student's 95% intervals of `class_relevance`, over pictures."""
        return np.array([interval(self._own[self.labels == c]) for c in self.classes])

    @cached_property
    def coverage(self) -> Array:
        """(len(classes), K): the share of each class's pictures that each concept's mask covers."""
        return np.array([self.masks[self.labels == c].mean(axis=(0, 1, 2)) for c in self.classes])

    @cached_property
    def presence(self) -> Array:
        """(len(classes), K): the share of each class's pictures in which each concept is active."""
        active = np.asarray(self.masks.any(axis=(1, 2)))
        return np.array([active[self.labels == c].mean(axis=0) for c in self.classes])

    @cached_property
    def flags(self) -> dict[int, str]:
        """The concepts whose relevance needs care, each with the reason."""
        masks, flags = self.masks, {}
        inner = masks[:, 1:-1, 1:-1]
        rim = 1 - inner[..., 0].size / masks[..., 0].size  # the share of the cells at the border
        for k in range(masks.shape[-1]):
            present = masks[..., k].any(axis=(1, 2))
            if present.sum() < 2:
                flags[k] = "empty: it is active in fewer than two held-out pictures"
            elif np.median(masks[present, ..., k].mean(axis=(1, 2))) > 0.5:
                flags[k] = "covers most of the picture"
            elif 1 - inner[..., k].sum() / masks[..., k].sum() > (1 + rim) / 2:
                flags[k] = "sits on the border: it may be a frame, or the network's own padding"
        return flags

    def index(self, concept: int | str) -> int:
        """The index of a concept that is given by its index or its name."""
        names = self.concepts.names_
        if not isinstance(concept, str):
            return check_int(concept, "concept", 0, len(names) - 1)
        if names.count(concept) != 1:
            raise ValueError(f"concept={concept!r} must be the name of exactly one of {names}.")
        return names.index(concept)

    def score(self, target: Target) -> Score:
        """The function from the model's logits, a tensor (B, C), to the target's score (B,)."""
        rivals = self.classes if len(self.classes) > 1 else range(len(self.class_names))
        return self.outputs.score(target, rivals)

    def relevance_for(self, target: Target, rows: Array | slice = slice(None)) -> Array:
        """(N, K): the relevance for a class, a pair or a function, in the pictures `rows`."""
        # A single output was widened to two columns, and its own is the second.
        whole, drops = (
            torch.tensor(v[rows][..., self.binary :]) for v in (self.logits, self.drops)
        )
        score, without = self.score(target), (whole[:, None] - drops).flatten(0, 1)
        falls = score(whole)[:, None] - score(without).view(drops.shape[:2])
        return to_numpy(falls * drops.any(dim=2))  # exactly zero where nothing was replaced

    def ranking(self, name: Target | None = None, *, warn: bool = True) -> Array:
        """All concepts' indices, first what speaks most for a class, or for one against another.

        For a class, a concept's mean relevance in that class's pictures is weighted by how far it
        is confined to them: 1 - (its area in the others) / (its area in these), and at least 0.05.
        So what every class rests on gives way to what this one alone does. Without a name, the
        order is that for the target if one was given, and otherwise by mean relevance. A flagged
        concept among the first three draws a warning, unless `warn` is False.
        """
        merit, involved = self._measured(name)[1].mean(axis=0), self._involved(name)
        if involved and involved[0] in self.classes and len(self.classes) > 1:
            own, rival = np.equal(self.classes, involved[0]), np.isin(self.classes, involved[1:])
            others = self.coverage[rival if rival.any() else ~own].mean(axis=0)
            merit = np.where(merit > 0, merit * confinement(self.coverage[own][0], others), merit)
        order = np.argsort(-merit, kind="stable")
        for k in order[: 3 * warn].tolist():
            if k in self.flags:
                message = f"{self.concepts.names_[k]!r} ranks high, but it is flagged: "
                warnings.warn(f"{message}{self.flags[k]}.", stacklevel=2)
        return order

    @cached_property
    def _own(self) -> Array:
        own = np.empty(self.drops.shape[:2], np.float32)
        for c in self.classes:
            own[self.labels == c] = self.relevance_for(c, self.labels == c)
        return own

    def _involved(self, name: Target | None) -> list[int]:
        name = self.target if name is None else name
        return [] if name is None else self.outputs.involved(name)

    def _measured(self, name: Target | None) -> tuple[Array, Array]:
        """The pictures on which a target is judged, which are its class's, and their relevance."""
        own = np.isin(self.labels, self._involved(name)[:1])
        rows = np.flatnonzero(own if own.any() else ~own)
        return rows, self.relevance[rows] if name is None else self.relevance_for(name, rows)
