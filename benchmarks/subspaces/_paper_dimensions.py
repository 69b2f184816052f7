"""Figures 3 and 8 to 13: subspaces beside their first directions and PCA, in VGG16."""

from collections import defaultdict

import numpy as np
from sklearn.preprocessing import normalize

from benchmarks.subspaces import _paper_figures as figures
from benchmarks.subspaces import _paper_measures as measures
from benchmarks.subspaces._paper_study import N_CONCEPTS, cosines, discover

GROUPS = {
    "varied": ("basketball", "mobile home", "electric locomotive"),
    "uniform": ("golden retriever", "African grey", "Indian elephant"),
}
PAIRS = [("subspace", "PCA"), ("subspace", "first direction"), ("first direction", "PCA")]


def variation(features):
    """The mean cosine distance between two pictures' pooled activations."""
    pooled, n = normalize(features.mean(axis=(1, 2))), len(features)
    return (1 - pooled @ pooled.T).sum() / (n * (n - 1))


def one_class(study, name, stream):
    """What describes a class's concepts, and the draws of each measure for each kind of concept."""
    pictures = study.pictures(name)
    test, judge = (study.features(network, pictures.test) for network in ("VGG16", "DINOv2"))
    neighbours, side = measures.look_alikes(judge), judge.shape[1]
    runs, facts = defaultdict(lambda: defaultdict(list)), defaultdict(lambda: defaultdict(list))
    for seed, features in study.drawn("VGG16", pictures):
        found = discover(features, seed)[N_CONCEPTS]
        for kind, concepts in found.items():
            marks = measures.best_cells(cosines(concepts, test), side)
            runs["purity"][kind].append(measures.purity(marks, neighbours))
            runs["overlap"][kind].append(measures.overlap(marks))
            masks = concepts.masks(test)
            facts["never active"][kind].append(int(np.sum(~masks.any(axis=(0, 1, 2)))))
            facts["share in a mask"][kind].append(masks.any(axis=-1).mean())
            if kind == "subspace":
                moved = np.roll(marks, 1, axis=0)
                runs["purity"]["another picture's map"].append(measures.purity(moved, neighbours))
                facts["dimensions"][kind] += [B.shape[1] for B in concepts.bases_]
        if study.figures and seed == study.seeds[0]:
            blocks = {
                kind: figures.scored(study, "VGG16", pictures, c) for kind, c in found.items()
            }
            figures.draw(study.figures, f"dimensions, {name}", blocks, n_closest=3)
        print(name, "seed", seed, flush=True)
    draws = {
        measure: {kind: measures.resampled(own, stream) for kind, own in kinds.items()}
        for measure, kinds in runs.items()
    }
    for kinds in draws.values():
        kinds |= {f"{a} - {b}": kinds[a] - kinds[b] for a, b in PAIRS}
    described = {
        "shown by": pictures.name,
        "pictures": [len(features), len(test)],
        "variation": variation(test),
        "dimensions": np.quantile(facts["dimensions"]["subspace"], [0, 0.5, 1]),
        "never active": facts["never active"],
        "share in a mask": {kind: np.mean(v) for kind, v in facts["share in a mask"].items()},
    }
    return described, draws


def summaries(draws):
    return {m: {kind: measures.summary(v) for kind, v in own.items()} for m, own in draws.items()}


def run(study):
    classes, draws = {}, {}
    for stream, name in enumerate(name for group in GROUPS.values() for name in group):
        described, draws[name] = one_class(study, name, stream)
        classes[name] = described | summaries(draws[name])

    def pooled(weights):
        return summaries(
            {
                measure: {k: sum(w * draws[n][measure][k] for n, w in weights.items()) for k in own}
                for measure, own in draws[name].items()
            }
        )

    varied, uniform = (dict.fromkeys(group, 1 / len(group)) for group in GROUPS.values())
    groups = {
        "all": pooled(dict.fromkeys(draws, 1 / len(draws))),
        "varied": pooled(varied),
        "uniform": pooled(uniform),
        "varied - uniform": pooled(varied | {n: -w for n, w in uniform.items()}),
    }
    shown = ", ".join(own["shown by"] for own in classes.values())
    return {"members": GROUPS, "classes": classes, "groups": groups}, f"{shown}; VGG16"
