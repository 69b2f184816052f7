"""How well do discovered concepts locate the parts of cars, people, streets and faces?

    python -m benchmarks.beyond.parts baselines     # other methods, controls and the ceiling
    python -m benchmarks.beyond.parts default       # su.default_method, and the other candidates
    python -m benchmarks.beyond.parts mine:Mine     # the class Mine in your mine.py

A method of your own subclasses `su.discovery.Concepts`, as those in _baselines.py do. It is
compared with the recorded baselines on their pictures and seeds, so they need not run again.
It leaves out the faces, unless --domains names them. Every run resumes when repeated.
"""

import argparse
import importlib
from collections import defaultdict
from functools import partial

import numpy as np

import ssccd_utils as su
from benchmarks.beyond._baselines import BASELINES
from benchmarks.beyond._merged import Merged
from benchmarks.shared.part_rules import (
    DOMAINS,
    N_TEST,
    N_TRAIN,
    NETWORKS,
    SCORINGS,
    Domain,
    Trial,
    lead,
)
from benchmarks.shared.records import record

# The other candidates for the default's place. The choice is made at HEADLINE concepts.
RIVALS = {
    "weighted": partial(su.RecurringParts, rare=False),
    "weighted, with a rare concept": su.RecurringParts,
    "weighted, with a picture's mean": partial(su.RecurringParts, rare=False, within=False),
    "weighted, merged with ICA": partial(Merged, partner="ICA"),
    "weighted, merged with SSCCD recommended": partial(Merged, partner="SSCCD recommended"),
}
CANDIDATES = {"default": su.default_method, **RIVALS}
COUNTS, HEADLINE = (5, 10, 20), 10
ALL_DOMAINS = (*DOMAINS, "faces")


def measure(methods, args, controls):
    """Precisions as [network][concepts][method][domain] -> (seeds, parts), with notes."""
    table = defaultdict(lambda: defaultdict(lambda: defaultdict(lambda: defaultdict(list))))
    chosen = defaultdict(lambda: dict.fromkeys(SCORINGS, 0))
    networks = {name: su.Network(*NETWORKS[name]) for name in args.networks}
    domains = {}
    for domain in map(Domain, args.domains):
        chance = domain.large.mean(axis=(0, 1, 2))
        domains[domain.name] = {"parts": domain.parts, "chance": chance, "pictures": domain.key}
        for label, network in networks.items():
            trial, rows = Trial(domain, network), table[label]
            for seed in range(args.seeds):
                for name, make in methods.items():
                    if make is su.NMF and trial.features.min() < 0:
                        continue
                    counts = (HEADLINE,) if name in RIVALS else COUNTS
                    found = trial.run(make, counts, seed)
                    for k in counts:
                        rows[str(k)][name][domain.name].append(found[f"{k}"])
                        chosen[name][SCORINGS[found[f"{k} scoring"]]] += 1
                if controls:
                    rows["any"]["position alone"][domain.name].append(trial.position(seed))
                    rows["any"]["supervised"][domain.name].append(trial.supervised(seed))
                print(domain.name, label, "seed", seed, "done", flush=True)
    return {"domains": domains, "precision": table, "scorings": chosen}


def leads(results, name):
    """One method's paired lead over the baselines: [network][concepts][other]."""
    baselines = su.teaching.recorded("parts_baselines").results
    if any(
        d["pictures"] != baselines["domains"][n]["pictures"] for n, d in results["domains"].items()
    ):
        print("These pictures differ from the recorded baselines', so the two are not compared.")
        return {}
    return {
        network: {
            k: {
                other: lead(methods[name], runs)
                for other, runs in baselines["precision"][network][k].items()
            }
            for k, methods in by_count.items()
        }
        for network, by_count in results["precision"].items()
    }


def report(results):
    for network, by_count in results["precision"].items():
        for k, methods in by_count.items():
            print(f"\n{network}, {k} concepts:", *results["domains"], "mean")
            for name, runs in methods.items():
                means = [np.mean(values) for values in runs.values()]
                print(f"  {name:32}", *(f"{value:.3f}" for value in [*means, np.mean(means)]))
            for other, values in results.get("leads", {}).get(network, {}).get(k, {}).items():
                print(f"  lead over {other:22}", *(f"{v:+.3f}" for v in values if v is not None))


def main():
    options = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = options.add_argument
    add("methods", help="baselines, default, or module:Class")
    add("--domains", nargs="+", choices=ALL_DOMAINS, help="faces need CelebA")
    add("--networks", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    add("--seeds", type=int, default=10, help=f"seeds at each of {COUNTS} concepts")
    args = options.parse_args()
    name, own = args.methods, ":" in args.methods
    args.domains = args.domains or (DOMAINS if own else ALL_DOMAINS)
    if name == "baselines":
        methods = BASELINES
    elif name == "default":
        methods = CANDIDATES
    elif own:
        module, _, name = name.partition(":")
        methods = {name: getattr(importlib.import_module(module), name)}
    else:
        options.error(f"methods must be baselines, default or module:Class, got {name!r}")
    results = measure(methods, args, controls=methods is BASELINES)
    if own:
        results["leads"] = leads(results, name)
    report(results)
    if not own:
        data = (
            f"{', '.join(args.domains)}, cropped at random; {' and '.join(args.networks)}; "
            f"{N_TRAIN} discovery and up to {N_TEST} test pictures; {args.seeds} seeds"
        )
        record(f"parts_{name}", results, data=data, digits=3)


if __name__ == "__main__":
    main()
