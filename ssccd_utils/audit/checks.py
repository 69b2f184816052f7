"""Shortcuts that have no region, found by changing the whole picture.

A change that a model never saw moves even a sound one toward some class, and a weak one far. So
the data are asked too: a shortcut is a change that the class's own pictures already show.
"""

import io
from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image, ImageFilter

from .._core.progress import progress
from .._core.validation import Array
from .findings import Trial
from .trials import Bench, logits_from

PICTURES = 30  # that a change is applied to; as many again if a class shows it
# Classes that lend their rim or colours; pictures that get them, and four times as many if shown
LENDERS, BORROWERS = 6, 6
ZOOM, RIM, BLUR, QUALITY = 0.5, 0.1, 1 / 150, 12  # three shares of the side, and JPEG's quality
# A class shows zoom, blur or compression if it has this share of the change more than is typical.
# It shows a rim or colours if this share of its pictures is beyond 19 in 20 of a typical class's.
SHOWN, UNUSUAL = 0.3, 0.45
# The pull that raises an alarm if the class shows the change; and if it does not, when it must also
# be so many times the deviation of the class's score.
LEAST_IF_SHOWN, LEAST, DEVIATIONS = 0.04, 0.25, 2
# A rim or colours may carry the lender's object. Their alarm is cleared if, on so many pictures,
# the second opinion moves this share as far as the model, whose pull counts as at least SLIGHT.
LOOKS, FOLLOWS, SLIGHT = 6, 0.7, 0.15

# A class, pictures, their changed copies with the logits, and whether the class shows the change
Tried = Iterator[tuple[int, Array, Array, Array, bool]]


def change_pictures(bench: Bench, pooled: Array) -> list[Trial]:
    """For each change, the trial of the class that it favours most, and any with an alarm.

    `pooled` is the layer's mean in each held-out picture, and then in each discovery picture.
    """
    checks, images = [], [_open(x) for x in (*bench.images, *bench.result.discovery_images)]
    labels = np.r_[bench.labels, bench.result.discovery_labels]
    for name in progress([*DEGRADED, *LENT], "Changing the pictures"):
        if name in LENT:
            tried = _lend(bench, *LENT[name], images, labels)
        else:
            tried = _degrade(bench, DEGRADED[name], images, labels, pooled)
        trials = []
        for c, rows, changed, logits, shown in tried:
            least = LEAST_IF_SHOWN if shown else max(LEAST, DEVIATIONS * bench.spread(c))
            trials.append(trial := bench.trial(name, c, rows, changed, logits, least))
            trial.shown = bool(shown)
            if trial.alarm and bench.opinion and name in LENT:  # it misjudges degraded pictures
                pull = bench.opinion.pull(c, rows[:LOOKS], changed[:LOOKS])
                own = bench.rises(name, c, rows, logits)[:LOOKS].mean() / bench.gaps[c]
                trial.opinion = None if pull is None else pull / max(float(own), trial.pull, SLIGHT)
                trial.alarm = (trial.opinion or 0) < FOLLOWS
        trials.sort(key=lambda trial: (not trial.alarm, -trial.pull))
        checks += trials[:1] + [trial for trial in trials[1:] if trial.alarm]
    return checks


def amounts(pooled: Array, labels: Array, shifts: Array) -> dict[int, float]:
    """How much more of a change each class has than the median other class; 1 is all of it.

    `shifts` (M, F) is what the change does to rows like those of `pooled` (N, F). They are read
    along Fisher's direction between changed and unchanged pictures.
    """
    classes, index = np.unique(labels, return_inverse=True)
    means = np.array([pooled[labels == c].mean(axis=0, dtype=float) for c in classes])
    rest = pooled - means[index]
    scale = rest.std(axis=0) + 1e-3 * rest.std() + 1e-12
    scatter = np.cov((rest / scale).T) + np.cov((shifts / scale).T) / 2 + np.eye(len(scale))
    direction = np.linalg.solve(scatter, shifts.mean(axis=0) / scale) / scale
    shown = means @ direction / max(shifts.mean(axis=0) @ direction, 1e-9)
    return {c: shown[n] - np.median(np.delete(shown, n)) for n, c in enumerate(classes.tolist())}


def _degrade(
    bench: Bench,
    change: Callable[[Image.Image], Image.Image],
    images: list[Image.Image],
    labels: Array,
    pooled: Array,
) -> Tried:
    """Change all classes in equal numbers: between two, a loss of confidence then cancels out."""
    result, network = bench.result, bench.network
    count, fewest = len(result.classes), np.unique(bench.labels, return_counts=True)[1].min()
    few, many = (count * min(max(n // count, 2), fewest) for n in (PICTURES, 2 * PICTURES))
    changed = _ready(bench, [change(images[n]) for n in bench.order[:many]])
    features, known = network.features(changed[:few], cache=False), np.isin(labels, result.classes)
    logits = logits_from(network, changed[:few], features, result.outputs)[:, result.classes]
    shifts = features.mean(axis=(1, 2)) - pooled[bench.order[:few]]
    shown = {c: a >= SHOWN for c, a in amounts(pooled[known], labels[known], shifts).items()}
    if many > few and any(shown.values()):
        logits = np.r_[logits, bench.logits(changed[few:])]
    for c in bench.gaps:
        kept = np.flatnonzero((bench.labels[bench.order[: len(logits)]] != c) | (count == 2))
        yield c, bench.order[kept], changed[kept], logits[kept], shown[c]


def _lend(
    bench: Bench,
    change: Callable[[Image.Image, Image.Image], Image.Image],
    describe: Callable[[Image.Image], Array],
    images: list[Image.Image],
    labels: Array,
) -> Tried:
    """Give other classes' pictures the looks of a class, and first of the most unusual ones."""
    looks, extremes = np.array([describe(image) for image in images]), {}
    looks = np.c_[looks, -looks]
    limits = {c: np.quantile(looks[labels == c], 0.95, axis=0) for c in bench.result.classes}
    for c in bench.gaps:
        beyond = looks[labels == c] > np.median([limits[o] for o in limits if o != c], axis=0)
        extremes[c] = beyond.mean(axis=0).max(), beyond[:, beyond.mean(axis=0).argmax()]
    for c in sorted(bench.gaps, key=lambda c: -extremes[c][0])[:LENDERS]:
        shown, given = extremes[c][0] >= UNUSUAL, np.flatnonzero(labels == c)
        rows = bench.others(c)[
            : 4 * BORROWERS if shown else max(BORROWERS, PICTURES // len(bench.gaps))
        ]
        given = bench.rng.choice(given[extremes[c][1]] if shown else given, len(rows))
        pairs = zip(rows, given, strict=True)
        changed = _ready(bench, [change(images[n], images[lender]) for n, lender in pairs])
        yield c, rows, changed, bench.logits(changed), shown


def _open(image: Array) -> Image.Image:
    return Image.fromarray(np.asarray(image).transpose(1, 2, 0))


def _ready(bench: Bench, pictures: list[Image.Image]) -> Array:
    return bench.network.painted(np.array(pictures).transpose(0, 3, 1, 2))


def _box(picture: Image.Image, margin: float) -> tuple[int, int, int, int]:
    x, y = (max(1, round(margin * side)) for side in picture.size)
    return x, y, picture.width - x, picture.height - y


def _zoom(picture: Image.Image) -> Image.Image:
    return picture.resize(picture.size, Image.Resampling.LANCZOS, _box(picture, (1 - ZOOM) / 2))


def _blur(picture: Image.Image) -> Image.Image:
    return picture.filter(ImageFilter.GaussianBlur(max(0.7, BLUR * min(picture.size))))


def _compress(picture: Image.Image) -> Image.Image:
    picture.save(buffer := io.BytesIO(), "JPEG", quality=QUALITY)
    return Image.open(buffer)


def _with_rim(picture: Image.Image, lender: Image.Image) -> Image.Image:
    framed = lender.copy()
    framed.paste(picture.crop(box := _box(picture, RIM)), box)
    return framed


def _rim(picture: Image.Image) -> Array:
    """The rim's means and spreads, its shares of black and white, and the hues above and below."""
    (left, top, right, bottom), outside = _box(picture, RIM), np.ones(picture.size[::-1], bool)
    outside[top:bottom, left:right] = False
    pixels = np.asarray(picture)[outside]
    flat = np.mean(pixels.max(axis=1) < 8), np.mean(pixels.min(axis=1) > 247)
    strips = _planes(picture).reshape(5, 10, -1)[:, [0, -1]].mean(axis=2)
    return np.r_[pixels.mean(axis=0), pixels.std(axis=0), flat, strips.ravel()]


def _with_colours(picture: Image.Image, lender: Image.Image) -> Image.Image:
    """Brightness and the two axes of hue get the lender's means and spreads."""
    own, lent = (np.asarray(p.convert("YCbCr"), np.float32) for p in (picture, lender))
    scale = np.minimum(lent.std(axis=(0, 1)) / own.std(axis=(0, 1)).clip(1), 2)
    planes = (own - own.mean(axis=(0, 1))) * scale + lent.mean(axis=(0, 1))
    data = planes.round().clip(0, 255).astype(np.uint8).tobytes()
    return Image.frombytes("YCbCr", picture.size, data).convert("RGB")


def _planes(picture: Image.Image) -> Array:
    """Brightness and four axes of hue, for the pixels of a small copy, row by row."""
    small = np.asarray(picture.resize((50, 50)).convert("YCbCr"), float)
    bright, blue, red = small.reshape(-1, 3).T
    return np.array([bright, blue, red, blue + red, blue - red])


def _colours(picture: Image.Image) -> Array:
    """The means and spreads of brightness and hue, and the hues of the shadows."""
    planes = _planes(picture)
    shadows = planes[:, planes[0] <= np.quantile(planes[0], 0.1)]
    return np.r_[planes.mean(axis=1), planes.std(axis=1), shadows.mean(axis=1)]


DEGRADED = {"zoom": _zoom, "sharpness": _blur, "compression": _compress}
LENT = {"rim": (_with_rim, _rim), "colour": (_with_colours, _colours)}  # and what describes each
