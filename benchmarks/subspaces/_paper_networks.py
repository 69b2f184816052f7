"""Figures 4 and 14 to 17: do VGG16 and ResNet50 have the same concepts?

Concepts are paired on the discovery pictures, and their maps compared on the test pictures. Random
subspaces get the same pairing, and another seed of VGG16 shows how much could be expected at best.
"""

from collections import defaultdict

import numpy as np

from benchmarks.subspaces import _paper_figures as figures
from benchmarks.subspaces import _paper_measures as measures
from benchmarks.subspaces._paper_study import N_CONCEPTS, discover

CLASSES = ("police van", "trimaran", "monastery", "Model T", "flamingo")
NETWORKS = ("VGG16", "ResNet50")
RIVALS = ("random subspaces", "other pictures")


def one_class(study, name, stream):
    pictures = study.pictures(name)
    pool, test = (
        {network: study.features(network, images) for network in NETWORKS}
        for images in (pictures.pool, pictures.test)
    )
    found = {
        network: [
            discover(features, seed)[N_CONCEPTS]["subspace"]
            for seed, features in study.drawn(network, pictures)
        ]
        for network in NETWORKS
    }
    judge = study.features("DINOv2", pictures.test)
    neighbours, runs = measures.look_alikes(judge), defaultdict(lambda: defaultdict(list))
    for index, (vgg, resnet) in enumerate(zip(*found.values(), strict=True)):
        seen, own = (measures.maps_of(vgg.bases_, split["VGG16"]) for split in (pool, test))
        random = measures.random_like(resnet.bases_, np.random.default_rng(index))
        others = {
            "ResNet50": ("ResNet50", resnet.bases_),
            "another seed of VGG16": ("VGG16", found["VGG16"][index - 1].bases_),
            "random subspaces": ("ResNet50", random),
        }
        paired = {}
        for kind, (network, bases) in others.items():
            order = measures.partners(seen, measures.maps_of(bases, pool[network]))
            paired[kind] = measures.maps_of(bases, test[network])[..., order]
        paired["other pictures"] = np.roll(paired["ResNet50"], 1, axis=0)
        for kind, maps in paired.items():
            runs["correlation"][kind].append(measures.correlation(own, maps))
        for kind, maps in {"VGG16": own, **paired}.items():
            if kind != "another seed of VGG16":
                marks = measures.best_cells(maps, judge.shape[1])
                runs["purity"][kind].append(measures.purity(marks, neighbours))
    if study.figures:
        blocks = {n: figures.scored(study, n, pictures, found[n][0]) for n in NETWORKS}
        figures.draw(study.figures, f"networks, {name}", blocks, n_random=2, n_closest=3)
    results = {
        "shown by": pictures.name,
        "pictures": [len(found["VGG16"][0].labels_), len(pictures.test)],
        "never active": {
            n: [int(np.sum(~c.masks(test[n]).any(axis=(0, 1, 2)))) for c in found[n]] for n in found
        },
        "dimensions": {
            n: np.quantile([B.shape[1] for c in found[n] for B in c.bases_], [0, 0.5, 1])
            for n in found
        },
    }
    for measure, kinds in runs.items():
        draws = {kind: measures.resampled(own, stream) for kind, own in kinds.items()}
        for network in set(NETWORKS) & set(draws):
            draws |= {f"{network} - {rival}": draws[network] - draws[rival] for rival in RIVALS}
        results[measure] = {kind: measures.summary(draws[kind]) for kind in sorted(draws)}
    print(name, results["correlation"], flush=True)
    return results


def run(study):
    classes = {name: one_class(study, name, stream) for stream, name in enumerate(CLASSES)}
    shown = ", ".join(own["shown by"] for own in classes.values())
    return {"classes": classes}, f"{shown}; VGG16 and ResNet50"
