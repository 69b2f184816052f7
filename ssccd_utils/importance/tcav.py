"""TCAV: the share of a class's pictures whose logit rises towards a concept."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.linear_model import LogisticRegression

from .._core.progress import progress
from .._core.validation import Array, RandomState, as_rng, check_array, check_int, to_tensor
from ..networks import Network
from .targets import Classes, Targets


class TCAVResult(NamedTuple):
    """TCAV scores and their test.

    Attributes
    ----------
    scores : (K,) array
        Each concept's score, averaged over the random sets.
    p_values : (K,) array
        Welch's two-sided t-test of a concept's `trials` against `random_trials`.
    trials : (K, n_sets) array
        The score against each random set.
    random_trials : (n_sets,) array
        The scores of one random set against another.
    """

    scores: Array
    p_values: Array
    trials: Array
    random_trials: Array


def tcav(
    network: Network,
    examples: Sequence[ArrayLike],
    random_examples: ArrayLike,
    images: object,
    target: Targets,
    *,
    n_sets: int = 20,
    random_state: RandomState = None,
) -> TCAVResult:
    """Score concepts given by examples (Kim et al., 2018, as cited by Vielhaben et al., 2022).

    A logistic regression separates a concept's examples from as many random ones. Its normal v is
    the concept activation vector, and the score is the share of `images` with

        d/dt f(a + t v at every location) > 0.

    This is repeated with `n_sets` random sets. The t-test treats those trials as independent,
    though they share the concept's examples, so it passes more chance concepts than its level.

    Parameters
    ----------
    examples : K arrays (m, F)
        Each concept's features averaged over the grid, such as `ACE.examples_`.
    random_examples : (M, F) array
        The same for random pictures; at least twice as many as any concept has examples.
    images : N pictures of the class
    target : as in `concept_relevance`
    """
    check_int(n_sets, "n_sets", minimum=2)
    rng = as_rng(random_state)
    pool = check_array(random_examples, "random_examples", ndim=2, dtype=np.float64)
    groups = [check_array(group, "Each of examples", 2, np.float64) for group in examples]
    sizes = [len(group) for group in groups]
    if not sizes or min(sizes) < 1 or 2 * max(sizes) > len(pool):
        raise ValueError(
            "Each concept needs examples, and random_examples twice as many as the largest; "
            f"got {sizes} and {len(pool)}."
        )
    gradients = _pooled_gradients(network, images, target)
    widths = {group.shape[1] for group in (*groups, pool)}
    if widths != {gradients.shape[1]}:
        raise ValueError(
            f"The examples have width {sorted(widths)}, and the network's features "
            f"{gradients.shape[1]}. Use the same network and layer."
        )

    def score(positive: Array, negative: Array) -> float:
        return float(np.mean(gradients @ _activation_vector(positive, negative) > 0))

    trials, random_trials = np.empty((len(groups), n_sets)), np.empty(n_sets)
    for trial in progress(range(n_sets), "TCAV"):
        negatives, others = np.split(pool[rng.permutation(len(pool))[: 2 * max(sizes)]], 2)
        trials[:, trial] = [score(group, negatives[: len(group)]) for group in groups]
        random_trials[trial] = score(others, negatives)
    p_values = np.array([_welch(scores, random_trials) for scores in trials])
    if np.isnan(p_values).any():
        warnings.warn("All TCAV trials gave one score, so the p-value is undefined.", stacklevel=2)
    return TCAVResult(trials.mean(axis=1), p_values, trials, random_trials)


@torch.inference_mode(False)
def _pooled_gradients(network: Network, images: object, target: Targets) -> Array:
    """The logit's gradient in the features, summed over the grid: (N, F)."""
    seen, rows = network.see(images), []
    classes = Classes(network.class_names)
    targets = classes.each(target, len(seen))
    for image, features, own in zip(seen, network.features(seen), targets, strict=True):
        with torch.enable_grad():
            a = to_tensor(features[None], network.device).requires_grad_()
            (gradient,) = torch.autograd.grad(classes.score(own)(network.head(image)(a))[0], a)
        rows.append(gradient[0].sum(dim=(0, 1)).cpu().numpy())
    return np.stack(rows)


def _activation_vector(positive: Array, negative: Array) -> Array:
    vectors = np.concatenate([positive, negative])
    vectors -= vectors.mean(axis=0)
    vectors /= vectors.std() or 1.0  # one scale for all features, so directions are kept
    labels = np.arange(len(vectors)) < len(positive)
    return LogisticRegression(solver="liblinear", random_state=0).fit(vectors, labels).coef_[0]


def _welch(a: Array, b: Array) -> float:
    if np.ptp(a) == np.ptp(b) == 0:
        return np.nan if a[0] == b[0] else 0.0
    summaries = (a.mean(), a.std(ddof=1), len(a), b.mean(), b.std(ddof=1), len(b))
    return float(stats.ttest_ind_from_stats(*summaries, equal_var=False).pvalue)
