"""Are a dog breed's concepts specific to it? For chapter 11, after the SSCCD paper's figure 5.

Four breeds and their union get four concepts each, and each breed's are applied to the others.
"""

import argparse
import itertools
from collections import defaultdict

import numpy as np
from sklearn.preprocessing import normalize

import ssccd_utils as su
from benchmarks.shared.part_rules import NETWORKS
from benchmarks.shared.records import record, require
from benchmarks.shared.resume import part
from benchmarks.subspaces._paper_measures import random_like

BREEDS = ("golden retriever", "beagle", "English foxhound", "Samoyed")
COUNT, N_PICTURES, N_TEST_DOGS = 4, 128, 50


def units(features):
    return normalize(features.reshape(-1, features.shape[-1]))


def cosines(X, bases):
    """The cosine between each unit row and each subspace, (n, K)."""
    return np.stack([np.linalg.norm(X @ B.astype(X.dtype), axis=1) for B in bases], axis=1)


def discover(features, seed):
    """The bases of SSCCD as published."""

    def compute():
        bases = su.SSCCD(COUNT, random_state=seed).fit(features).bases_
        return {str(i): B for i, B in enumerate(bases)}

    found = part("transfer-concepts", (features, seed, COUNT), compute)
    return [found[str(i)] for i in range(COUNT)]


def deal_dogs(pools, seed):
    """Yield each breed's features, and the union's, which come from the pictures left over."""
    rng, spare = np.random.default_rng(seed), []
    for name, pool in pools.items():
        order = rng.permutation(len(pool))
        spare.append(pool[order[N_PICTURES:]])
        yield name, pool[order[:N_PICTURES]]
    yield "union", np.concatenate(spare)


def auc(first, second):
    """How often a row of `first` exceeds a row of `second`, for each column."""
    return (1 + np.sign(first[:, None] - second)).mean(axis=(0, 1)) / 2


def crosswise(closeness, labels, logits):
    """The AUC of each breed's concepts against each other breed, from {set: (seeds, N, K)}.

    An interval resamples the test pictures and the seeds together.
    """
    rng, results = np.random.default_rng(0), {}
    for (i, own), (j, other) in itertools.permutations(enumerate(BREEDS), 2):
        sides = np.flatnonzero(labels == i), np.flatnonzero(labels == j)
        tables = {
            name: np.array([auc(run[sides[0]], run[sides[1]]) for run in closeness[source]])
            for name, source in (("own", own), ("union", "union"), ("random", "random"))
        }
        draws = []
        for _ in range(1000):
            runs = rng.choice(closeness[own], len(closeness[own]))
            draws.append(auc(*(np.hstack(runs)[rng.choice(s, len(s))] for s in sides)).mean())
        results[f"{own} - {other}"] = {
            **tables,
            "mean": [tables["own"].mean(), *np.quantile(draws, [0.025, 0.975])],
            "logit": auc(*(logits[s, i] - logits[s, j] for s in sides)),
        }
    return results


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--seeds", type=int, default=10, choices=range(2, 11))
    seeds, dogs = range(options.parse_args().seeds), require(su.data.dogs(), "Imagewoof")
    network = su.Network(*NETWORKS["ResNet50"], cache=True)
    size = N_PICTURES + N_PICTURES // len(BREEDS)
    pools = {breed: network.features(dogs.sample(breed, size).images) for breed in BREEDS}
    test = dogs.sample(BREEDS, N_TEST_DOGS * len(BREEDS), "test")
    targets = [dogs.target(name) for name in BREEDS]
    labels = np.array([targets.index(label) for label in test.labels])
    X, closeness, dimensions = units(network.features(test.images)), defaultdict(list), []
    for seed in seeds:
        sets = {name: discover(features, seed) for name, features in deal_dogs(pools, seed)}
        bases = sum(sets.values(), [])
        sets["random"] = random_like(bases, np.random.default_rng(seed))[-COUNT:]
        for name, own in sets.items():
            closeness[name].append(cosines(X, own).reshape(len(labels), -1, COUNT).max(axis=1))
        dimensions.append([B.shape[1] for B in bases])
        print("seed", seed, "done", flush=True)
    found = crosswise(closeness, labels, network.logits(test.images)[:, targets])
    data = (
        f"four breeds of Imagewoof, {N_TEST_DOGS} test pictures each; ResNet50 layer3; SSCCD() on "
        f"{N_PICTURES} pictures a set; {len(seeds)} seeds"
    )
    record("breeds", {"dimensions": dimensions, "crosswise": found}, data=data, digits=3)


if __name__ == "__main__":
    main()
