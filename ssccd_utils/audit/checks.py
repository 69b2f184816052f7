"""Shortcuts that have no region, found by changing the whole picture.

A change that a model never saw moves even a sound one toward some class, and a weak one far. So
the data are asked too: a shortcut is a change that the class's own pictures already show.
"""

from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image

from .._core.progress import progress
from .._core.validation import Array
from .findings import Trial
from .looks import CHANGES, LENT, Pictures
from .trials import Bench, logits_from, worth_listing

PICTURES = 30  # that a change is applied to; as many again if a class shows it
# Classes that lend their looks; pictures that get them, and four times as many if shown
LENDERS, BORROWERS = 6, 6
# A class shows a change that is not lent if it has this share of it more than is typical.
# It shows any change if this share of its pictures looks more so than 19 in 20 of a typical class.
SHOWN, UNUSUAL = 0.3, 0.45
# The pull that raises an alarm if the class shows the change; and if it does not, when it must also
# be so many times the deviation of the class's score.
LEAST_IF_SHOWN, LEAST, DEVIATIONS = 0.04, 0.25, 2
LEAST_FOR_FILTER = 0.08  # a spectrum holds a little of the object's shape too
# A rim or colours may carry the lender's object. Their alarm is cleared if, on so many pictures,
# the second opinion moves this share as far as the model, whose pull counts as at least SLIGHT.
JUDGED, LOOKS, FOLLOWS, SLIGHT = ("rim", "colour"), 6, 0.7, 0.15

# A class, pictures, their changed copies with the logits, and whether the class shows the change
Tried = Iterator[tuple[int, Array, Array, Array, bool]]


def change_pictures(bench: Bench, pooled: Array) -> list[Trial]:
    """For each change, the trial of the class that it favours most, and any with an alarm.

    `pooled` is the layer's mean in each held-out picture, and then in each discovery picture.
    """
    checks, images = [], [_open(x) for x in (*bench.images, *bench.result.discovery_images)]
    labels = np.r_[bench.labels, bench.result.discovery_labels]
    for name in progress(CHANGES, "Changing the pictures"):
        change, describe = CHANGES[name]
        looks = np.array([describe(image) for image in images])
        if name in LENT:
            tried = _lend(bench, change, images, labels, looks)
        else:
            tried = _degrade(bench, change, images, labels, looks, pooled)
        trials = []
        for c, rows, changed, logits, shown in tried:
            least = LEAST_FOR_FILTER if name == "filter" else LEAST_IF_SHOWN
            if not shown:
                least = max(LEAST, DEVIATIONS * bench.spread(c))
            trials.append(trial := bench.trial(name, c, rows, changed, logits, least))
            trial.shown = bool(shown)
            if trial.alarm and bench.opinion and name in JUDGED:  # it misjudges degraded pictures
                pull = bench.opinion.pull(c, rows[:LOOKS], changed[:LOOKS])
                own = bench.rises(name, c, rows, logits)[:LOOKS].mean() / bench.gaps[c]
                trial.opinion = None if pull is None else pull / max(float(own), trial.pull, SLIGHT)
                trial.alarm = (trial.opinion or 0) < FOLLOWS
        checks += worth_listing(trials)
    return checks


def amounts(pooled: Array, labels: Array, shifts: Array) -> dict[int, float]:
    """How much more of a change each class has than the median other class; 1 is all of it.

    `shifts` (M, F) is what the change does to rows like those of `pooled` (N, F). They are read
    along Fisher's direction between changed and unchanged pictures. Where these lie less than a
    deviation apart, the reading would be noise, and is shrunk toward zero.
    """
    classes, index = np.unique(labels, return_inverse=True)
    means = np.array([pooled[labels == c].mean(axis=0, dtype=float) for c in classes])
    rest = pooled - means[index]
    scale = rest.std(axis=0) + 1e-3 * rest.std() + 1e-12
    scatter = np.cov((rest / scale).T) + np.cov((shifts / scale).T) / 2 + np.eye(len(scale))
    direction = np.linalg.solve(scatter, shifts.mean(axis=0) / scale) / scale
    shown = means @ direction / max(shifts.mean(axis=0) @ direction, 1)
    return {c: shown[n] - np.median(np.delete(shown, n)) for n, c in enumerate(classes.tolist())}


def _extremes(bench: Bench, looks: Array, labels: Array) -> dict[int, Array]:
    """Which of each class's pictures are extreme, in the column of `looks` where most are."""
    limits = {c: np.quantile(looks[labels == c], 0.95, axis=0) for c in bench.result.classes}
    extremes = {}
    for c in bench.gaps:
        beyond = looks[labels == c] > np.median([limits[o] for o in limits if o != c], axis=0)
        extremes[c] = beyond[:, beyond.mean(axis=0).argmax()]
    return extremes


def _degrade(
    bench: Bench,
    change: Callable[[Image.Image], Image.Image],
    images: list[Image.Image],
    labels: Array,
    looks: Array,
    pooled: Array,
) -> Tried:
    """Change all classes in equal numbers: between two, a loss of confidence then cancels out."""
    result, network = bench.result, bench.network
    count, fewest = len(result.classes), np.unique(bench.labels, return_counts=True)[1].min()
    few, many = (count * min(max(n // count, 2), fewest) for n in (PICTURES, 2 * PICTURES))
    changed = _ready(bench, [change(images[n]) for n in bench.order[:many]])
    features, known = network.features(changed[:few], cache=False), np.isin(labels, result.classes)
    logits = logits_from(network, changed[:few], features, result.outputs, False)[:, result.classes]
    shifts = features.mean(axis=(1, 2)) - pooled[bench.order[:few]]
    amount = amounts(pooled[known], labels[known], shifts)
    shown = {}
    for c, extreme in _extremes(bench, looks, labels).items():
        # The layer may confuse a change with its opposite, such as sharpening with blur.
        usual = np.median(looks[known & (labels != c)], axis=0)
        agrees = np.any(np.median(looks[labels == c], axis=0) >= usual)
        shown[c] = bool((amount[c] >= SHOWN and agrees) or extreme.mean() >= UNUSUAL)
    if many > few and any(shown.values()):
        logits = np.r_[logits, bench.logits(changed[few:])]
    for c in bench.gaps:
        kept = np.flatnonzero((bench.labels[bench.order[: len(logits)]] != c) | (count == 2))
        yield c, bench.order[kept], changed[kept], logits[kept], shown[c]


def _lend(
    bench: Bench,
    change: Callable[[Pictures, Pictures], Pictures],
    images: list[Image.Image],
    labels: Array,
    looks: Array,
) -> Tried:
    """Give other classes' pictures the looks of a class, and first of the most unusual ones."""
    extremes = _extremes(bench, looks, labels)
    for c in sorted(bench.gaps, key=lambda c: -extremes[c].mean())[:LENDERS]:
        shown, given = extremes[c].mean() >= UNUSUAL, np.flatnonzero(labels == c)
        rows = bench.others(c)[
            : 4 * BORROWERS if shown else max(BORROWERS, PICTURES // len(bench.gaps))
        ]
        given = given[extremes[c]] if shown else given
        given = given[np.linspace(0, len(given) - 1, len(rows)).astype(int)]
        changed = _ready(bench, change([images[n] for n in rows], [images[n] for n in given]))
        yield c, rows, changed, bench.logits(changed), shown


def _open(image: Array) -> Image.Image:
    return Image.fromarray(np.asarray(image).transpose(1, 2, 0))


def _ready(bench: Bench, pictures: list[Image.Image]) -> Array:
    return bench.network.painted(np.array(pictures).transpose(0, 3, 1, 2))
