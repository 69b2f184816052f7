"""How good are concepts in words? For chapter 21.

Names, searches and concepts defined by words are scored against part masks, each with its false
alarms. Then bottlenecks of apt and of meaningless words tell dog breeds apart.

The rules in `discovery/words.py` were chosen on the tuning pools of the cars and the streets, and
on thirty of Imagenette's training pictures. This runs on the final pools and on Imagenette's test
pictures. The people played no part in the tuning. The word lists below are model-written.
"""

import argparse
import copy
import warnings
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

import ssccd_utils as su
from benchmarks.shared.intervals import student, student_within
from benchmarks.shared.records import record, require
from benchmarks.shared.resume import part
from ssccd_utils._core.cache import cached
from ssccd_utils.discovery import DefinedConcepts, upsample, words
from ssccd_utils.discovery.defined import _shares
from ssccd_utils.evaluation import average_precision, localization
from ssccd_utils.networks.image_text import SIGLIP, as_image_text

# For each part, the word that defines it, and then the others that count as a right name.
PARTS = {
    "cars": {
        "wheel": "wheel, tyre",
        "glass": "window, windscreen, glass",
        "lights": "headlight, lamp",
        "door": "door",
        "bumper": "bumper",
    },
    "streets": {
        "sky": "sky, cloud",
        "building": "building, house, wall",
        "road": "road, road marking",
        "tree": "tree, branch, leaves, bush",
        "car": "car, lorry, bus",
    },
    "people": {
        "hair": "hair",
        "skin": "skin, face, neck, arm, hand, leg",
        "shoes": "shoe, boot",
        "bag": "bag",
        "trousers": "trousers",
    },
}
# Taken to be in none of the pictures. The tuning used another list.
ABSENT = (
    "giraffe, violin, pineapple, penguin, lighthouse, sandwich, octopus, tulip, microscope, camel, "
    "volcano, toaster, helicopter, dolphin, harp, strawberry, tiger, canoe, chessboard, windmill"
)
# Four marks of each breed, by its ImageNet index.
MARKS = {
    155: "a flat face, a long silky coat, a topknot, a small lap dog",
    159: "a short red-brown coat, a ridge along the back, a large muscular dog, a long dark muzzle",
    162: "long floppy ears, a tricolour coat, a white-tipped tail, a small hound",
    167: "a pack of hounds, long straight legs, a white coat with tan patches, a hunting dog",
    182: "a wiry grizzled coat, a short bearded muzzle, small folded ears, an otter-like head",
    193: "a black and tan shaggy coat, small pricked ears, short legs, a ruff round the neck",
    207: "a wavy golden coat, a feathered tail, a broad friendly face, soft hanging ears",
    229: "hair over the eyes, a shaggy grey and white coat, a large woolly dog, no tail",
    258: "a fluffy white coat, a tail curled over the back, a smiling mouth, thick upright ears",
    273: "a sandy coat, pointed ears, a lean wild dog, a bushy tail",
}
SIZES = 5, 10, 20, 40
PURITY, SIDE = 0.5, 56  # a concept matches the part that fills more than this share of its mask


class Remembered:
    """An image-text model that answers for any rows of some pictures, which it embeds once."""

    def __init__(self, name, images):
        model = as_image_text(name)
        self.rows = {image.tobytes(): n for n, image in enumerate(images)}
        self.model, keys = model, ("wholes", "cells")
        found = cached(
            "pictures", (name, images), lambda: dict(zip(keys, model.pictures(images), strict=True))
        )
        self.wholes, self.cells = found["wholes"], found["cells"]

    def texts(self, phrases):
        return self.model.texts(phrases)

    def pictures(self, images):
        rows = [self.rows[image.tobytes()] for image in images]
        return self.wholes[rows], self.cells[rows]


class Domain:
    """Pictures for the image-text model, and others to discover in and to test on."""

    def __init__(self, name, network, args):
        data = require(getattr(su.data, name)(), f"the {name}")
        self.parts, self.args = data.all_parts, args
        self.right = [PARTS[name][part].split(", ") for part in self.parts]
        self.words = [own[0] for own in self.right]
        self.seen, self.test = (
            data.sample(n, split, pool="final", parts=self.parts, random_crop=True)
            for split, n in (("train", args.pictures * 3 // 2), ("test", args.pictures))
        )
        self.model = Remembered(args.image_text, self.seen.images)
        self.features, self.tested = (
            network.features(sample.images, cache=True) for sample in (self.seen, self.test)
        )
        self.truth = self.cover(self.test, (SIDE, SIDE)) >= 0.5
        self.network = copy.copy(network)
        self.network.features = lambda images: self.features[
            [self.model.rows[image.tobytes()] for image in images]
        ]

    def cover(self, sample, grid):
        return np.stack([_shares(sample.masks[part], grid) for part in self.parts], axis=-1)

    def run(self, seed):
        rng = np.random.default_rng(seed)
        rows = rng.permutation(len(self.features))[: self.args.pictures]
        cover = self.cover(self.seen, self.features.shape[1:3])[rows]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Absent from|The layer hardly|No concept fits")
            return self.define(rows, cover, seed) | self.name(rows, cover, seed, rng)

    def judge(self, concepts, columns):
        """Each part's average precision and overlap. One without a concept gets a blank map."""
        scores, masks = concepts.transform(self.tested, SIDE), concepts.masks(self.tested, SIDE)
        found = []
        for k, truth in zip(columns, np.moveaxis(self.truth, -1, 0), strict=True):
            if k is None:
                found.append((truth.mean(), 0))
            else:
                overlap = (masks[..., k] & truth).sum() / (masks[..., k] | truth).sum()
                found.append((average_precision(scores[..., k], truth), overlap))
        return np.transpose(found)

    def define(self, rows, cover, seed):
        images, features, count = self.seen.images[rows], self.features[rows], len(self.parts)
        mine = su.define_concepts(self.network, images, self.words, image_text=self.model)
        columns = [mine.names_.index(w) if w in mine.names_ else None for w in self.words]
        cells = self.model.pictures(images)[1]
        alone = np.concatenate([words.votes(self.model, cells, [w], True) for w in self.words], -1)
        marks = np.concatenate([upsample(alone, cover.shape[1:3]).clip(0, 1), cover], axis=-1)
        others = DefinedConcepts().fit(features, marks)
        found = su.RecurringParts(10, random_state=seed).fit(features)
        seen = {part: self.seen.masks[part][rows] for part in self.parts}
        best = localization(
            found.transform(features), seen, found.transform(self.tested), self.test.masks, SIDE
        )
        by_words, by_masks = self.judge(mine, columns), self.judge(others, range(count, 2 * count))
        # The concepts that were fitted to the masks match their parts, so they test the names too.
        maps = su.ConceptMaps(others, images, features)
        su.discovery.suggest_names(maps, image_text=self.model)
        names = zip(others.suggestions_[count:], self.right, strict=True)
        return {
            "taught": [bool(set(own) & set(right)) for own, right in names],
            "precision words": by_words[0],
            "precision each word alone": self.judge(others, range(count))[0],
            "precision masks": by_masks[0],
            "precision discovered": [match.precision for match in best.values()],
            "precision chance": self.truth.mean(axis=(0, 1, 2)),
            "overlap words": by_words[1],
            "overlap masks": by_masks[1],
            "missed": [k is None for k in columns],
            "imagined": words.present(self.model, cells, ABSENT.split(", ")),
        }

    def name(self, rows, cover, seed, rng):
        """Name concepts that were found in other pictures, and random ones of the same areas."""
        images, features = self.seen.images[rows], self.features[rows]
        matched, named, random, searches = [], [], [], []
        for count in self.args.concepts:
            concepts = su.RecurringParts(count, random_state=seed).fit(self.tested)
            maps = su.ConceptMaps(concepts, images, features)
            masks = maps.masks().reshape(-1, count)
            purity = masks.T @ cover.reshape(len(masks), -1) / masks.sum(axis=0).clip(1)[:, None]
            su.discovery.suggest_names(maps, image_text=self.model)
            named += [bool(own) for own in concepts.suggestions_]
            for k, i in np.argwhere(purity > PURITY):
                hits = [word in self.right[i] for word in concepts.suggestions_[k]]
                matched.append((i, bool(hits), any(hits[:1]), any(hits)))
            for i in np.flatnonzero((purity > PURITY).any(axis=0)):
                first = su.discovery.search(maps, self.words[i], image_text=self.model)[0]
                searches.append((purity[first, i] > PURITY, np.mean(purity[:, i] > PURITY)))
            sham = copy.copy(concepts)
            sham.components_ = normalize(rng.normal(size=concepts.components_.shape))
            scores = sham.transform(features).reshape(-1, count)
            sham.thresholds_ = np.quantile(scores, 1 - masks.mean(axis=0), axis=0).diagonal()
            shams = su.ConceptMaps(sham, images, features)
            random += map(bool, su.discovery.suggest_names(shams, image_text=self.model))
        return {
            "matched": np.reshape(matched, (-1, 4)),
            "named": named,
            "random": random,
            "searches": np.reshape(searches, (-1, 2)),
        }


def rate(runs):
    """The pooled mean of each seed's values, with a 95% interval from resampling the seeds."""
    sums, counts = np.array([(np.sum(run), len(run)) for run in runs], float).T
    if not counts.any():
        return None
    draws = np.random.default_rng(0).integers(len(runs), size=(2000, len(runs)))
    means = sums[draws].sum(axis=1) / counts[draws].sum(axis=1).clip(1)
    return [sums.sum() / counts.sum(), *np.quantile(means, [0.025, 0.975])]


def rates(seeds):
    """The rates of hits and false alarms, from a list with each seed's runs in some domains."""

    def pooled(key):
        return [np.concatenate([run[key] for run in runs]) for runs in seeds]

    matched, searches = pooled("matched"), pooled("searches")
    return {
        "matched concepts": sum(map(len, matched)),
        "right first": rate([own[:, 2] for own in matched]),
        "right among three": rate([own[:, 3] for own in matched]),
        "only wrong words": rate([own[:, 1] - own[:, 3] for own in matched]),
        "no good word": rate([1 - own[:, 1] for own in matched]),
        "right for concepts from masks": rate(pooled("taught")),
        "all concepts named": rate(pooled("named")),
        "random directions named": rate(pooled("random")),
        "search right first": rate([own[:, 0] for own in searches]),
        "search by chance": rate([own[:, 1] for own in searches]),
        "present called absent": rate(pooled("missed")),
        "absent called present": rate(pooled("imagined")),
    }


def rare_things(args):
    """The test of presence where each thing is in a tenth of the pictures."""
    photos = require(su.data.photographs(), "Imagenette")
    model = Remembered(args.image_text, photos.sample(None, args.pictures * 5 // 4, "test").images)
    rows = [np.random.default_rng(seed).permutation(len(model.cells)) for seed in range(args.seeds)]
    there, imagined = (
        np.array([words.present(model, model.cells[own[: args.pictures]], names) for own in rows])
        for names in (photos.classes, ABSENT.split(", "))
    )
    return {"present called absent": rate(~there), "absent called present": rate(imagined)}


def bottlenecks(args):
    """Accuracies on the dogs. A seed deals the pictures in halves, and draws the words."""
    dogs = require(su.data.dogs(), "Imagewoof")
    sample = dogs.sample(dogs.classes, 10 * args.dogs, "test")
    model, y = Remembered(args.image_text, sample.images), sample.labels
    breeds, V = np.array([dogs.target(name) for name in dogs.classes]), model.wholes
    apt = model.texts([mark for breed in breeds for mark in MARKS[breed].split(", ")])
    everything = words.vocabulary()
    letters = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz"), (len(apt), 7))
    pools = {
        "apt phrases": apt,
        # Furniture, food, machines and tools: nothing alive, and no colour or texture.
        "unrelated words": model.texts(
            everything[everything.index("table") : everything.index("wood")]
        ),
        "random letters": model.texts(["".join(row) for row in letters]),
        "random directions": normalize(np.random.default_rng(0).normal(size=(400, V.shape[1]))),
    }

    def accuracy(U, train, test):
        head = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        return head.fit(U[train], y[train]).score(U[test], y[test])

    def run(seed):
        rng = np.random.default_rng(seed)
        halves = [np.array_split(rng.permutation(np.flatnonzero(y == b)), 2) for b in breeds]
        train, test = map(np.concatenate, zip(*halves, strict=True))
        found = {"no bottleneck": accuracy(V, train, test)}
        for name, T in pools.items():
            U = V @ T[rng.permutation(len(T))].T
            found["fitted", name] = [accuracy(U[:, :k], train, test) for k in SIZES]
            # The head that the names dictate: a breed's score is the sum of its four units.
            U = V @ apt.T if T is apt else U[:, : len(apt)]
            sums = StandardScaler().fit(U[train]).transform(U[test]).reshape(len(test), -1, 4)
            found["written", name] = np.mean(breeds[sums.sum(axis=2).argmax(axis=1)] == y[test])
        return found

    runs = [run(seed) for seed in range(args.seeds)]
    values = {key: np.array([found[key] for found in runs]) for key in runs[0]}
    leads = {name: values["fitted", "apt phrases"] - values["fitted", name] for name in pools}
    return {
        "pictures": len(y),
        "sizes": SIZES,
        "no bottleneck": student(values["no bottleneck"]),
        **{head: {n: student(values[head, n]) for n in pools} for head in ("fitted", "written")},
        "lead of apt phrases": {name: student(leads[name]) for name in list(pools)[1:]},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument(
        "--pictures", type=int, default=48, help="a seed draws them from 3/2 as many"
    )
    parser.add_argument("--dogs", type=int, default=24, help="pictures of each breed")
    parser.add_argument("--concepts", type=int, nargs="+", default=[10, 20])
    parser.add_argument("--image-text", default=SIGLIP)
    args = parser.parse_args()

    network, runs, results = su.Network("resnet50", "layer3"), {}, {"domains": {}}
    for name in PARTS:
        domain = Domain(name, network, args)
        job = name, network, domain.seen.images, domain.test.images, args.image_text, args.concepts
        runs[name] = own = [
            part("words", (job, seed), partial(domain.run, seed)) for seed in range(args.seeds)
        ]
        matched = np.concatenate([run["matched"] for run in own])
        results["domains"][name] = {
            "words": domain.words,
            "by part": {key: np.mean([run[key] for run in own], axis=0) for key in scored(own[0])},
            "named by part": {
                word: [np.sum(matched[:, 0] == i), matched[matched[:, 0] == i, 3].sum()]
                for i, word in enumerate(domain.words)
            },
            "imagined": np.array(ABSENT.split(", "))[np.any([r["imagined"] for r in own], axis=0)],
            **{key: student([run[key].mean() for run in own]) for key in scored(own[0])[:-1]},
            **rates([[run] for run in own]),
        }
        print(name, "done", flush=True)
    results["all"] = rates(list(zip(*runs.values(), strict=True))) | {
        key: student_within([[run[key].mean() for run in own] for own in runs.values()])
        for key in scored(runs["cars"][0])[:-1]
    }
    results |= {"rare things": rare_things(args), "dogs": bottlenecks(args)}
    data = (
        f"cars, streets and people with part masks; ResNet50 at layer3 and {args.image_text}; "
        f"{args.pictures} pictures and {args.seeds} seeds; Imagenette; "
        f"{results['dogs']['pictures']} pictures of Imagewoof"
    )
    record("words", results, data, digits=3)


def scored(run):
    """The entries of a run that hold one value for each part."""
    return [*sorted(key for key in run if key.startswith(("precision", "overlap"))), "missed"]


if __name__ == "__main__":
    main()
