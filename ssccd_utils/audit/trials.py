"""Changing held-out pictures, and measuring how far that pulls the model toward a class."""

from functools import cached_property

import numpy as np
import torch
from scipy.stats import mannwhitneyu

from .._core.intervals import interval
from .._core.validation import Array, check_array, to_tensor
from ..discovery import upsample
from ..importance.replacing import Fill, Replacer
from ..importance.targets import Classes
from ..networks import Network
from ..networks.image_text import Embedder
from .findings import FEW, Findings, Trial, contrast, over_bystanders
from .opinion import Opinion

LEAST_RISE = 0.1  # logits; less than this is no finding, however small the model's margins are
LEAST_ELSEWHERE = 0.1  # the pull that counts toward a class other than the one that gave
EDGE = 0.3  # a mask is widened a little, since its cells leave out the rim of what they mark


def regions(masks: Array, shape: tuple[int, ...], edge: float = EDGE) -> Array:
    """Masks (N, h, w) on the layer's grid, as pixels (N, H, W) with rounded edges."""
    return upsample(masks[..., None].astype(np.float32), (shape[0], shape[1]))[..., 0] > edge


def paint(network: Network, images: Array, masks: Array, fills: Array | list[Fill]) -> Array:
    """Each picture with its fill inside its mask (H, W), ready for the network."""
    painted = (
        next(Replacer(network, image).replaced(mask[None], fill))[0].cpu()
        for image, mask, fill in zip(images, masks, fills, strict=True)
    )
    return network._runner.feed.join(list(painted))


@torch.no_grad()
def logits_from(
    network: Network, images: Array, features: Array, names: Classes, cache: bool | None = None
) -> Array:
    """The logits (N, C), from the features where those decide them."""
    if network.bypassed:
        return names.widen(to_tensor(network.logits(images, cache=cache))).numpy()
    head, batches = network.head(images[0]), to_tensor(features).split(network._head_batch)
    logits = names.widen(torch.cat([head(batch) for batch in batches]))
    return check_array(logits, "The array of logits that the model gave")


def in_turn(labels: Array, rng: np.random.Generator) -> Array:
    """A random order of the pictures, in which the classes take turns."""
    turn = np.empty(len(labels))
    for label in np.unique(labels):
        turn[labels == label] = rng.permutation(np.sum(labels == label)) + rng.random()
    return np.argsort(turn)


def donors(masks: Array, rows: Array) -> Array:
    """Those of the pictures `rows` that have at least half their mean amount of a concept."""
    areas = masks[rows].sum(axis=(1, 2))
    return rows[areas >= max(1, 0.5 * areas.mean())]


def sharing(labels: Array, masks: Array) -> list[int]:
    """The classes that show a concept, given by its masks (N, h, w), in two pictures or more."""
    return np.flatnonzero(np.bincount(labels, masks.any(axis=(1, 2))) >= 2).tolist()


def worth_listing(trials: list[Trial]) -> list[Trial]:
    """The trials with an alarm, the strongest first; without any, the strongest trial."""
    ordered = sorted(trials, key=lambda trial: -trial.pull)
    return [trial for trial in ordered if trial.alarm] or ordered[:1]


class Bench:
    """The held-out pictures, the model, and perhaps a second opinion.

    Attributes
    ----------
    order : (N,) ints
        The pictures, with the classes in turn. Trials use the first ones again and again, which
        spares the second opinion most of its work.
    gaps : {class: float}
        How far a class's score is higher in its own pictures than in the others. It holds only the
        classes that have enough pictures, and that the model tells from the rest.
    """

    def __init__(
        self, result: Findings, network: Network, judge: Embedder | None, rng: np.random.Generator
    ) -> None:
        self.result, self.network, self.rng = result, network, rng
        self.images, self.labels = result.maps.images, result.labels
        self.order, self.gaps = in_turn(self.labels, rng), {}
        self.scores = contrast(result.logits[:, result.classes])
        for c, scores in zip(result.classes, self.scores.T, strict=True):
            own, others = scores[self.labels == c], scores[self.labels != c]
            enough = min(len(own), len(others)) >= FEW
            if enough and mannwhitneyu(own, others, alternative="greater").pvalue < 0.05:
                self.gaps[c] = max(float(own.mean() - others.mean()), LEAST_RISE)
        self.opinion = None if judge is None else Opinion(judge, result, self.order)

    @cached_property
    def _rounded(self) -> Array:
        """The logits for the pictures' 8-bit pixels, from which all changes but transplants start.

        They are the result's own, unless the model's input holds more than 8 bits can.
        """
        pixels, inputs = (
            self.network.painted(np.asarray(self.images)),
            self.network._runner.feed.inputs,
        )
        pairs = ((inputs(pixels[[n]]), inputs(self.images[[n]])) for n in range(len(pixels)))
        if all(torch.allclose(*pair, atol=1e-4) for pair in pairs):
            return self.result.logits[:, self.result.classes]
        return self.logits(pixels)

    def own(self, c: int) -> Array:
        """The pictures of a class."""
        return self.order[self.labels[self.order] == c]

    def others(self, c: int) -> Array:
        """The pictures of the other classes, in turn."""
        return self.order[self.labels[self.order] != c]

    def spread(self, c: int) -> float:
        """The deviation of a class's score within it and within the rest, as a share of the gap."""
        scores, own = self.scores[:, self.result.classes.index(c)], self.labels == c
        return (
            float(np.sqrt((scores[own].var(ddof=1) + scores[~own].var(ddof=1)) / 2)) / self.gaps[c]
        )

    def logits(self, pictures: Array) -> Array:
        """The model's logits for the classes examined."""
        logits = self.result.outputs.widen(to_tensor(self.network.logits(pictures, cache=False)))
        return logits.numpy()[:, self.result.classes]

    def rises(self, name: str, c: int, rows: Array, logits: Array) -> Array:
        """How far class c rose from the pictures `rows` to copies with these logits."""
        classes = self.result.classes
        if name == "transplant":  # which spares the receiving picture's object
            return contrast(logits - self.result.logits[rows][:, classes])[:, classes.index(c)]
        own = np.searchsorted(classes, self.labels[rows])
        return over_bystanders(logits - self._rounded[rows], own, classes.index(c))

    def trial(
        self, name: str, c: int, rows: Array, changed: Array, logits: Array, least: float
    ) -> Trial:
        """Measure the pull, and raise an alarm if it is `least` or more, and beyond doubt."""
        rises = self.rises(name, c, rows, logits)
        pulls = rises / self.gaps[c]
        trial = Trial(name, c, c, float(pulls.mean()), *interval(pulls).tolist())
        trial.alarm = bool(trial.pull >= least and trial.low > 0 and rises.mean() >= LEAST_RISE)
        if trial.alarm:
            self.illustrate(trial, rows, changed, logits)
        return trial

    def illustrate(self, trial: Trial, rows: Array, changed: Array, logits: Array) -> None:
        """Keep the changed picture that comes nearest to being mistaken for the trial's class."""
        classes, own = self.result.classes, np.searchsorted(self.result.classes, self.labels[rows])
        before, after = (
            z[np.arange(len(rows)), own] - z[:, classes.index(trial.toward)]
            for z in (self.result.logits[rows][:, classes], logits)
        )
        n = int(np.argmin(np.where((before > 0) & (after < before), after, np.inf)))
        if before[n] > max(after[n], 0) and (not trial.leads or after[n] < trial.leads[1]):
            trial.row, trial.picture = int(rows[n]), np.array(changed[n])
            trial.leads = [float(before[n]), float(after[n])]
