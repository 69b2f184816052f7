"""Table 1 and section 4.2: do the variants of relevance, and two networks, rank concepts alike?

Table 1 takes 42 classes in VGG16, each with one seed, so resampling the classes covers the seeds.
The networks are compared on the five classes of figures 4 and 14 to 17, with every seed.
"""

import functools
import warnings

import numpy as np
from scipy.stats import spearmanr

from benchmarks.shared.intervals import student
from benchmarks.shared.resume import part
from benchmarks.subspaces import _objects
from benchmarks.subspaces import _paper_measures as measures
from benchmarks.subspaces import _paper_networks as networks
from benchmarks.subspaces import _paper_study as setting
from benchmarks.subspaces._paper_attribution import VARIANTS, class_relevance

N_CLASSES = 42
SMALL = 0.01  # a concept that covers less of the pixels gets little relevance wherever it lies


def places(study):
    """Random classes of ImageNet; without it, all that we have and that are among its outputs."""
    if study.imagenet:
        names = np.random.default_rng(0).permutation(study.imagenet.classes)[:N_CLASSES]
        return [("ImageNet", str(name)) for name in names]
    found = [(source, name) for source, load in setting.SETS.items() for name in load().classes]
    others = [(s, name) for s, names in setting.OUTPUTS.items() if s != "masks" for name in names]
    return found + [place for place in others if place[1] != "car_side"]  # a second beach wagon


def correlate(rows):
    """Spearman's correlation of every two rows. A row of equal values agrees with nothing."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return np.nan_to_num([[spearmanr(a, b).statistic for b in rows] for a in rows])


def over_classes(values, statistic=np.mean):
    """A statistic along the first axis, and the ends of its 95% bootstrap interval: (3, ...)."""
    values = np.array(values, float)
    draws = np.random.default_rng(0).integers(len(values), size=(measures.RESAMPLES, len(values)))
    return np.array(measures.summary(statistic(np.concatenate([[values], values[draws]]), axis=1)))


def describe(study, network, pictures, concepts):
    """Each concept's share of the pixels, and its lean towards the object where that is known."""
    masks = concepts.masks(study.features(network, pictures.test), pictures.test.shape[-1])
    boxes = _objects.boxes(pictures.test, pictures.target)
    return masks.mean(axis=(0, 1, 2)), None if boxes is None else _objects.lean(masks, boxes)


def one_class(study, place, seed):
    """The relevances (variant, round, concept) of one class, and what is known of its masks."""
    pictures = study.at(place)
    rows = setting.draw_rows(len(pictures.pool), seed, setting.N_TRAIN)
    features = study.features("VGG16", pictures.pool[rows])
    concepts = setting.discover(features, seed)[setting.N_CONCEPTS]["subspace"]
    area, lean = describe(study, "VGG16", pictures, concepts)
    found = {"area": area, "pictures": [len(rows), len(pictures.test)]}
    found["rounds"] = [class_relevance(study, "VGG16", pictures, concepts, v) for v in VARIANTS]
    return found if lean is None else found | {"lean": lean}


def agreement(tables):
    """Compare the rows of each class's table (row, concept), over the classes."""
    rho, first = [correlate(own) for own in tables], np.argmax(tables, axis=2)
    return {
        "classes": len(tables),
        "median": over_classes(rho, np.median),
        "mean": over_classes(rho),
        "same first": over_classes(first[:, :, None] == first[:, None, :]),
    }


def on_and_off(table, area, lean):
    """The mean of each row over large concepts on the object and off it, if there are both."""
    kinds = (area >= SMALL) & [lean > 0, lean <= 0]
    return [table[:, kind].mean(axis=1) for kind in kinds] if kinds.any(axis=1).all() else None


def background(means, summarise):
    """Summarise results of `on_and_off`, whose last row is the area."""
    means = [own for own in means if own is not None]
    if len(means) < 2:
        return {"runs": len(means)}
    on, off = np.transpose(means, (1, 0, 2))
    rows = {"object": on, "background": off, "lead": on - off}
    rows["lead per area"] = on[:, :-1] / on[:, -1:] - off[:, :-1] / off[:, -1:]
    return {"runs": len(means)} | {key: summarise(values) for key, values in rows.items()}


def table_one(study):
    found = {}
    for number, place in enumerate(places(study)):
        seed, pictures = study.seeds[number % len(study.seeds)], study.at(place)
        inputs = study.network("VGG16"), vars(pictures), study.reference, study.literal, seed
        compute = functools.partial(one_class, study, place, seed)
        found[f"{place[1]} ({place[0]})"] = part("paper-relevance", inputs, compute)
        print(*place, flush=True)
    runs = list(found.values())
    tables = np.array([np.vstack([own["rounds"].mean(axis=1), own["area"]]) for own in runs])
    full = np.array([own["pictures"][0] == setting.N_TRAIN for own in runs])
    means = [
        on_and_off(table, own["area"], own["lean"])
        for table, own in zip(tables, runs, strict=True)
        if "lean" in own
    ]
    results = {
        "pictures": {name: own["pictures"] for name, own in found.items()},
        "rows": [*VARIANTS, "area"],
        "values": tables,  # (class, row, concept)
        "all classes": agreement(tables),
        "with all discovery pictures": agreement(tables[full]),
        "another class": agreement(np.stack([tables[:, 1], np.roll(tables[:, 1], 1, 0)], axis=1)),
        "background": background(means, over_classes),
    }
    if not study.literal:  # which has one round only
        rho = [[correlate(rounds)[0, 1] for rounds in own["rounds"]] for own in runs]
        results["rounds"] = {"median": over_classes(rho, np.median), "mean": over_classes(rho)}
    return results


def two_networks(study, name):
    """Pair the networks' concepts as `networks` does, and rank them by the paper's relevance."""
    pictures, seen, tables, means = study.pictures(name), {}, {}, {}
    for network in networks.NETWORKS:
        pool = study.features(network, pictures.pool)
        seen[network], tables[network], means[network] = [], [], []
        for seed, features in study.drawn(network, pictures):
            concepts = setting.discover(features, seed)[setting.N_CONCEPTS]["subspace"]
            area, lean = describe(study, network, pictures, concepts)
            table = np.stack([class_relevance(study, network, pictures, concepts).mean(0), area])
            seen[network].append(measures.maps_of(concepts.bases_, pool))
            tables[network].append(table)
            means[network].append(None if lean is None else on_and_off(table, area, lean))
    first, second = np.array(list(tables.values()))  # each (seed, row, concept)
    orders = np.array(list(map(measures.partners, *seen.values())))
    paired = np.stack([first, np.take_along_axis(second, orders[:, None], axis=2)], axis=2)
    rho = np.array([[correlate(pair)[0, 1] for pair in rows] for rows in paired])
    print(name, flush=True)
    return rho, {
        "shown by": pictures.name,
        "relevance": paired[:, 0],  # (seed, network, pair of concepts)
        "correlation": dict(zip(("relevance", "area"), student(rho), strict=True)),
        "same first": np.equal(*paired[:, 0].argmax(axis=2).T).mean(),
        "background": {n: background(own, lambda v: student(v).T) for n, own in means.items()},
    }


def run(study):
    results = table_one(study)
    rho, classes = zip(*(two_networks(study, name) for name in networks.CLASSES), strict=True)
    results["networks"] = dict(zip(networks.CLASSES, classes, strict=True))
    by_seed = np.mean(rho, axis=0)
    results["networks, all classes"] = {
        "relevance": student(by_seed[:, 0]),
        "area": student(by_seed[:, 1]),
        "relevance - area": student(by_seed[:, 0] - by_seed[:, 1]),
    }
    share = "for each picture" if study.literal else "or more, dealt out among a class's pictures"
    data = f"{len(results['pictures'])} classes in VGG16, and {len(classes)} in ResNet50 too"
    return results, f"{data}; 200 steps and 100 imputations {share}"
