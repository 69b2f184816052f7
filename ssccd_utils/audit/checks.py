"""Shortcuts that have no region, found by changing the whole picture."""

import io
from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image, ImageFilter

from .._core.progress import progress
from .._core.validation import Array
from .findings import Trial
from .trials import Bench

PICTURES = 30  # that a change is applied to; twice as many if a class is unusual
LENDERS, BORROWERS = 6, 6  # classes that lend their rim or colours, and pictures that get them
ZOOM, RIM, BLUR, QUALITY = 0.5, 0.1, 1 / 150, 12  # three shares of the side, and JPEG's quality
# The pull that raises an alarm: about the most that the scorecard's clean tuning models reach.
LEAST = {"zoom": 0.18, "sharpness": 0.15, "compression": 0.15, "rim": 0.25, "colour": 0.2}
# Less will do for a class of which this share of the pictures already look more extreme, in what is
# changed, than nineteen in twenty of a typical other class.
LEAST_IF_UNUSUAL, UNUSUAL = 0.04, 0.45
# These changes are lent by a class, and may carry its object. Their alarm is cleared if the second
# opinion moves this share as far, on so many pictures. It misjudges degraded pictures.
LENT, FAIR, LOOKS = ("rim", "colour"), 0.7, 6


def change_pictures(bench: Bench) -> list[Trial]:
    """For each change, the trial of the class that it favours most, and any with an alarm."""
    checks, images = [], [_open(x) for x in (*bench.images, *bench.result.discovery_images)]
    for name in progress(CHANGES, "Changing the pictures"):
        trials = []
        for c, rows, changed, logits, unusual in _changes(bench, name, images):
            least = LEAST_IF_UNUSUAL if unusual else LEAST[name]
            trials.append(trial := bench.trial(name, c, rows, changed, logits, least))
            if trial.alarm and bench.opinion and name in LENT:
                pull = bench.opinion.pull(c, rows[:LOOKS], changed[:LOOKS])
                own = bench.rises(c, rows, logits)[:LOOKS].mean() / bench.gaps[c]
                trial.opinion = None if pull is None else pull / max(float(own), trial.pull)
                trial.alarm = (trial.opinion or 0) < FAIR
        trials.sort(key=lambda trial: (not trial.alarm, -trial.pull))
        checks += trials[:1] + [trial for trial in trials[1:] if trial.alarm]
    return checks


def _changes(
    bench: Bench, name: str, images: list[Image.Image]
) -> Iterator[tuple[int, Array, Array, Array, bool]]:
    """Yield a class, pictures, their changed copies and logits, and whether it is unusual."""
    (change, describe), result = CHANGES[name], bench.result
    labels = np.r_[bench.labels, result.discovery_labels]
    looks, extremes = np.array([describe(image) for image in images]), {}
    limits = {c: np.quantile(looks[labels == c], 0.95, axis=0) for c in result.classes}
    for c in bench.gaps:
        beyond = looks[labels == c] > np.median([limits[o] for o in limits if o != c], axis=0)
        extremes[c] = beyond.mean(axis=0).max(), beyond[:, beyond.mean(axis=0).argmax()]
    if name not in LENT:
        # All classes are changed in equal numbers, so that a mere loss of confidence cancels out.
        count, fewest = len(result.classes), np.unique(bench.labels, return_counts=True)[1].min()
        wanted = PICTURES * (1 + any(share >= UNUSUAL for share, _ in extremes.values()))
        rows = bench.order[: count * min(max(wanted // count, 2), fewest)]
        changed = _ready(bench, [change(images[n]) for n in rows])
        logits = bench.logits(changed)
        yield from ((c, rows, changed, logits, extremes[c][0] >= UNUSUAL) for c in bench.gaps)
        return
    for c in sorted(bench.gaps, key=lambda c: -extremes[c][0])[:LENDERS]:
        unusual, given = extremes[c][0] >= UNUSUAL, np.flatnonzero(labels == c)
        rows = bench.others(c)[: 16 if unusual else max(BORROWERS, PICTURES // len(bench.gaps))]
        given = bench.rng.choice(given[extremes[c][1]] if unusual else given, len(rows))
        pairs = zip(rows, given, strict=True)
        changed = _ready(bench, [change(images[n], images[lender]) for n, lender in pairs])
        yield c, rows, changed, bench.logits(changed), unusual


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
    (left, top, right, bottom), outside = _box(picture, RIM), np.ones(picture.size[::-1], bool)
    outside[top:bottom, left:right] = False
    pixels = np.asarray(picture)[outside]
    flat = np.mean(pixels.max(axis=1) < 8), np.mean(pixels.min(axis=1) > 247)
    return np.r_[pixels.mean(axis=0), pixels.std(axis=0), flat]


def _with_colours(picture: Image.Image, lender: Image.Image) -> Image.Image:
    """Brightness and the two axes of hue get the lender's means and spreads."""
    own, lent = (np.asarray(p.convert("YCbCr"), np.float32) for p in (picture, lender))
    scale = np.minimum(lent.std(axis=(0, 1)) / own.std(axis=(0, 1)).clip(1), 2)
    planes = (own - own.mean(axis=(0, 1))) * scale + lent.mean(axis=(0, 1))
    data = planes.round().clip(0, 255).astype(np.uint8).tobytes()
    return Image.frombytes("YCbCr", picture.size, data).convert("RGB")


def _colours(picture: Image.Image) -> Array:
    """The means and spreads of brightness and of four axes of hue, and the hues of the shadows."""
    bright, blue, red = (
        np.asarray(picture.resize((48, 48)).convert("YCbCr"), float).reshape(-1, 3).T
    )
    planes = np.array([bright, blue, red, blue + red, blue - red])
    shadows = planes[:, bright <= np.quantile(bright, 0.1)]
    return np.r_[planes.mean(axis=1), planes.std(axis=1), shadows.mean(axis=1)]


def _softness(picture: Image.Image) -> Array:
    """How little of the picture's detail is of the finest kind."""
    grey = np.asarray(picture.convert("L"), float)
    coarse, fine = (np.abs(np.diff(grey[::step, ::step], 2)).mean() + 0.01 for step in (4, 1))
    return np.array([coarse / fine])


def _blockiness(picture: Image.Image) -> Array:
    """The share of neighbours with equal colours, and the edges between JPEG's blocks of eight."""
    steps = np.abs(np.diff(np.asarray(picture.convert("YCbCr"), float), axis=1))
    edges = steps[:, 7::8, 0].sum() / (steps[..., 0].sum() + 1)
    return np.array([np.mean(steps[..., 1:] == 0), edges])


def _both_ways(describe: Callable[[Image.Image], Array]) -> Callable[[Image.Image], Array]:
    return lambda picture: np.outer([1, -1], describe(picture)).ravel()


# Each change, and numbers that are large for a picture that already looks so.
# A close-up that was cut from a larger picture is soft.
CHANGES: dict[str, tuple[Callable[..., Image.Image], Callable[[Image.Image], Array]]] = {
    "zoom": (_zoom, _softness),
    "sharpness": (_blur, _softness),
    "compression": (_compress, _blockiness),
    "rim": (_with_rim, _both_ways(_rim)),
    "colour": (_with_colours, _both_ways(_colours)),
}
