"""The tests behind the suspects and the checks, and what they could not judge."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from .._core.validation import Array, draw_seed
from ..networks import Network
from ..networks.image_text import Embedder, as_image_text
from .checks import JUDGED, change_pictures
from .findings import FEW, Evidence, Findings
from .notes import listed
from .surroundings import CLASSES, lend_surroundings
from .suspects import transplant_concepts
from .trials import Bench

UNJUDGED = (
    "true parts of an object could not be told from shortcuts, and count among the suspects. "
    "Nor were the surroundings examined"
)


@dataclass
class Plan:
    """What `explain` leaves for the tests. `discovered` says that it found the concepts itself.

    `pooled` (N, F) is the layer's mean in each held-out picture, and then in each of the others.
    """

    second_opinion: str | Embedder | None
    discovered: bool
    seed: int
    pooled: Array


def gather(result: Findings, network: Network, plan: Plan) -> Evidence:
    """Transplant the concepts and change the whole pictures, unless nothing could come of it."""
    if reason := _hopeless(result, network):
        return Evidence([], [], [f"No shortcut was looked for, because {reason}."])
    judge, limits = _judge(result, plan.second_opinion)
    bench = Bench(result, network, judge, np.random.default_rng(plan.seed))
    names = result.class_names
    if untested := [names[c] for c in result.classes if c not in bench.gaps]:
        limits.append(
            f"Not tested for shortcuts, for having fewer than {FEW} held-out pictures or because "
            f"the model does not tell them from the rest: {listed(untested)}."
        )
    if not bench.gaps:
        return Evidence([], [], limits)
    transplants = transplant_concepts(bench, lambda: _another_seed(bench, plan))
    checks = change_pictures(bench, plan.pooled) + lend_surroundings(bench)
    open_to_doubt = transplants + [check for check in checks if check.name in JUDGED]
    unjudged = {t.toward for t in open_to_doubt if t.alarm and t.opinion is None}
    if bench.opinion:
        unjudged |= {
            c for c in result.classes[:CLASSES] if c in bench.gaps and not bench.opinion.gap(c)
        }
    if judge is not None and unjudged:
        limits.append(
            f"The second opinion does not recognise {listed([names[c] for c in sorted(unjudged)])} "
            f"well enough to judge. There, {UNJUDGED}."
        )
    if judge is not None and len(result.classes) > CLASSES:
        limits.append(f"The surroundings were examined for the first {CLASSES} classes only.")
    return Evidence(transplants, checks, limits)


def _hopeless(result: Findings, network: Network) -> str | None:
    if len(result.classes) < 2:
        return "that takes pictures of at least two classes"
    if result.guessing:
        return "the model is no better than guessing"
    if network._runner.feed.shape[0] not in (1, 3):
        return "the model's input is neither RGB nor grey"
    return None


def _judge(result: Findings, model: str | Embedder | None) -> tuple[Embedder | None, list[str]]:
    reason = "None was asked for"
    if model is not None and result.outputs.anonymous:
        reason = "The classes have no names; class_names= gives them"
    elif model is not None:
        try:
            return as_image_text(model), []
        except (ImportError, OSError) as error:
            reason = "Its weights could not be loaded" if isinstance(error, OSError) else str(error)
    return None, [f"There was no second opinion, so {UNJUDGED}. {reason.rstrip('.')}."]


def _another_seed(bench: Bench, plan: Plan) -> Array:
    """The held-out pictures' masks, from a discovery with another seed and another sample."""
    result, network = bench.result, bench.network
    if not plan.discovered:
        return result.masks
    method = clone(result.concepts)
    if "random_state" in method.get_params():
        method.set_params(random_state=draw_seed(bench.rng))
    count = len(result.discovery_images)
    if method.segmented_:
        method.discover(network, result.discovery_images)
        return method.locate(network, result.maps.images).masks()
    # Two splits of the same pictures have two thirds of their discovery pictures in common.
    kept = bench.rng.permutation(count)[: max(count - len(result.labels) * 2 // 3, count // 2)]
    added = bench.rng.permutation(len(result.labels))[: count - len(kept)]
    features = network.features(result.discovery_images[kept], cache=False)
    method.fit(
        np.concatenate([features, result.maps.features[added]]),
        np.r_[result.discovery_labels[kept], result.labels[added]],
    )
    return method.masks(result.maps.features)
