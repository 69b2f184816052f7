"""Concept relevance: how much of a logit comes from the region where a concept is active."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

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
from ..networks import Network
from .path_integral import MAX_STEPS, integrate_regions
from .regions import CHUNK, Located, Regions
from .replacing import FILLS, Replacer
from .targets import Classes, Target, Targets

Attribution = Callable[[Callable[[Tensor], Tensor], Tensor, int], ArrayLike]


@torch.inference_mode(False)
def concept_relevance(
    network: Network | ConceptMaps,
    concepts: Located = None,
    images: object = None,
    target: Targets | None = None,
    method: str | Attribution = "integrated_gradients",
    space: str = "input",
    *,
    reference: object = None,
    imputer: str | None = None,
    n_steps: int | None = None,
    tolerance: float = 0.05,
    n_imputations: int = 10,
    batch_size: int | None = None,
    random_state: RandomState = None,
) -> Array:
    r"""Score each concept in each picture by its region's effect on a logit.

    With the logit f, the input x and concept l's mask m_l (Vielhaben et al., 2022, section 2.2):

    - Integrated Gradients: R_l = sum over m_l of (x - x') * mean_t grad f(x' + t (x - x')), where
      the baseline x' is the data-set mean and t runs over [0, 1];
    - PredDiff: R_l = f(x) - mean f(x with m_l imputed).

    An empty mask scores 0, and the mean over a class's pictures is the class-wise relevance.
    Masks overlap and leave gaps, so relevances need not add up to the logit.

    Parameters
    ----------
    network, concepts, images
        `ConceptMaps` alone, as in ``concept_relevance(maps, target=569)``. Or a `Network`, a
        fitted discovery method or (N, S, S, K) bool masks, and N pictures in any form that
        `load_images` takes.
    target : a class, a pair of classes or a function; or a list of N classes
        What f is: the logit of a class, given by name or index; the first logit of a tuple less
        the second; or a function from logits (B, C) to (B,).
    method : {"integrated_gradients", "preddiff"} or callable
        A callable is given `(forward, x, target)`, where `forward` maps a batch to logits (B, C)
        and `x` is a batch of one. It returns attributions shaped like `x`, which are summed over
        each mask. With Captum: ``lambda f, x, t: InputXGradient(f).attribute(x, target=t)``.
    space : {"input", "feature"}
        Whether x is the picture, (3, S, S) in [0, 1], or the layer's features, (H, W, F).
    reference : pictures, optional
        A sample of the training set. Its mean picture, or mean feature map, is the baseline;
        without it, a plain picture in the mean colour of the network's preprocessing is.
    imputer : {"training", "inpaint", "gray"}, optional
        How PredDiff fills a region: from the same place in `reference` pictures or their features
        (the default when there are some), by Navier-Stokes inpainting (the default otherwise), or
        with grey. The last two exist in input space only.
    n_steps : int, optional
        Gauss-Legendre nodes of the integral, at most 2,000; the paper takes 200 steps. Without
        it, the integral starts from 32 and is refined until it is complete.
    tolerance : float
        Summed over the whole picture, Integrated Gradients must give the logit's change from the
        baseline. If it is off by more than this share, the call is refused. If you fixed `n_steps`,
        you get the sum that you asked for, and a warning.
    n_imputations : int
        Reference pictures drawn for each picture and shared by its concepts. The paper takes 100.
    batch_size : int, optional
        Points of the integral in a pass; by default the network's, and at most 8.

    Returns
    -------
    (N, K) array, in units of the logit
    """
    if not callable(method):
        check_choice(method, "method", ("integrated_gradients", "preddiff"))
    in_pixels = check_choice(space, "space", ("input", "feature")) == "input"
    steps = None if n_steps is None else check_int(n_steps, "n_steps", maximum=MAX_STEPS)
    check_real(tolerance, "tolerance", 0, open_low=True)
    check_int(n_imputations, "n_imputations")
    if method == "preddiff":
        imputer = _check_imputer(imputer, in_pixels, reference is not None)
    rng, claimed = as_rng(random_state), Regions(network, concepts, images)
    network, images = claimed.network, claimed.images
    batch_size = min(8, network.batch_size) if batch_size is None else batch_size
    batch_size = check_int(batch_size, "batch_size")
    classes = Classes(network.class_names)
    targets = classes.each(target, len(images))
    if reference is None:
        color = np.round(255 * np.reshape(network.mean, (1, -1, 1, 1)).clip(0, 1)).astype(np.uint8)
        reference = network.painted(np.tile(color, (1, 1, *network.shape)))
    pool = network.see(reference)
    if method == "integrated_gradients":
        mean = pool.mean(axis=0, dtype=np.float32) if in_pixels else _mean_features(network, pool)
    elif method == "preddiff" and not in_pixels:
        pool = network.features(pool)

    relevance = np.zeros((len(images), claimed.count))
    pictures = progress(claimed.each(on_grid=not in_pixels), "Concept relevance", len(images))
    for n, (replacer, masks) in enumerate(pictures):
        if not (present := masks.any(axis=(1, 2))).any():
            continue
        regions, score = masks[present], classes.score(targets[n])
        if callable(method):
            heatmap = _heatmap(method, replacer, classes, targets[n])
            relevance[n, present] = (regions * heatmap).sum(axis=(1, 2))
        elif method == "integrated_gradients":
            baseline = replacer.tensor(mean[None])[0]
            relevance[n, present] = integrate_regions(
                replacer, score, baseline, regions, steps, tolerance, batch_size
            )
        else:
            if imputer == "training":
                donors = pool[rng.choice(len(pool), n_imputations, n_imputations > len(pool))]
                holes = (np.broadcast_to(one, (len(donors), *one.shape)) for one in regions)
                after = torch.stack([score(replacer.logits(h, donors)).mean() for h in holes])
            else:
                after = score(replacer.logits(regions, str(imputer)))
            relevance[n, present] = (score(replacer.logits()) - after).numpy()
    return relevance


def _mean_features(network: Network, images: Array) -> Array:
    parts = (images[start : start + CHUNK] for start in range(0, len(images), CHUNK))
    total = sum(network.features(part).sum(axis=0, dtype=np.float64) for part in parts)
    return np.asarray(total) / len(images)


def _check_imputer(imputer: str | None, in_pixels: bool, has_reference: bool) -> str:
    if imputer is None:
        imputer = "inpaint" if in_pixels and not has_reference else "training"
    check_choice(imputer, "imputer", ("training", *FILLS))
    if imputer != "training" and not in_pixels:
        raise ValueError(f"imputer={imputer!r} paints pixels; in feature space use 'training'.")
    if imputer == "training" and not has_reference:
        raise ValueError(
            "The 'training' imputer fills regions from other pictures, and reference is None. "
            "Pass reference=<a sample of the training pictures>."
        )
    return imputer


def _heatmap(method: Attribution, replacer: Replacer, classes: Classes, target: Target) -> Array:
    """The user's own attribution (h, w). Any target but one class is a model's only output."""
    x, run = replacer.own[None], replacer.run
    network, score = replacer.network, classes.score(target)
    if replacer.in_pixels:
        network._runner.feed.check_colour()
        x, run = network._runner.feed.pixels(x), network.forward
    with torch.enable_grad():
        if len(involved := classes.involved(target)) == 1:
            found = method(run, x.clone().requires_grad_(), involved[0])
        else:
            found = method(lambda batch: score(run(batch))[:, None], x.clone().requires_grad_(), 0)
    attribution = check_array(found, "The attribution that method returned", dtype=np.float64)
    if attribution.shape != x.shape:
        raise ValueError(
            f"method must return attributions shaped like its input, {tuple(x.shape)}; "
            f"got {attribution.shape}."
        )
    return attribution[0].sum(axis=0 if replacer.in_pixels else 2)
