"""Figures 7 and 24: concept flipping in ResNet50, for SSCCD, PCA and ACE, and then two more.

Each class has fifty test pictures, and each seed takes its own tenth of them apart. Caltech-101 has
no split and few pictures, so there a seed discovers concepts in all the pictures but that tenth.
"""

import functools
from collections import defaultdict

import numpy as np

import ssccd_utils as su
from benchmarks.shared.part_rules import Domain
from benchmarks.shared.resume import part
from benchmarks.subspaces import _paper_figures as figures
from benchmarks.subspaces import _paper_measures as measures
from benchmarks.subspaces import _paper_study as setting
from benchmarks.subspaces._segments import KeptACE, QuickNetwork
from ssccd_utils._core.validation import as_rng
from ssccd_utils.evaluation import Flips, concept_flipping

# The paper does not list its ten. These are those of its authors' later paper, MCD.
IMAGENET = (
    *("airliner", "beach wagon", "hummingbird", "Siamese cat", "ox"),
    *("golden retriever", "tailed frog", "zebra", "container ship", "police van"),
)
# Caltech-101's vehicles and animals, and a piano to make ten.
CALTECH = (
    *("airplanes", "car_side", "Motorbikes", "ketch", "flamingo"),
    *("elephant", "llama", "kangaroo", "butterfly", "grand_piano"),
)
CAR = "beach wagon"
FURTHER = {"NMF": su.NMF, "default": su.default_method}
METHODS = ("SSCCD", "PCA", "ACE", *FURTHER)
ORDERS = ("relevance", "random")
MEASURES = ("accuracy", "accuracy_all", "logit")
N_ACE = 45  # discovery pictures; ACE's authors take fifty
LEVEL = 0.05  # of TCAV's test


class Group:
    """One class's pictures, the test pictures first, and how each seed deals them."""

    def __init__(self, study, name):
        self.name = name
        self.target = name if study.imagenet else setting.OUTPUTS["Caltech-101"][name]
        if study.imagenet:
            self.images = np.concatenate(study.read("ImageNet", name)[::-1])
        else:
            self.images = setting.caltech(name)
        rows, folds = np.arange(len(self.images)), np.arange(setting.N_TEST)
        self.spare, self.splits = rows[setting.N_TEST :], {}
        for seed, test in zip(study.seeds, np.array_split(folds, len(study.seeds)), strict=True):
            self.splits[seed] = self.spare if study.imagenet else np.setdiff1d(rows, test), test

    def shown(self, seed):
        """The pictures that ACE sees under a seed, and which of them are its test pictures."""
        train, test = self.splits[seed]
        rows = np.union1d(train[:N_ACE], test)
        return rows, np.isin(rows, test)


def fit(features, group, method, seed):
    """A seed's concepts, by any method but ACE."""
    train = group.splits[seed][0]
    drawn = features[train[setting.draw_rows(len(train), seed, setting.N_TRAIN)]]
    if method in FURTHER:
        return FURTHER[method](setting.N_CONCEPTS, random_state=seed).fit(drawn)
    return setting.discover(drawn, seed)[setting.N_CONCEPTS][
        "PCA" if method == "PCA" else "subspace"
    ]


def by_activations(study, group, method):
    """Yield each seed's test masks, and its maps and presence on the pictures shown."""
    features = study.features("ResNet50", group.images)
    for seed in group.splits:
        concepts = fit(features, group, method, seed)
        rows, is_test = group.shown(seed)
        maps = su.ConceptMaps(concepts, group.images[rows], features[rows])
        masks = maps.masks(group.images.shape[-1])
        yield masks[is_test], None, maps.scores, masks.any(axis=(1, 2))


def fit_aces(study, group, quick):
    """Each seed's ACE, and its concepts' TCAV scores and p-values (K, 2)."""
    network, known = study.network("ResNet50"), {}
    found = [
        KeptACE(known, random_state=seed).discover(quick, group.images[train[:N_ACE]])
        for seed, (train, _) in group.splits.items()
    ]
    random = network.features(study.reference).mean(axis=(1, 2))
    examples = [members for ace in found for members in ace.examples_]
    pictures = group.images[group.spare[:N_ACE]]
    tcav = su.importance.tcav(network, examples, random, pictures, group.target, random_state=0)
    ends = np.cumsum([ace.n_concepts_ for ace in found])[:-1]
    return found, np.split(np.column_stack([tcav.scores, tcav.p_values]), ends)


def by_segments(study, group):
    """As `by_activations`. Concepts that pass TCAV's test are flipped, and the best five shown."""
    quick = QuickNetwork(*setting.NETWORKS["ResNet50"])
    found, tests = fit_aces(study, group, quick)
    for (seed, (_, test)), ace, own in zip(group.splits.items(), found, tests, strict=True):
        ranked = np.argsort(-own[:, 0], kind="stable")
        passed, best = ranked[own[ranked, 1] < LEVEL], ranked[: setting.N_CONCEPTS]
        masks = ace.locate(quick, group.images[test]).masks(quick.size)
        maps, present = ace.sketch(quick, group.images[group.shown(seed)[0]])
        yield masks[..., passed], own[passed, 0], maps[..., best], present[:, best]


def draw(study, group):
    """Figure 7's random test pictures, and figure 24's discovery pictures, for the first seed."""
    seed, quick = study.seeds[0], QuickNetwork(*setting.NETWORKS["ResNet50"])
    (ace, *_), (tcav, *_) = fit_aces(study, group, quick)
    features, (rows, is_test) = study.features("ResNet50", group.images), group.shown(seed)
    found = {method: fit(features, group, method, seed) for method in ("SSCCD", "PCA")}
    for name, own in {"test": rows[is_test], "discovery": rows[~is_test]}.items():
        pictures = setting.Pictures(group.name, None, group.images[own], group.target)
        blocks = {
            method: figures.scored(study, "ResNet50", pictures, concepts)
            for method, concepts in found.items()
        }
        blocks["ACE, TCAV"] = ace.locate(quick, pictures.test), dict(enumerate(tcav[:, 0]))
        figures.draw(study.figures, f"flipping, {name} pictures", blocks, n_random=3, n_closest=0)


def states(runs):
    """The result of `concept_flipping` as one array (N, order, step, fraction and MEASURES)."""
    columns = ("removed", *MEASURES)
    return np.stack([np.stack([getattr(runs[o], c) for c in columns], -1) for o in ORDERS], 1)


def joined(runs):
    return states({order: Flips.join(run[order] for run in runs) for order in ORDERS})


def one_class(study, group, method, rivals):
    """Each test picture's states, and each seed's measures of coherence."""
    network, runs, facts = study.network("ResNet50"), [], defaultdict(list)
    judge = study.features("DINOv2", group.images)
    neighbours = functools.cache(lambda rows: measures.look_alikes(judge[list(rows)]))
    found = by_segments(study, group) if method == "ACE" else by_activations(study, group, method)
    for seed, (masks, scores, maps, present) in zip(group.splits, found, strict=True):
        rows, is_test = group.shown(seed)
        facts["concepts"].append(masks.shape[-1])
        if not masks.shape[-1]:  # none passed TCAV's test, so nothing is removed
            masks, scores = np.zeros((*masks.shape[:-1], 1), bool), None
        options = {"scores": scores, "classes": rivals, "random_state": seed}
        images = group.images[rows[is_test]]
        runs.append(concept_flipping(network, masks, images, group.target, **options))
        marks = np.zeros((len(rows), judge.shape[1] ** 2, maps.shape[-1]), bool)
        for split in (is_test, ~is_test):
            marks[split] = measures.best_cells(maps[split], judge.shape[1])
        sums, numbers = measures.purity(marks, neighbours(tuple(rows)))
        for name, split in {"test": is_test, "discovery": ~is_test}.items():
            facts[f"purity, {name}"].append(sums[split].sum() / numbers[split].sum())
            facts[f"present, {name}"].append(present[split].mean())
    return {"states": joined(runs), **facts}


def control(study, rivals):
    """Cars lose their true parts, or the same shapes moved to places drawn at random."""
    cars, network, rng = Domain("cars"), study.network("ResNet50"), as_rng(0)
    side = cars.images.shape[-1]
    parts = cars.cover(side) > 0.5
    moved = np.zeros_like(parts)
    for n, k in np.ndindex(len(parts), parts.shape[-1]):
        moved[n, ..., k] = np.roll(parts[n, ..., k], rng.integers(side, size=2), axis=(0, 1))

    def flip(masks):
        runs = concept_flipping(network, masks, cars.images, CAR, classes=rivals, random_state=0)
        return {"states": states(runs)}

    curves = {}
    for name, masks in {"true parts": parts, "random regions": moved}.items():
        inputs = network, cars.key, masks, rivals
        found = part("paper-control", inputs, functools.partial(flip, masks))["states"]
        curves[name] = resampled(found[None])
    return {"pictures": len(parts), "parts": cars.parts} | compare(curves)


def resampled(values):
    """The mean of values (classes, units, ...), then the draws of a bootstrap within each class.

    The draws depend only on the first two lengths, so those of two methods are paired.
    """
    classes, units = values.shape[:2]
    counts = as_rng(0).multinomial(units, np.full(units, 1 / units), (measures.RESAMPLES, classes))
    weights = np.concatenate([np.ones((1, classes, units)), counts]) / (classes * units)
    return np.tensordot(weights, values, 2)


def areas(curves, limit):
    """Mean heights (draws, MEASURES) over [0, limit] of curves (draws, step, 1 + MEASURES).

    A curve is linear between its steps, and level after the last.
    """
    found = np.empty((len(curves), len(MEASURES)))
    for draw, curve in enumerate(curves):
        x = np.append(curve[curve[:, 0] < limit, 0], limit)
        y = np.array([np.interp(x, curve[:, 0], column) for column in curve.T[1:]])
        found[draw] = (y[:, 1:] + y[:, :-1]) @ np.diff(x) / (2 * limit)
    return found


def compare(curves):
    """Summarise each method's draws (draws, order, step, 1 + MEASURES).

    Two curves are compared over the fractions that both reach; a negative difference favours the
    first.
    """

    def summaries(draws):
        return dict(zip(MEASURES, map(measures.summary, draws.T), strict=True))

    def difference(a, b):
        limit = max(min(a[0, -1, 0], b[0, -1, 0]), 1e-9)
        return {"limit": limit, **summaries(areas(a, limit) - areas(b, limit))}

    first, *others = curves
    results = {"curves": {}, "differences": {}}
    for name, draws in curves.items():
        by_order = dict(zip(ORDERS, draws.swapaxes(0, 1), strict=True))
        results["curves"][name] = {
            order: {"removed": own[0, :, 0]}
            | {m: measures.summary(own[..., 1 + i]) for i, m in enumerate(MEASURES)}
            for order, own in by_order.items()
        }
        results["differences"][f"{name} - its random order"] = difference(*by_order.values())
    for name in others:
        pair = curves[first][:, 0], curves[name][:, 0]
        results["differences"][f"{first} - {name}"] = difference(*pair)
    return results


def run(study):
    groups = [Group(study, name) for name in (IMAGENET if study.imagenet else CALTECH)]
    rivals, network = [group.target for group in groups], study.network("ResNet50")
    results = {"control": control(study, rivals), "classes": {g.name: g.target for g in groups}}
    results["discovery pictures"] = [
        min(len(group.splits[study.seeds[0]][0]), setting.N_TRAIN) for group in groups
    ]
    curves, coherence, counts = {}, defaultdict(dict), {}
    for method in METHODS:
        found = []
        for group in groups:
            inputs = network, group.images, group.target, method, rivals, len(study.seeds)
            compute = functools.partial(one_class, study, group, method, rivals)
            found.append(part("paper-flips", inputs, compute))
            print(method, group.name, flush=True)
        steps = max(own["states"].shape[2] for own in found)
        padded = [own["states"].take(range(steps), axis=2, mode="clip") for own in found]
        by_seed = np.reshape(padded, (len(groups), len(study.seeds), -1, *padded[0].shape[1:]))
        curves[method] = resampled(by_seed.mean(axis=2))
        counts[method] = np.quantile([own["concepts"] for own in found], [0, 0.5, 1])
        for measure in ("purity", "present"):
            draws = {
                split: resampled(np.array([own[f"{measure}, {split}"] for own in found]))
                for split in ("test", "discovery")
            }
            draws["test - discovery"] = draws["test"] - draws["discovery"]
            coherence[measure] |= {f"{method}, {split}": own for split, own in draws.items()}
    for draws in coherence.values():
        draws |= {f"SSCCD - {m}": draws["SSCCD, test"] - draws[f"{m}, test"] for m in METHODS[1:]}
    results |= {"concepts flipped": counts} | compare(curves)
    results |= {m: {k: measures.summary(v) for k, v in own.items()} for m, own in coherence.items()}
    if study.figures:
        draw(study, groups[-1] if study.imagenet else groups[1])  # police vans, or cars
    source = "ImageNet" if study.imagenet else "Caltech-101"
    return results, f"{len(groups)} classes of {source}, {setting.N_TEST} pictures each; ResNet50"
