"""Concepts of an attribute and of its opposite on CelebA, applied crosswise (chapter 11).

    python -m benchmarks.subspaces.class_and_anticlass           # the chapter's quick model
    python -m benchmarks.subspaces.class_and_anticlass --full    # ResNet50 from scratch, for a GPU

Only numbers are recorded. Training resumes after an interruption and is cached once it is done.
"""

import argparse

import numpy as np
from sklearn.metrics import roc_auc_score

import ssccd_utils as su
from benchmarks.shared.records import record, require

ATTRIBUTES = ["Smiling", "Male", "Young"]
QUICK = {"model": "resnet18"}
FULL = {
    "model": "resnet50",
    "pretrained": False,
    "epochs": 5,
    "batch_size": 64,
    "learning_rate": 1e-3,
}
# The pictures' side, and the numbers of training, discovery and test faces.
QUICK_SIZES, FULL_SIZES = (128, 1536, 48, 600), (224, None, 128, 2000)


def crosswise(proximity, present):
    """Summarise proximities (N, K) on the pictures with the attribute, and on those without."""
    groups = (proximity[present], proximity[~present])
    return {
        "auc": [roc_auc_score(present, -column) for column in proximity.T],
        "mean": [group.mean(axis=0) for group in groups],
        "active": [(group < 1).mean(axis=0) for group in groups],
    }


def measure(network, faces, test, n_pictures, seed):
    """One draw of the discovery pictures: {attribute: {where the concepts came from: summary}}."""
    features = network.features(test.images, cache=True)

    def discover(where):
        images = faces.sample(n_pictures, "train", network.size, seed, where=where).images
        return images, su.SSCCD(n_concepts=5, random_state=seed).fit(network.features(images))

    reference, mixed = discover({})
    rng = np.random.default_rng(seed)
    bases = [np.linalg.qr(rng.normal(size=basis.shape))[0] for basis in mixed.bases_]
    angles = su.subspaces.vector_angles(features.reshape(-1, features.shape[-1]), bases)
    by_chance = np.nanmin(angles.reshape(len(test), -1, len(bases)), axis=1)
    blind = mixed.proximity(features, normalize=True)
    results = {}
    for name in ATTRIBUTES:
        present, target = test.attributes[name], network.class_names.index(name)
        results[name] = {
            "mixed sample": crosswise(blind, present),
            "random subspaces": {"auc": crosswise(by_chance, present)["auc"]},
        }
        for side, value in (("class", True), ("anti-class", False)):
            concepts, own = discover({name: value})[1], present == value
            pictures = test.images[own][:12]
            relevance = su.concept_relevance(
                network, concepts, pictures, target, space="feature", reference=reference, n_steps=8
            )
            summary = crosswise(concepts.proximity(features, normalize=True), present)
            summary["relevance"] = relevance.mean(axis=0) * (1 if value else -1)
            if seed == 0 and name == ATTRIBUTES[0]:
                summary["places"] = concepts.masks(features[own]).mean(axis=0).transpose(2, 0, 1)
            results[name][side] = summary
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--full", action="store_true", help="the paper's model, on all of CelebA")
    parser.add_argument("--seeds", type=int, default=10, help="draws of the discovery pictures")
    args = parser.parse_args()
    faces = require(su.data.faces(), "CelebA")
    size, n_train, n_pictures, n_test = FULL_SIZES if args.full else QUICK_SIZES
    recipe = FULL if args.full else QUICK

    train = faces.sample(n_train, "train", size, on_disk=args.full)
    network = su.networks.attribute_network(train.images, train.attributes, **recipe, cache=True)
    test = faces.sample(n_test, "test", size)
    aucs = {
        name: roc_auc_score(test.attributes[name], logits)
        for name, logits in zip(network.class_names, network.logits(test.images).T, strict=True)
    }
    runs = [measure(network, faces, test, n_pictures, seed) for seed in range(args.seeds)]
    start = "trained from scratch" if args.full else "pretrained and fine-tuned"
    record(
        "class_and_anticlass",
        {"macro_auc": np.mean(list(aucs.values())), "auc": aucs, "runs": runs},
        data=f"CelebA (Liu et al., 2015) at {size} pixels; {recipe['model']}, {start} on "
        f"{len(train):,} faces; concepts from {n_pictures} faces at layer3, judged on "
        f"{len(test):,} test faces; {args.seeds} draws of the discovery faces",
        digits=3,
        real=len(test) == n_test and n_train in (None, len(train)),
    )


if __name__ == "__main__":
    main()
