"""How the paper's concept maps are measured, and given intervals."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.preprocessing import normalize

import ssccd_utils as su
from ssccd_utils.discovery import upsample

COVERAGE = 0.1  # every concept is judged on its best tenth of the cells
NEIGHBOURS = 10
RESAMPLES = 2000


def centred_units(judge):
    """The cells of the judge's activations (N, H, W, F), as centred unit vectors (N, P, F)."""
    units = normalize(judge.reshape(-1, judge.shape[-1]))
    return normalize(units - units.mean(axis=0)).reshape(len(judge), -1, judge.shape[-1])


def look_alikes(judge):
    """For each cell, its nearest among all cells of the other pictures: (N, P, NEIGHBOURS)."""
    units = centred_units(judge)
    cells, found = units.reshape(-1, units.shape[-1]), []
    for n, own in enumerate(units):
        closeness = own @ cells.T
        closeness[:, n * len(own) : (n + 1) * len(own)] = -2
        found.append(np.argpartition(-closeness, NEIGHBOURS)[:, :NEIGHBOURS].copy())
    return np.array(found)


def best_cells(maps, side):
    """Each concept's best tenth of all pictures' cells, on a grid of this side: (N, P, K)."""
    scores = upsample(maps, side).reshape(len(maps), side**2, -1)
    return scores > np.quantile(scores, 1 - COVERAGE, axis=(0, 1))


def purity(marks, neighbours):
    """How often a marked cell's look-alikes are marked too: 0 by chance, and 1 if always.

    Returns the sums over each picture's marked cells, and their numbers, both (N, K).
    """
    flat = marks.reshape(-1, marks.shape[-1])
    chance = flat.mean(axis=0)
    votes = (flat[neighbours].mean(axis=2) - chance) / (1 - chance)
    return (votes * marks).sum(axis=1), marks.sum(axis=1)


def overlap(marks):
    """How often a marked cell is marked for another concept too, as sums and numbers (N, K)."""
    return (marks & (marks.sum(axis=2, keepdims=True) > 1)).sum(axis=1), marks.sum(axis=1)


def resampled(runs, stream=0):
    """The mean over seeds and concepts of sums / numbers, and then its bootstrap's draws.

    `runs` holds the two (N, K) arrays of each seed. Seeds and pictures are both resampled, and in
    the same way for one `stream`, so that differences of draws are paired.
    """
    sums, numbers = np.moveaxis(np.array(runs, float), 1, 0)
    rng = np.random.default_rng(stream)
    seeds, pictures = (
        np.vstack([np.ones(n), rng.multinomial(n, np.full(n, 1 / n), RESAMPLES)])
        for n in sums.shape[:2]
    )
    ratios = np.ma.divide(pictures @ sums, pictures @ numbers).mean(axis=2)  # (seeds, draws)
    return np.asarray(np.ma.average(ratios.T, axis=1, weights=seeds))


def summary(draws):
    """The estimate of `resampled`, with its 95% interval."""
    return [draws[0], *np.quantile(draws[1:], [0.025, 0.975], axis=0)]


def standardised(maps):
    """Maps (N, H, W, K) as (N, P, K), each concept with mean 0 and variance 1."""
    cells = maps.reshape(len(maps), -1, maps.shape[-1])
    return (cells - cells.mean(axis=(0, 1))) / cells.std(axis=(0, 1))


def partners(first, second):
    """For each map of `first`, its own one of `second`, so that they correlate most."""
    products = np.tensordot(standardised(first), standardised(second), ([0, 1], [0, 1]))
    return linear_sum_assignment(products, maximize=True)[1]


def correlation(first, second):
    """The correlation of paired maps, as sums and numbers (N, K) for `resampled`."""
    products = (standardised(first) * standardised(second)).mean(axis=1)
    return products, np.ones_like(products)


def random_like(bases, rng):
    """Random subspaces of the same dimensions."""
    return [np.linalg.qr(rng.normal(size=B.shape))[0] for B in bases]


def maps_of(bases, features):
    """The cosines (N, H, W, K) between activations and subspaces."""
    angles = su.subspaces.vector_angles(features.reshape(-1, features.shape[-1]), bases)
    return np.nan_to_num(np.cos(angles)).reshape(*features.shape[:-1], -1)
