"""Concept maps in the paper's layout: a row for each concept, the most relevant first."""

import matplotlib.pyplot as plt
import numpy as np

import ssccd_utils as su
from benchmarks.subspaces._paper_attribution import class_relevance


def scored(study, network, pictures, concepts):
    """A block for `draw`: the maps of the test pictures, and the paper's relevances."""
    maps = su.ConceptMaps(concepts, pictures.test, study.features(network, pictures.test))
    return maps, dict(enumerate(class_relevance(study, network, pictures, concepts).mean(axis=0)))


def draw(folder, name, blocks, n_random=0, n_closest=4):
    """Write blocks side by side. Each is a ConceptMaps, and a score for each concept to show."""
    tiles, titles = [], []
    count = min(len(scores) for _, scores in blocks.values())
    for row in range(count):
        for title, (maps, scores) in blocks.items():
            concept = sorted(scores, key=scores.get, reverse=True)[row]
            ranked = np.argsort(-maps.closeness[:, concept])
            others = np.random.default_rng(row).permutation(ranked[n_closest:])[:n_random]
            rows = [*ranked[:n_closest], *others]
            tiles += list(su.display.concept_tiles(maps, concept, rows, "heat"))
            own = [""] * (len(rows) - len(others)) + ["random" if n_closest else ""] * len(others)
            titles += [f"{title}: {scores[concept]:.2f}", *own[1:]]
    figure = su.display.plot_images(tiles, titles, columns=len(tiles) // count)
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / f"{name}.png", dpi=240)
    plt.close(figure)
