"""What `explain` chose and what limits its result, in sentences for the report."""

import numpy as np
from scipy.special import softmax

from .._core.validation import Array
from ..data.labelled import Drawn
from ..networks import Network
from .findings import FEW, Findings

ENOUGH = 60  # pictures for discovery


def on_model(result: Findings, network: Network) -> list[str]:
    """The layer, the feed, and what relevance means."""
    feed, (height, width) = network._runner.feed, network.shape
    cut = "each whole picture" if feed.squeeze else "the central square of each picture"
    cut = "each picture resized and cropped as its makers publish" if feed.transform else cut
    fed = {"transform": "what the given transform makes", "tensors": "the data set's own tensors"}
    seen = fed.get(feed.origin, f"{cut}, normalised with mean {feed.mean} and std {feed.std}")
    model = (
        f"Model: {network.name}, read at the layer {network.layer}, which divides a picture into "
        f"{result.masks.shape[1]} × {result.masks.shape[2]} cells. At {height} × {width} pixels, "
        f"it sees {seen}."
    )
    if network._scores().before:
        model += " Its logits are read before its last softmax or sigmoid."
    relevance = (
        "Relevance: how far a class's score falls when a concept's "
        f"{'cells' if result.in_features else 'pixels'} are replaced by those of "
        f"{'the average over all classes' if len(result.classes) > 1 else 'a plain grey picture'}."
    )
    if not result.in_features:
        relevance += " Pixels are used because part of the model bypasses the layer."
    return [model, relevance]


def on_pictures(result: Findings, total: int | None, drawn: Drawn, count: int) -> list[str]:
    """How many pictures were used, and what became of the others."""
    read, text = len(drawn.rows), f"Pictures: {count}"
    if total is None or total > read + drawn.skipped:
        text += f", a sample of {total:,}" if total else ", from the start of a longer stream"
    if drawn.skipped:
        text += f". Unreadable, and skipped: {drawn.skipped}"
    if read > count:
        text += f". Copies of another picture, and left out: {read - count}"
    source = "their labels" if result.labelled else "the predictions of the model"
    return [f"{text}. Classes: {len(result.classes)}, from {source}."]


def on_concepts(result: Findings, ready: bool, unverified: bool) -> list[str]:
    """Where the concepts come from, and whether the measured pictures are known to be others."""
    count, seen = result.concepts.n_concepts_, len(result.discovery_images)
    found = (
        "given ready-made"
        if ready
        else f"found by {type(result.concepts).__name__} in {seen} pictures"
    )
    measured = "pictures, which may be among those they were found in" if unverified else "held out"
    lines = [f"Concepts: {count}, {found} and measured on {len(result.maps)} {measured}."]
    if seen < ENOUGH and not ready:
        lines.append(
            f"Concepts found in fewer than {ENOUGH} pictures are rough; give more if you can."
        )
    return lines


def on_classes(result: Findings, classes: Array, least: int) -> list[str]:
    """The classes that had too few pictures to be examined, or to be judged well."""
    rare = set(classes.tolist()) - set(result.classes)
    few = [c for c in result.classes if np.sum(result.labels == c) < FEW]
    kinds = {
        f"Not examined, for having fewer than {least} pictures or too few to hold out": rare,
        f"Judged on fewer than {FEW} pictures": few,
    }
    return [
        f"{what}: {listed([result.class_names[c] for c in sorted(found)])}."
        for what, found in kinds.items()
        if found
    ]


def on_reference(result: Findings, logits: Array) -> list[str]:
    """Whether what replaces a region is neutral, given the model's `logits` (C,) for it alone."""
    if len(result.classes) < 2:
        return []
    chances = softmax(logits[result.classes])
    if chances.max() < min(2 / len(chances), 0.6):
        return []
    name = result.class_names[result.classes[chances.argmax()]]
    return [
        f"That replacement is not neutral: the model takes it for {name}, with a probability of "
        f"{chances.max():.2f} among these classes. So relevance for {name} is understated."
    ]


def on_limits(result: Findings, labels: Array, predictions: Array) -> list[str]:
    """What makes the whole result say little."""
    lines = []
    if result.guessing:
        lines.append(
            f"The model agrees with the labels on {np.mean(predictions == labels):.0%} of the "
            "pictures, which is no better than guessing. Check the labels, and that it is fed as "
            "it was trained."
        )
    if not result.drops.any():
        lines.append(
            "Every relevance is zero: no concept is active in the held-out pictures, or none "
            "reaches the output. Give more pictures, or another layer."
        )
    return lines


def is_guessing(labels: Array, predictions: Array) -> bool:
    """Whether the same predictions, dealt at random, could recognise the classes as well."""
    classes, counts = np.unique(labels, return_counts=True)
    said = predictions[:, None] == classes
    recall, chance = (said & (labels[:, None] == classes)).sum(axis=0) / counts, said.mean(axis=0)
    return bool(np.sum(recall - chance) <= 2.5 * np.sqrt(np.sum(chance * (1 - chance) / counts)))


def listed(names: list[str]) -> str:
    """Up to thirty names."""
    return ", ".join(names[:30]) + (f" and {len(names) - 30} more" if len(names) > 30 else "")
