"""Figures 18 and 19: are the last block's concepts broader, and do more concepts subdivide few?"""

from collections import defaultdict
from itertools import pairwise

import numpy as np
from scipy import ndimage
from sklearn.metrics.cluster import contingency_matrix

import ssccd_utils as su
from benchmarks.shared.intervals import student
from benchmarks.subspaces import _paper_figures as figures
from benchmarks.subspaces import _paper_measures as measures
from benchmarks.subspaces._paper_study import LAST_BLOCK, N_CONCEPTS, cosines, discover

CLASS = "police van"
COUNTS = (2, 3, 4, 5, 6, 7)
SIDE = 28
BLOCKS = {"penultimate block": ("ResNet50", 1), "last block": ("ResNet50, last block", LAST_BLOCK)}


def breadth(maps):
    """The share of its picture that the region round a marked cell takes, as sums and numbers."""
    marks = measures.best_cells(maps, SIDE).reshape(len(maps), SIDE, SIDE, -1)
    sums = np.zeros((len(maps), maps.shape[-1]))
    for n, k in np.ndindex(sums.shape):
        sizes = np.bincount(ndimage.label(marks[n, ..., k])[0].ravel())[1:]
        sums[n, k] = sizes @ sizes / SIDE**2
    return sums, marks.sum(axis=(1, 2))


def coarsened(maps):
    """Maps averaged over blocks of two by two cells: what the coarser grid alone would do."""
    return ndimage.uniform_filter(maps, (1, 2, 2, 1))[:, 1::2, 1::2]


def layers(study):
    runs, located = defaultdict(list), {}
    for block, (network, times) in BLOCKS.items():
        pictures = study.pictures(CLASS, times)
        test = study.features(network, pictures.test)
        for seed, features in study.drawn(network, pictures, times):
            concepts = discover(features, seed)[N_CONCEPTS]["subspace"]
            maps = cosines(concepts, test)
            runs[block].append(breadth(maps))
            if times == 1:
                runs["penultimate block, on the coarse grid"].append(breadth(coarsened(maps)))
            if study.figures and seed == study.seeds[0]:
                located[block] = figures.scored(study, network, pictures, concepts)
            print(block, "seed", seed, flush=True)
    if study.figures:
        figures.draw(study.figures, "layers", located)
    draws = {kind: measures.resampled(own) for kind, own in runs.items()}
    fine, coarse, last = draws.values()
    draws |= {"last - penultimate": last - fine, "last - coarse": last - coarse}
    draws["coarse - penultimate"] = coarse - fine
    return {kind: measures.summary(values) for kind, values in draws.items()}


def nesting(coarse, fine):
    """The share of the cells that lie in the coarse cluster from which most of theirs comes."""
    inside = (coarse >= 0) & (fine >= 0)
    return contingency_matrix(coarse[inside], fine[inside]).max(axis=0).sum() / inside.sum()


def numbers(study):
    pictures, nested, gaps = study.pictures(CLASS), defaultdict(list), []
    for seed, features in study.drawn("VGG16", pictures):
        found = {k: own["subspace"] for k, own in discover(features, seed, COUNTS).items()}
        steps = [(found[a].labels_, found[b].labels_) for a, b in pairwise(COUNTS)]
        nested["nested"].append([nesting(a, b) for a, b in steps])
        nested["other pictures"].append([nesting(a, np.roll(b, 1, axis=0)) for a, b in steps])
        gaps.append(su.subspaces.eigengap(found[COUNTS[0]].eigenvalues_))
        if study.figures and seed == study.seeds[0]:
            for k, concepts in found.items():
                block = figures.scored(study, "VGG16", pictures, concepts)
                figures.draw(study.figures, f"{k} concepts", {"VGG16": block}, n_closest=5)
        print("numbers, seed", seed, flush=True)
    return {
        "counts": COUNTS,
        "by step": {kind: student(values) for kind, values in nested.items()},
        "all steps": {kind: student(np.mean(values, axis=1)) for kind, values in nested.items()},
        "eigengap": gaps,
    }


def run(study):
    results = {"shown by": study.pictures(CLASS).name, "numbers": numbers(study)}
    return results | {"breadth": layers(study)}, f"{results['shown by']}; VGG16 and ResNet50"
