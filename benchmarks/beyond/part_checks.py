"""Do ten concepts survive 60 pictures, another seed, other pictures and the border's padding?

    python -m benchmarks.beyond.part_checks    # resumes when repeated

It uses the pictures and the rules of parts.py, and also runs the default on an untrained network.
"""

import argparse
from collections import defaultdict

import numpy as np

import ssccd_utils as su
from benchmarks.beyond._baselines import BASELINES
from benchmarks.beyond._stability import agreement, compare, four_fits
from benchmarks.shared.intervals import student_within
from benchmarks.shared.part_rules import DOMAINS, NETWORKS, SCORINGS, Domain, Trial
from benchmarks.shared.records import record
from benchmarks.shared.resume import part

K, N_HALF = 10, 60
METHODS = {"default": su.default_method, **BASELINES}
SIGNED = ["default", "centred k-means", "ICA", "random directions"]
COMPARED = {
    "ResNet50": [*SIGNED, "NMF", "SSCCD recommended", "SSCCD as published"],
    "DINOv2": SIGNED,
}
BEST, ON_BORDER = 0.05, 0.8


def border_concepts(scores):
    """How many concepts have four fifths of their best twentieth of cells on the grid's rim."""
    rim = np.ones(scores.shape[:3], bool)
    rim[:, 1:-1, 1:-1] = False
    order = np.argsort(-scores.reshape(rim.size, -1), axis=0)
    return np.sum(rim.ravel()[order[: round(BEST * rim.size)]].mean(axis=0) >= ON_BORDER)


def check(trial, make, seed):
    """Fit two disjoint sets of pictures twice each, and judge the maps on the test pictures."""

    def compute():
        train, test = trial.domain.split(seed)
        halves = train[:N_HALF], train[N_HALF : 2 * N_HALF]
        fits = four_fits(make, K, [trial.features[rows] for rows in halves], seed)
        images, features = trial.domain.images, trial.features
        scores = [[su.ConceptMaps(fit, images, features).scores for fit in pair] for pair in fits]
        unseen = [[maps[test] for maps in pair] for pair in scores]
        scorings = SCORINGS[:1] if getattr(make, "is_control", False) else SCORINGS
        return {
            **compare(unseen, agreement),
            "precision": np.mean(trial.judge(scores[0][0], halves[0], test, scorings)[0]),
            "border": np.mean([border_concepts(maps) for pair in unseen for maps in pair]),
        }

    return part("part-checks", (trial.key, make(K), N_HALF, seed), compute)


def summary(values):
    """The mean of (domains, seeds), and a 95% Student interval with the domains held fixed."""
    return {"mean": student_within(values), "runs": values}


def main():
    options = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    options.add_argument("--domains", nargs="+", choices=DOMAINS, default=DOMAINS)
    options.add_argument("--seeds", type=int, default=10)
    args = options.parse_args()
    if args.seeds < 2:
        options.error(f"--seeds must be at least 2 for an interval, got {args.seeds}")
    networks = {name: su.Network(*NETWORKS[name]) for name in COMPARED}
    blank = su.Network(*NETWORKS["ResNet50"], pretrained=False)
    runs, untrained, seeds = defaultdict(lambda: defaultdict(list)), [], range(args.seeds)
    for domain in map(Domain, args.domains):
        for label, network in networks.items():
            trial = Trial(domain, network)
            for name in COMPARED[label]:
                runs[label][name].append([check(trial, METHODS[name], seed) for seed in seeds])
                print(domain.name, label, name, "done", flush=True)
        trial = Trial(domain, blank)
        untrained.append([trial.run(su.default_method, [K], seed)[f"{K}"].mean() for seed in seeds])

    results = {"domains": args.domains, "methods": defaultdict(dict)}
    for label, methods in runs.items():
        for name, found in methods.items():
            row = {m: summary([[run[m] for run in own] for own in found]) for m in found[0][0]}
            results["methods"][label][name] = row
            print(label, name, *(f"{m} {row[m]['mean'][0]:.3f}" for m in row), sep=", ")
    results["untrained"] = summary(untrained)
    data = (
        f"{', '.join(args.domains)}, as in the part benchmark; {K} concepts; two disjoint sets of "
        f"{N_HALF} discovery pictures, each fitted twice, dealt afresh for each of {args.seeds} "
        "seeds; the untrained network has one draw of weights and all the discovery pictures"
    )
    record("part_checks", results, data=data, digits=3)


if __name__ == "__main__":
    main()
