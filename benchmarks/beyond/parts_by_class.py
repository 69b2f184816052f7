"""What do the marks of `MarkedParts`, which `explain` uses for several classes, cost in parts?

    python -m benchmarks.beyond.parts_by_class    # resumes when repeated

The part benchmark's three domains are the classes. Each method is fitted once to all three, on as
many pictures and with as many concepts as `explain` takes by default. It is then scored in each
domain by that benchmark's rules, and again by its own scores alone, which a report shows.
"""

import argparse
from collections import defaultdict
from functools import partial

import numpy as np

import ssccd_utils as su
from benchmarks.shared.intervals import student
from benchmarks.shared.part_rules import DOMAINS, N_TEST, NETWORKS, SCORINGS, Domain, Trial
from benchmarks.shared.records import record
from benchmarks.shared.resume import part

METHODS = {"MarkedParts": su.discovery.MarkedParts, "RecurringParts": su.RecurringParts}
RULES = {"best scoring": SCORINGS, "own scores": SCORINGS[:1]}
N_CONCEPTS, N_EACH = 20, 66  # two thirds of 300 pictures serve discovery


def run(trials, method, seed):
    """Fit to all domains at once, and give the parts' precisions under "rule domain"."""
    splits = [(train[:N_EACH], test) for train, test in (t.domain.split(seed) for t in trials)]
    seen = [trial.features[train] for trial, (train, _) in zip(trials, splits, strict=True)]
    classes = np.repeat(np.arange(len(seen)), [len(features) for features in seen])
    method.fit(np.concatenate(seen), classes)
    found = {}
    for trial, (train, test) in zip(trials, splits, strict=True):
        scores = su.ConceptMaps(method, trial.domain.images, trial.features).scores
        for rule, scorings in RULES.items():
            found[f"{rule} {trial.domain.name}"] = trial.judge(scores, train, test, scorings)[0]
    return found


def measure(trials, seeds):
    """Precisions as [rule][method][domain] -> (seeds, parts), and the lead of `MarkedParts`."""
    names, runs = [trial.domain.name for trial in trials], defaultdict(list)
    for seed in range(seeds):
        for name, make in METHODS.items():
            method = make(N_CONCEPTS, random_state=seed)
            inputs = [trial.key for trial in trials], method, seed
            runs[name].append(part("parts-by-class", inputs, partial(run, trials, method, seed)))
        print("seed", seed, "done", flush=True)
    results = {}
    for rule in RULES:
        precision = {
            name: {domain: [one[f"{rule} {domain}"] for one in own] for domain in names}
            for name, own in runs.items()
        }
        marked, plain = precision.values()
        gaps = {name: np.subtract(marked[name], plain[name]).mean(axis=1) for name in names}
        gaps["all"] = np.mean([*gaps.values()], axis=0)  # one fit serves all: a seed counts once
        leads = {name: student(gap) for name, gap in gaps.items()}
        results[rule] = {"precision": precision, "lead": leads}
    return results


def main():
    options = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    options.add_argument("--networks", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    options.add_argument("--seeds", type=int, default=10)
    args = options.parse_args()
    if args.seeds < 2:
        options.error(f"--seeds must be at least 2 for an interval, got {args.seeds}")
    domains, results = [Domain(name) for name in DOMAINS], {}
    for name in args.networks:
        network = su.Network(*NETWORKS[name])
        results[name] = measure([Trial(domain, network) for domain in domains], args.seeds)
    data = (
        f"{', '.join(DOMAINS)} as three classes, cropped at random; {' and '.join(args.networks)}; "
        f"{N_CONCEPTS} concepts; {N_EACH} discovery and up to {N_TEST} test pictures a class; "
        f"{args.seeds} seeds"
    )
    record("parts_by_class", results, data=data, digits=3)


if __name__ == "__main__":
    main()
