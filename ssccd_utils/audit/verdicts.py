"""The test of a repair, on pictures and transplants that it was not fitted to."""

from dataclasses import dataclass

import numpy as np

from .._core.validation import Array, to_tensor
from ..networks import Network
from .findings import Findings, contrast
from .trials import LEAST_ELSEWHERE, donors, in_turn, paint, regions, sharing

LEFT, LOSS = 0.25, 0.02  # of the pull and of the accuracy: what a repair may leave, and lose
FRESH, WIDE = 40, 0.01  # transplants for the test; and the level at which a painted hole ends
SPARED = 3  # concepts of the receiving picture's class
Measures = tuple[dict[str, float], dict[str, float]]


@dataclass
class Graft:
    """The concepts that are `chosen` for repair, and the classes that have much of them."""

    result: Findings
    network: Network
    chosen: list[int]
    owners: list[int]

    def places(self, masks: Array, labels: Array) -> Array:
        """Where the owners' pictures show the concepts, (N, h, w), given all masks (N, h, w, K)."""
        return masks[..., self.chosen].any(axis=-1) & np.isin(labels, self.owners)[:, None, None]

    def paste(
        self, images: Array, labels: Array, masks: Array, count: int, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """Paste the concepts from the owners' pictures into those of other classes.

        Returns the new pictures, the rows that received them, and the classes that gave. What a
        picture's own class rests on is not covered: its loss would pass for a pull, and a repair
        that cancelled it would turn the concept against its class.
        """
        order, own = in_turn(labels, rng), np.isin(labels, self.owners)
        places, shape = self.places(masks, labels), self.network.shape
        givers, takers = donors(places, order[own[order]]), order[~own[order]]
        if not len(givers):
            raise ValueError("The concept is active in too few pictures to learn a repair from.")
        count = min(count, len(givers) * len(takers))
        givers, takers = rng.permutation(np.resize(givers, count)), np.resize(takers, count)
        reasons = {c: self._reasons(c) for c in np.unique(labels[takers]).tolist()}
        spared = np.array([masks[n][..., reasons[labels[n]]].any(axis=-1) for n in takers])
        pixels = regions(places[givers], shape) & ~regions(spared, shape, 0.5)
        return paint(self.network, images[takers], pixels, images[givers]), takers, labels[givers]

    def _reasons(self, c: int) -> list[int]:
        """The first of the other concepts that clearly speak for a class."""
        lowest = self.result.intervals[self.result.classes.index(c), :, 0]
        ranking = self.result.ranking(c, warn=False)
        return [k for k in ranking if lowest[k] > 0 and k not in self.chosen][:SPARED]


def painted_out(network: Network, images: Array, masks: Array) -> Array:
    """The pictures with their masks (N, h, w), widened by half a cell, inpainted."""
    return paint(network, images, regions(masks, network.shape, WIDE), ["inpaint"] * len(images))


class Judge:
    """The held-out pictures: as they are, with the concept pasted in, and with it painted out."""

    def __init__(self, graft: Graft, rng: np.random.Generator) -> None:
        self.graft = graft
        self.result = result = graft.result
        images, labels = result.maps.images, result.labels
        pasted, self.takers, self.givers = graft.paste(images, labels, result.masks, FRESH, rng)
        places = graft.places(result.masks, labels)
        self.present = np.flatnonzero(places.any(axis=(1, 2)))
        without = painted_out(graft.network, images[self.present], places[self.present])
        self.pictures = [images, pasted, without]

    def measure(self, logits: list[list[Array]]) -> list[Measures]:
        """Each model's measures and accuracy by class, from its logits for `pictures`.

        The first model is the original. As for a suspect, the pull is toward a class with less of
        the concept if that gains more there than those that gave.
        """
        result, graft, toward = self.result, self.graft, self.givers
        wide = [[result.outputs.widen(to_tensor(z)).numpy() for z in own] for own in logits]
        whole, pasted, _ = wide[0]
        best = max(self._pull(whole, pasted, toward), LEAST_ELSEWHERE)
        for c in sharing(result.labels, np.asarray(result.masks[..., graft.chosen].any(axis=-1))):
            if c in graft.owners or np.all(result.labels[self.takers] == c):
                continue
            if (pull := self._pull(whole, pasted, other := np.full_like(toward, c))) > best:
                best, toward = pull, other
        return [self._measure(own, toward) for own in wide]

    def _pull(self, whole: Array, pasted: Array, toward: Array) -> float:
        """The mean pull of the transplants, each toward its class, from a model's logits."""
        labels, classes = self.result.labels, self.result.classes
        before, after = contrast(whole[:, classes]), contrast(pasted[:, classes])
        pulls = []
        for n, (row, c) in enumerate(zip(self.takers, toward, strict=True)):
            scores = before[:, classes.index(c)]
            gap = max(scores[labels == c].mean() - scores[labels != c].mean(), 1e-6)
            if labels[row] != c:
                pulls.append((after[n, classes.index(c)] - scores[row]) / gap)
        return float(np.mean(pulls))

    def _measure(self, wide: list[Array], toward: Array) -> Measures:
        result, labels = self.result, self.result.labels
        truths = labels, labels[self.takers], labels[self.present]
        right = [own.argmax(axis=1) == truth for own, truth in zip(wide, truths, strict=True)]
        whole, _, without = (contrast(own[:, result.classes]) for own in wide)
        columns = np.searchsorted(result.classes, truths[2])
        falls = (whole[self.present] - without)[np.arange(len(without)), columns]
        groups = [
            {c: float(hits[truth == c].mean()) for c in np.unique(truth).tolist()}
            for hits, truth in zip(right, truths, strict=True)
        ]
        either = right[0].copy()
        either[self.present] = right[2]
        measures = {
            "pull": self._pull(wide[0], wide[1], toward),
            "accuracy": right[0].mean(),
            "worst group": min(min(group.values()) for group in groups),
            "effect": falls.mean(),
            "accuracy_without": either.mean(),
        }
        by_class = {result.class_names[c]: value for c, value in groups[0].items()}
        return {name: float(value) for name, value in measures.items()}, by_class


def verdict(before: dict[str, float], after: dict[str, float], count: int) -> tuple[bool, str]:
    """Whether a repair failed, and a sentence that says so and why."""
    lost = before["accuracy"] - after["accuracy"]
    faults = {
        "the concept did not pull toward its class to begin with": before["pull"] <= 0,
        "more than a quarter of the pull is left": 0 < LEFT * before["pull"] < after["pull"],
        "the concept now speaks against its class": 0 < 2 * LEFT * before["pull"] < -after["pull"],
        "more than two points of accuracy are lost": lost > LOSS + 1e-9,
    }
    found = " and ".join(fault for fault, holds in faults.items() if holds)
    opening = f"The repair failed: {found}." if found else "The repair passed."
    return bool(found), (
        f"{opening} The pull went from {before['pull']:.0%} to {round(100 * after['pull'])}%, "
        f"and the accuracy on {count} held-out pictures from {before['accuracy']:.0%} to "
        f"{after['accuracy']:.0%}."
    )
