"""Everyday things around a class's object, which need not have a concept of their own."""

import itertools

import numpy as np

from .._core.progress import progress
from .._core.validation import Array
from .findings import Trial
from .opinion import THINGS, Opinion
from .suspects import LEAST_PULL, OBJECT
from .trials import EDGE, Bench, regions, worth_listing

CLASSES, PICTURES = 20, 50  # that the second opinion looks at; 6 to 12 pictures of each class
# A thing is tried if it fills AREA of three of a class's pictures, MORE times as much of the class
# as of the median other class, and less than ITSELF of the cells that lie HEART on its object.
AREA, MORE, ITSELF, HEART = 0.04, 3, 1 / 3, 0.8
COMMON, LEAST_IF_RARE = 0.4, 0.2  # what fewer of the pictures have must pull harder for an alarm
PAIRS, DONORS, FIRST, ALL = 10, 6, 8, 24  # pairs tried; pictures that give; those that receive
# Donors and their mirror images are added until they fill DOSE of a picture, so that the pulls of
# small and large things compare. The INSIDE of their cells comes first, since the edges show other
# things too. The cells that lie CORE on the receiving picture's object are not covered.
DOSE, INSIDE, CORE = 1 / 3, 0.9, 0.7


def lend_surroundings(bench: Bench) -> list[Trial]:
    """Paste the things that lie off a class's object into the other classes' pictures."""
    if (opinion := bench.opinion) is None:
        return []
    classes = bench.result.classes[:CLASSES]
    each = int(np.clip(PICTURES // len(classes), 6, 12))
    seen = np.concatenate([bench.own(c)[:each] for c in classes])
    rows = bench.order[np.isin(bench.order, seen)]
    places = opinion.things(rows) & (opinion.objects(rows) < OBJECT)[..., None]
    pairs = progress(_pairs(bench, opinion, rows, places), "Lending the surroundings")
    return worth_listing([_try(bench, opinion, rows, places[..., k], c, k) for c, k in pairs])


def _pairs(bench: Bench, opinion: Opinion, rows: Array, places: Array) -> list[tuple[int, int]]:
    """The classes with the things that they show, and that are not what their object is."""
    labels, found = bench.labels[rows], []
    areas = places.mean(axis=(1, 2))
    means = {c: areas[labels == c].mean(axis=0) for c in np.unique(labels).tolist()}
    for c in (c for c in means if c in bench.gaps and opinion.gap(c)):
        own = rows[labels == c]
        usual = np.median([means[other] for other in means if other != c], axis=0)
        things, on = opinion.things(own), opinion.objects(own) >= HEART
        itself = things[on].sum(axis=0) > ITSELF * on.sum()
        shown = (np.sum(areas[labels == c] >= AREA, axis=0) >= 3) & (means[c] >= MORE * usual)
        found += [(usual[k] - means[c][k], c, k) for k in np.flatnonzero(shown & ~itself).tolist()]
    return [(c, k) for _, c, k in sorted(found)[:PAIRS]]


def _try(bench: Bench, opinion: Opinion, rows: Array, places: Array, c: int, k: int) -> Trial:
    """Paste thing k from class c's pictures into those of other classes that have least of it."""
    shape = bench.network.shape
    areas, own = places.mean(axis=(1, 2)), bench.labels[rows] == c
    givers = np.flatnonzero(own & (areas >= AREA))
    least = LEAST_PULL if len(givers) >= COMMON * own.sum() else LEAST_IF_RARE
    givers = givers[np.argsort(-areas[givers], kind="stable")][:DONORS]
    takers = rows[~own][np.argsort(areas[~own] >= AREA, kind="stable")][:ALL]
    spared = regions(opinion.objects(takers) >= CORE, shape, 0.5)
    changed = fill(bench.images[takers], spared, bench.images[rows[givers]], places[givers])
    changed = bench.network.painted(changed)

    def measure(logits: Array) -> Trial:
        count = len(logits)
        return bench.trial("surroundings", c, takers[:count], changed[:count], logits, least)

    trial = measure(logits := bench.logits(changed[:FIRST]))
    if trial.high > least and len(takers) > FIRST:
        trial = measure(np.r_[logits, bench.logits(changed[FIRST:])])
    trial.thing, trial.shown = list(THINGS)[k], True
    return trial


def fill(images: Array, spared: Array, donors: Array, places: Array) -> Array:
    """Paste the donors' cells `places` (M, h, w) in turn, around the pixels `spared` (N, H, W)."""
    filled = np.zeros_like(spared)
    parts = (regions(places, spared.shape[1:], edge) for edge in (INSIDE, EDGE))
    for lent, turn, mirror in itertools.product(parts, range(len(donors)), (1, -1)):
        given = (np.arange(len(images)) - turn) % len(donors)
        wanting = filled.mean(axis=(1, 2), keepdims=True) < DOSE
        pixels = lent[given, :, ::mirror] & wanting & ~spared & ~filled
        images = np.where(pixels[:, None], donors[given, ..., ::mirror], images)
        filled |= pixels
    return images
