"""Subspaces or directions? The definition of a concept, measured apart from the clustering.

Three kinds of cluster (a part's own cells, SSCCD's, a neighbour graph's) are each described by
subspaces of rising dimension and by their mean, in four geometries. Pictures and scores are the
part benchmark's. Every description of discovered clusters gives ten maps, and so does PCA.
"""

import argparse
from collections import defaultdict

import numpy as np
import scipy.linalg
from scipy import sparse
from sklearn.preprocessing import normalize

import ssccd_utils as su
from benchmarks.shared.part_rules import DOMAINS, N_TEST, N_TRAIN, NETWORKS, Domain, Trial, lead
from benchmarks.shared.records import record
from benchmarks.shared.resume import part

DIMENSIONS = (1, 2, 4, 16, 64)
N_CONCEPTS = 10
RIDGE = 0.1  # times the mean variance, added to each variance before whitening
GRAPH_CELLS, NEIGHBOURS = 6000, 10

# Paired differences, each as (first, second). They are recorded for every kind of cluster.
PAIRS = [
    ("angle 16", "angle 1"),
    ("angle 64", "angle 16"),
    ("centred basis 16", "centred basis 1"),
    ("centred basis 16", "angle 16"),
    ("centred 16", "angle 16"),
    ("whitened 16", "centred 16"),
    ("whitened 16", "angle 16"),
    ("whitened 16", "whitened 1"),
    ("whitened signed", "whitened 16"),
    ("whitened signed", "whitened unsigned"),
    ("whitened signed", "angle 16"),
    ("centred signed", "angle 16"),
    ("as published", "centred basis 1"),
    ("as published", "angle 1"),
    ("as published", "PCA signed"),
    ("as published", "PCA unsigned"),
    ("angle 16", "PCA signed"),
    ("whitened 16", "PCA signed"),
    ("supervised", "whitened signed"),
]


def leading_axes(X, count):
    """The first `count` uncentred principal axes of the rows, or as many as they span."""
    gram = X @ X.T if len(X) < X.shape[1] else X.T @ X
    top = (max(len(gram) - count, 0), len(gram) - 1)
    values, axes = scipy.linalg.eigh(gram, subset_by_index=top)
    axes = axes[:, values > 1e-6 * values[-1]][:, ::-1]
    return normalize(X.T @ axes, axis=0) if len(X) < X.shape[1] else axes


def geometries(units, seen):
    """Yield a name, the cells as unit vectors, and whether a basis comes from centred members."""
    yield "angle", units, False
    yield "centred basis", units, True  # the authors' code
    centred = units - units[seen].mean(axis=0)
    yield "centred", normalize(centred), False
    sample = centred[seen]
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    yield (
        "whitened",
        normalize(centred @ (axes / np.sqrt(variances + RIDGE * variances.mean()))),
        False,
    )


def describe(X, clusters, centre):
    """Score every cell by each description of the clusters: {description: (cells, clusters)}."""
    scores = defaultdict(list)
    for rows in clusters:
        members = X[rows]
        mean = members.mean(axis=0)
        axes = leading_axes(members - mean if centre else members, max(DIMENSIONS))
        projections = X @ np.column_stack([mean / np.linalg.norm(mean), axes])
        for d in DIMENSIONS:  # a squared cosine is a sum over the axes, so they serve every d
            first = projections[:, 1 : d + 1]
            scores[str(d)].append(np.sqrt(np.einsum("nd,nd->n", first, first)))
        if not centre:
            scores["signed"].append(projections[:, 0].copy())
            scores["unsigned"].append(np.abs(projections[:, 0]))
    return {name: np.stack(columns, axis=1) for name, columns in scores.items()}


def graph_clusters(units, seen, per_picture, seed):
    """Link centred cells to their nearest neighbours in other pictures, and cut the graph."""
    rng = np.random.default_rng(seed)
    rows = rng.choice(seen, min(len(seen), GRAPH_CELLS), replace=False)
    X, pictures, n = (
        normalize(units[rows] - units[rows].mean(axis=0)),
        rows // per_picture,
        len(rows),
    )
    distances = -X @ X.T
    distances[pictures[:, None] == pictures] = 2
    nearest = np.concatenate(
        [
            np.argpartition(block, NEIGHBOURS)[:, :NEIGHBOURS]
            for block in np.array_split(distances, 12)
        ]
    )
    links = (np.ones(nearest.size), nearest.ravel(), NEIGHBOURS * np.arange(n + 1))
    W = sparse.csr_matrix(links, (n, n))
    labels = su.subspaces.spectral_clustering(W + W.T, N_CONCEPTS, rng)
    return [rows[labels == k] for k in range(N_CONCEPTS)]


def measure(trial, seed):
    """Each part's average precision, as {"clusters/description": (parts,)}."""
    domain, (train, test) = trial.domain, trial.domain.split(seed)
    count, side, _, width = trial.units.shape
    units, cells = trial.units.reshape(-1, width), np.arange(count * side**2).reshape(count, -1)
    seen, discovery = cells[train].ravel(), trial.features[train]
    ssccd = su.SSCCD(N_CONCEPTS, random_state=seed).fit(discovery)
    pca = su.PCA(N_CONCEPTS).fit(discovery)
    covers = domain.cover(side)[train].reshape(len(seen), -1).T
    clusterings = {
        "given": [seen[cover >= min(0.5, cover.max())] for cover in covers],
        "SSCCD": [seen[ssccd.labels_.ravel() == k] for k in range(N_CONCEPTS)],
        "graph": graph_clusters(units, seen, side**2, seed),
    }

    def judge(scores, kind):
        maps = scores.reshape(count, side, side, -1)
        if kind == "given":
            return domain.precision(maps[test], test)
        return trial.judge(maps, train, test, ("own",))[0]

    results = {"given/supervised": trial.supervised(seed)}
    for geometry, X, centre in geometries(units, seen):
        for kind, clusters in clusterings.items():
            for name, scores in describe(X, clusters, centre).items():
                results[f"{kind}/{geometry} {name}"] = judge(scores, kind)
    published, signed = (
        su.ConceptMaps(m, domain.images, trial.features).scores for m in (ssccd, pca)
    )
    results["SSCCD/as published"] = judge(published, "SSCCD")
    for name, scores in (
        ("signed", signed),
        ("unsigned", np.abs(signed)),
    ):  # cosines, like the rest
        results[f"SSCCD/PCA {name}"] = results[f"graph/PCA {name}"] = judge(scores, "PCA")
    return {**results, "dimensions": [basis.shape[1] for basis in ssccd.bases_]}


def summarize(rows):
    """Means and paired differences, from {description: {domain: (seeds, parts)}}."""

    def compare(first, second):
        by_domain = {d: np.mean(np.subtract(first[d], second[d])) for d in first}
        return {"all": lead(first, second), "domains": list(by_domain.values())}

    zero = {d: np.zeros_like(runs) for d, runs in rows["angle 1"].items()}
    return {
        "precision": {name: compare(runs, zero) for name, runs in rows.items()},
        "pairs": {f"{a} - {b}": compare(rows[a], rows[b]) for a, b in PAIRS if {a, b} <= set(rows)},
    }


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--domains", nargs="+", choices=DOMAINS, default=DOMAINS)
    options.add_argument("--networks", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    options.add_argument("--seeds", type=int, default=10)
    args = options.parse_args()
    table = defaultdict(lambda: defaultdict(lambda: defaultdict(lambda: defaultdict(list))))
    networks = {name: su.Network(*NETWORKS[name]) for name in args.networks}
    chance, sizes = [], defaultdict(list)
    for domain in map(Domain, args.domains):
        chance.append(domain.large.mean())
        for label, network in networks.items():
            trial = Trial(domain, network)
            for seed in range(args.seeds):
                found = part("dimensions", (trial.key, seed), lambda t=trial, s=seed: measure(t, s))
                sizes[label] += found.pop("dimensions").tolist()
                for key, precision in found.items():
                    kind, name = key.split("/")
                    table[label][kind][name][domain.name].append(precision)
                print(domain.name, label, "seed", seed, "done", flush=True)
    results = {
        "dimensions": DIMENSIONS,
        "domains": args.domains,
        "chance": np.mean(chance),
        "published dimension": {n: np.quantile(d, [0, 0.5, 1]) for n, d in sizes.items()},
        "networks": {n: {k: summarize(rows) for k, rows in t.items()} for n, t in table.items()},
    }
    data = (
        f"five parts each of {', '.join(args.domains)}; {' and '.join(args.networks)}; {N_TRAIN} "
        f"discovery and up to {N_TEST} test pictures; {N_CONCEPTS} concepts; {args.seeds} seeds"
    )
    record("dimensions", results, data=data, digits=3)


if __name__ == "__main__":
    main()
