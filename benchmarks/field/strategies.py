"""Chapter 18's strategies and mistakes, over Imagewoof's breeds.

The network chooses between two breeds at a time. Every pair with enough mistakes in its commoner
direction gets the chapter's analysis, averaged over dictionaries of resampled crops.
"""

import argparse
from functools import partial
from itertools import combinations

import numpy as np
from sklearn.metrics import adjusted_rand_score

import ssccd_utils as su
from benchmarks.shared.intervals import bootstrap
from benchmarks.shared.records import record, require
from benchmarks.shared.resume import part
from ssccd_utils._core.validation import Array
from ssccd_utils.discovery import Dictionary

SIDE, ENLARGED, N_BLOCKS, N_SHUFFLES = 64, 128, 10, 1000


def crop_features(network: su.Network, images: Array, count: int) -> Array:
    starts = range(0, network.size - SIDE + 1, int(0.8 * SIDE))
    crops = [x[:, i : i + SIDE, j : j + SIDE] for x in images for i in starts for j in starts]
    feed = {"size": ENLARGED, "mean": network.mean, "std": network.std}
    close_up = su.Network(network.model, network.layer, **feed, cache=True)
    return close_up.features(np.random.default_rng(0).permutation(crops)[:count]).mean(axis=(1, 2))


def confusions(logits: Array, least: int) -> list[tuple[int, int, int]]:
    """(true class, class called, mistakes) of each pair, from logits (class, picture, class)."""
    counts = np.array([(own > own[:, [i]]).sum(axis=0) for i, own in enumerate(logits)])
    pairs = combinations(range(len(logits)), 2)
    directed = [(i, j) if counts[i, j] >= counts[j, i] else (j, i) for i, j in pairs]
    return [(i, j, counts[i, j]) for i, j in directed if least <= counts[i, j] < logits.shape[1]]


def explained(groups: Array, good: Array, blocks: list[Array]) -> float:
    """The spread D of the groups' reliabilities, less its mean when `good` is shuffled in blocks.

    It is given as a share of the variance of `good`, which is the largest that D can be.
    """
    rng, drawn = np.random.default_rng(0), np.tile(good - good.mean(), (1 + N_SHUFFLES, 1))
    for block in blocks:
        drawn[1:, block] = rng.permuted(drawn[1:, block], axis=1)
    members = groups[:, None] == np.unique(groups)
    spread = ((drawn @ members) ** 2 / members.sum(axis=0)).sum(axis=1) / len(good)
    return float((spread[0] - spread[1:].mean()) / good.var())


def share_of_shift(concepts: Dictionary, features: Array, gap: Array, fooled: Array) -> float:
    """The concepts' share of the difference in margin between mistaken and right pictures."""
    rebuilt = concepts.transform(features).mean(axis=(1, 2)) @ concepts.components_
    own, whole = rebuilt @ gap, features.mean(axis=(1, 2)) @ gap
    own, whole = (margin[fooled].mean() - margin[~fooled].mean() for margin in (own, whole))
    return float(own / whole)


def study(
    features: Array, A: Array, weights: Array, biases: Array, sizes: list[int], seeds: int
) -> dict[str, Array]:
    """One pair. Along the first axis, the class that is mistaken comes before the class called."""
    gap = weights[1] - weights[0]
    margin = features.mean(axis=(2, 3)) @ gap + biases[1] - biases[0]
    called = margin > 0
    good, order = np.nonzero(called)[0] == 1, np.argsort(margin[called])
    blocks = np.array_split(order, N_BLOCKS)
    confidence = np.zeros(len(good), int)
    for number, block in enumerate(blocks):
        confidence[block] = number

    rng, leaders, shares = np.random.default_rng(0), [], []
    for seed in range(seeds):
        concepts = su.NMF(sizes[0], random_state=seed).fit(rng.choice(A, len(A)))
        u = concepts.transform(features[called]).mean(axis=(1, 2))
        leaders.append(np.argmax(u * (concepts.components_ @ weights[1]), axis=1))
        shares.append(share_of_shift(concepts, features[0], gap, called[0]))
    larger = su.NMF(sizes[1], random_state=0).fit(A)
    values = {
        "leader": [explained(own, good, [order]) for own in leaders],
        "leader at equal confidence": [explained(own, good, blocks) for own in leaders],
        "confidence": explained(confidence, good, [order]),
        "agreement": [adjusted_rand_score(*two) for two in combinations(leaders, 2)],
        "share": shares,
        "share with more concepts": share_of_shift(larger, features[0], gap, called[0]),
    }
    return {name: np.mean(value) for name, value in values.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=int, default=160, help="decisions studied a breed")
    parser.add_argument("--source", type=int, default=50, help="other pictures a breed, for crops")
    parser.add_argument("--crops", type=int, default=400, help="crops a breed")
    parser.add_argument("--mistakes", type=int, default=5, help="the fewest that a pair needs")
    parser.add_argument("--concepts", type=int, nargs=2, default=[10, 40])
    parser.add_argument("--seeds", type=int, default=10, help="dictionaries of the first size")
    args = parser.parse_args()
    if args.seeds < 2 or args.mistakes < 1:
        parser.error("--seeds must be at least 2, and --mistakes at least 1.")

    dogs, network = (
        require(su.data.dogs(), "Imagewoof"),
        su.Network("resnet18", "layer4", cache=True),
    )
    targets = [dogs.target(name) for name in dogs.classes]
    weights, biases = (own[targets] for own in network.classifier())
    features = np.array(
        [network.features(dogs.sample(name, args.pictures).images) for name in dogs.classes]
    )
    pairs = confusions(features.mean(axis=(2, 3)) @ weights.T + biases, args.mistakes)
    if len(pairs) < 2:
        raise SystemExit("Fewer than two pairs are confused so often. Lower --mistakes.")
    crops = [
        crop_features(network, dogs.sample(name, args.source, "test").images, args.crops)
        for name in dogs.classes
    ]

    studied = []
    for true, called, count in pairs:
        two, A = [true, called], np.vstack([crops[true], crops[called]])
        inputs = (features[two], A, weights[two], biases[two], args.concepts, args.seeds)
        studied.append(part("strategies", inputs, partial(study, *inputs)))
        print(f"{dogs.classes[true]}, called {dogs.classes[called]}: {count}")
    values = {name: np.array([own[name] for own in studied]) for name in studied[0]}
    values["confidence above leader"] = values["confidence"] - values["leader"]

    record(
        "strategies",
        {
            "settings": vars(args),
            "pairs": [[dogs.classes[i], dogs.classes[j], count] for i, j, count in pairs],
            "by pair": values,
            "mean": {name: bootstrap(own) for name, own in values.items()},
        },
        data=f"{len(targets)} Imagewoof breeds at ResNet18's layer4, with {args.pictures} pictures "
        f"and {args.crops} crops of other pictures a breed",
    )


if __name__ == "__main__":
    main()
