"""The paper's class-wise relevance, by each of its four variants.

The paper gives every picture 200 steps and 100 imputations, and then averages over the class. A
processor needs five hours a class for that. But the mean is linear in the steps and imputations, so
we deal that many out among the class's pictures, which estimates the same mean without bias. The
work is done in two independent rounds, whose disagreement shows the noise that this adds.
"""

import math

import numpy as np
import torch

import ssccd_utils as su
from benchmarks.shared.resume import part
from ssccd_utils.importance.targets import Classes

VARIANTS = {
    "IG, activations": ("integrated_gradients", "feature"),
    "IG, pixels": ("integrated_gradients", "input"),
    "PredDiff, activations": ("preddiff", "feature"),
    "PredDiff, pixels": ("preddiff", "input"),
}
PAPERS = "IG, pixels"  # the variant that sorts its figures
STEPS, IMPUTATIONS, ROUNDS = 200, 100, 2
EFFORT = {"input": 1, "feature": 4}  # the head alone is cheap, so it gets four times as many
BATCH = {"input": 10, "feature": 100}


def heatmaps(f, x, baseline, count, rng, batch):
    """Integrated Gradients of each of `x`, (N, h, w), from `count` points on its own path.

    Channels come last. Together the pictures sample the path evenly in the root of t, since the
    logit changes fastest near the baseline.
    """
    order = rng.permuted(np.arange(count * len(x)).reshape(count, -1), axis=1).ravel()
    roots = torch.tensor((order + rng.random(order.size)) / order.size).float()
    heat = torch.zeros(x.shape[:-1])
    for draws in torch.arange(order.size).split(batch):
        rows, root = draws % len(x), roots[draws, None, None, None]
        change = x[rows] - baseline
        point = (baseline + root**2 * change).requires_grad_()
        (gradient,) = torch.autograd.grad(f(point).sum(), point)
        heat.index_add_(0, rows, (2 * root * change * gradient).sum(dim=-1) / count)
    return heat.numpy()


@torch.no_grad()
def drops(f, x, intact, masks, pool, count, rng, batch):
    """PredDiff (N, K) of masks (N, h, w, K), from `count` fillings out of `pool` a picture."""
    donors = torch.tensor(np.resize(rng.permutation(len(pool)), (len(x), count)))
    jobs = torch.tensor(np.argwhere(np.repeat(masks.any(axis=(1, 2))[..., None], count, axis=2)))
    holes, found = torch.tensor(masks), torch.zeros(len(x), masks.shape[-1])
    for chunk in jobs.split(batch) if len(jobs) else ():
        n, k, draw = chunk.T
        filled = torch.where(holes[n, :, :, k, None], pool[donors[n, draw]], x[n])
        found.index_put_((n, k), (intact[n] - f(filled)) / count, accumulate=True)
    return found.numpy()


def class_relevance(study, name, pictures, concepts, variant=PAPERS):
    """Each round's mean relevance (rounds, K) on the test pictures, in the network `name`."""
    network, test, (method, space) = study.network(name), pictures.test, VARIANTS[variant]
    features = network.features(test)
    masks = concepts.masks(features, network.size if space == "input" else None)
    inputs = network, test, pictures.target, study.reference, variant

    def kept(kind, more, compute):
        return part(kind, (inputs, more), lambda: {kind: compute()}, script=__name__)[kind]

    if study.literal:
        options = {"reference": study.reference, "n_steps": STEPS, "n_imputations": IMPUTATIONS}
        whole = network, concepts, test, pictures.target, method, space
        values = kept(
            "literal", masks, lambda: su.concept_relevance(*whole, **options, random_state=0)
        )
        return values.mean(axis=0, keepdims=True)

    classes, head = Classes(network.class_names), network.head(test[0])
    score = classes.score(classes.each(pictures.target, 1)[0])

    def f(batch):
        return score(head(batch) if space == "feature" else network.forward(batch.movedim(3, 1)))

    def estimate():
        x, pool = (
            torch.tensor(network.features(own))
            if space == "feature"
            else torch.tensor(own).movedim(1, 3) / 255
            for own in (test, study.reference)
        )
        total = IMPUTATIONS if method == "preddiff" else STEPS
        count = math.ceil(EFFORT[space] * total / ROUNDS / len(test))
        rng = np.random.default_rng([list(VARIANTS).index(variant), int(test.sum())])
        if method == "preddiff":
            given = score(head(torch.tensor(features))).detach(), masks, pool
            return [drops(f, x, *given, count, rng, BATCH[space]) for _ in range(ROUNDS)]
        return [heatmaps(f, x, pool.mean(dim=0), count, rng, BATCH[space]) for _ in range(ROUNDS)]

    if method == "preddiff":
        return kept("drops", masks, estimate).mean(axis=1)
    return np.einsum("rnhw,nhwk->rk", kept("heat", None, estimate), masks, dtype=float) / len(test)
