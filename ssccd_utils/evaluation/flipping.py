"""Concept flipping: remove concepts from pictures one by one, and watch the accuracy fall."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._core.progress import progress
from .._core.validation import (
    Array,
    RandomState,
    as_rng,
    check_array,
    check_choice,
    check_int,
    check_real,
)
from ..discovery import ConceptMaps
from ..importance.heads import remembering
from ..importance.regions import Located, Regions
from ..importance.replacing import FILLS
from ..importance.targets import Classes, Name, Targets
from ..networks import Network

MEASURES = ("accuracy", "accuracy_all", "logit")


class Flips(NamedTuple):
    """N pictures taken apart in one order. Column j describes them after j removals.

    Attributes
    ----------
    order : (N, K) int array
        The concepts as they were removed, then -1 for each that the picture lacks. Those steps
        repeat the last state.
    removed : (N, K + 1) array
        The fraction of pixels removed.
    accuracy, accuracy_all : (N, K + 1) bool arrays
        Whether the target wins among the selected classes, and among all outputs.
    logit : (N, K + 1) array
        The target's logit, or the score of a pair or a function.
    """

    order: Array
    removed: Array
    accuracy: Array
    accuracy_all: Array
    logit: Array

    @classmethod
    def join(cls, parts: Iterable["Flips"]) -> "Flips":
        """Pool runs on different pictures, such as one a class. Their K may differ."""
        runs = list(parts)
        steps = max(run.order.shape[1] for run in runs)
        padded = []
        for run in runs:
            extra = ((0, 0), (0, steps - run.order.shape[1]))
            states = (np.pad(values, extra, mode="edge") for values in run[1:])
            padded.append((np.pad(run.order, extra, constant_values=-1), *states))
        return cls(*map(np.concatenate, zip(*padded, strict=True)))

    def curve(self, measure: str = "accuracy") -> tuple[Array, Array]:
        """Return the mean fraction removed and the mean `measure` at each step, both (K + 1,)."""
        values = getattr(self, check_choice(measure, "measure", MEASURES))
        return self.removed.mean(axis=0), values.mean(axis=0)

    def area(self, limit: float, measure: str = "accuracy") -> float:
        """Return the curve's mean height over the fractions [0, limit]. Lower is better.

        The curve is linear between steps, and level after the last.
        """
        check_real(limit, "limit", 0, 1, open_low=True)
        fractions, values = self.curve(measure)
        x = np.append(fractions[fractions < limit], limit)
        y = np.interp(x, fractions, values)
        return float(np.diff(x) @ (y[1:] + y[:-1]) / (2 * limit))

    def band(
        self,
        fractions: ArrayLike,
        measure: str = "accuracy",
        n_resamples: int = 1000,
        random_state: RandomState = None,
    ) -> Array:
        """Return the curve's 95% bootstrap band at G `fractions`: (2, G), lower edge first."""
        fractions = check_array(fractions, "fractions", ndim=1)
        draws = _draws(len(self.order), n_resamples, random_state)
        curves = [np.interp(fractions, *self._take(rows).curve(measure)) for rows in draws]
        return np.quantile(curves, [0.025, 0.975], axis=0)

    def _take(self, rows: Array) -> "Flips":
        return Flips(*(values[rows] for values in self))


def concept_flipping(
    network: Network | ConceptMaps,
    concepts: Located = None,
    images: object = None,
    target: Targets | None = None,
    *,
    coverage: float | None = None,
    scores: ArrayLike | None = None,
    classes: Sequence[Name] | Array | None = None,
    fill: str = "inpaint",
    random_state: RandomState = None,
) -> dict[str, Flips]:
    """Run the smallest-destroying-concepts benchmark (Vielhaben et al., 2022, section 4.5).

    Step j removes the union of j masks from the original picture, so a pixel that two concepts
    share counts once. Concepts that a picture lacks are passed over. Each distinct region is
    filled and classified once: fewer than 3K forward passes a picture for both orders.

    Parameters
    ----------
    network, concepts, images
        `ConceptMaps` alone, of N pictures that the concepts were not found in. Or a `Network`,
        a fitted discovery method or (N, S, S, K) bool masks, and the pictures.
    target : as in `concept_relevance`
        A pair, a function or a single output counts as right while its score is positive.
    coverage : float, optional
        Give each concept this share of the pixels, in place of the method's own masks.
    scores : (N, K) or (K,) array, optional
        Concepts go in descending order of these. The default is PredDiff with the same `fill`.
    classes : list of names or indices, optional
        The outputs that compete in `accuracy`; by default all.
    fill : {"inpaint", "gray"}

    Returns
    -------
    {"relevance": Flips, "random": Flips}
        The removal by score, and its control in an order drawn anew for each picture.

    Examples
    --------
    >>> runs = concept_flipping(concepts.locate(network, images), target=569, random_state=0)
    >>> compare_flipping(runs, random_state=0)["relevance"]["area"]
    """
    check_choice(fill, "fill", FILLS)
    rng = as_rng(random_state)
    claimed = Regions(network, concepts, images)
    count, shape = claimed.count, (len(claimed.images), claimed.count)
    names = Classes(claimed.network.class_names)
    targets, everyone = names.each(target, shape[0]), list(range(len(names.names)))
    rivals = everyone if classes is None else [names.index(name) for name in classes]
    named = {index for one in targets for index in names.involved(one)}
    if not named <= set(rivals) or len(set(rivals)) < min(2, len(everyone)):
        raise ValueError(f"classes must hold every target and a rival, got {rivals}.")
    given = None if scores is None else check_array(scores, "scores")
    if given is not None and given.shape not in (shape[1:], shape):
        raise ValueError(f"scores must have shape {shape[1:]} or {shape}, got {given.shape}.")

    runs: dict[str, list[Flips]] = {"relevance": [], "random": []}
    pictures = (claimed if coverage is None else claimed.at_coverage(coverage)).each()
    for n, (replacer, regions) in enumerate(progress(pictures, "Concept flipping", shape[0])):
        ranked = present = np.flatnonzero(regions.any(axis=(1, 2)))
        classify, score = remembering(partial(replacer.logits, fill=fill)), names.score(targets[n])
        if given is not None:
            ranked = present[np.argsort(-np.broadcast_to(given, shape)[n, present], kind="stable")]
        elif len(present) > 1:  # the lowest score after removal is the highest PredDiff
            ranked = present[np.argsort(score(classify(regions[present])).numpy(), kind="stable")]
        for name, order in (("relevance", ranked), ("random", rng.permutation(present))):
            unions = np.zeros((count + 1, *regions.shape[1:]), dtype=bool)
            unions[1 : len(order) + 1] = regions[order]
            unions = np.logical_or.accumulate(unions)
            logits = classify(unions)
            values, own = score(logits).numpy(), names.involved(targets[n])
            wins = (values > _to_beat(logits.numpy(), own, among) for among in (rivals, everyone))
            order = np.pad(order, (0, count - len(order)), constant_values=-1)
            row = (order, unions.mean(axis=(1, 2)), *wins, values)
            runs[name].append(Flips(*(column[None] for column in row)))
    return {name: Flips.join(rows) for name, rows in runs.items()}


def compare_flipping(
    runs: Mapping[str, Flips],
    measure: str = "accuracy",
    *,
    limit: float | None = None,
    n_resamples: int = 1000,
    random_state: RandomState = None,
) -> dict[str, dict[str, float | list[float]]]:
    """Summarise runs on the same pictures by their areas over a common range of pixels.

    The range ends at `limit`, by default the largest mean fraction that every run reaches.

    Returns
    -------
    dict
        For each run: "limit"; "area" (`Flips.area`, lower is better) and its 95% bootstrap
        "interval"; and the "difference" from the first run's area with its paired
        "difference_interval". Where some run removes nothing, these are NaN with a warning.
    """
    counts = {len(run.order) for run in runs.values()}
    if len(counts) != 1:
        raise ValueError(f"runs must all hold the same pictures, got counts of {sorted(counts)}.")
    reach = min(float(run.curve(measure)[0][-1]) for run in runs.values())
    end = reach if limit is None else check_real(limit, "limit", 0, reach, open_low=True)
    n_images = counts.pop()
    draws = [np.arange(n_images), *_draws(n_images, n_resamples, random_state)]
    if end > 0:
        areas = np.array([[r._take(d).area(end, measure) for d in draws] for r in runs.values()])
    else:
        warnings.warn("A run removes no pixels, so there is no common range.", stacklevel=2)
        areas = np.full((len(runs), len(draws)), np.nan)
    return {
        name: {
            "limit": end,
            "area": float(area[0]),
            "interval": np.quantile(area[1:], [0.025, 0.975]).tolist(),
            "difference": float(gap[0]),
            "difference_interval": np.quantile(gap[1:], [0.025, 0.975]).tolist(),
        }
        for name, area, gap in zip(runs, areas, areas - areas[0], strict=True)
    }


def _to_beat(logits: Array, own: list[int], among: list[int]) -> Array | float:
    """The best rival's logit where the target is one class, and otherwise zero."""
    rivals = [index for index in among if index not in own]
    return logits[:, rivals].max(axis=1) if len(own) == 1 and rivals else 0.0


def _draws(n_images: int, n_resamples: int, random_state: RandomState) -> Array:
    shape = (check_int(n_resamples, "n_resamples", 2, 100_000), n_images)
    return as_rng(random_state).integers(n_images, size=shape)
