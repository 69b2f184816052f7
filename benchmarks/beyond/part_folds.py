"""Choose the default method by leaving each domain out in turn, from the records of parts.py.

    python -m benchmarks.beyond.part_folds    # takes a moment: it fits nothing

Every method that runs on both networks is a candidate, the baselines too, and one must serve both.
Its rival in each network is the baseline that does best there, on the same domains.
"""

import argparse

import numpy as np

import ssccd_utils as su
from benchmarks.beyond.parts import HEADLINE
from benchmarks.shared.part_rules import lead
from benchmarks.shared.records import record


def best(tables, domains):
    """Of the methods that all the tables hold, that with the highest mean on these domains."""
    shared = [method for method in tables[0] if all(method in table for table in tables)]
    return max(shared, key=lambda m: np.mean([t[m][d] for t in tables for d in domains]))


def folds(ours, theirs, domains):
    """The held-out leads, from two tables [network][method][domain] -> (seeds, parts)."""
    every = {network: ours[network] | theirs[network] for network in theirs}
    others = {held: [d for d in domains if d != held] for held in domains}
    chosen = {held: best([*every.values()], rest) for held, rest in others.items()}
    results = {"chosen": chosen, "chosen on all": best([*every.values()], domains), "networks": {}}
    pairs = []
    for network, table in theirs.items():
        rivals = {held: best([table], rest) for held, rest in others.items()}
        first = {d: every[network][chosen[d]][d] for d in domains}
        second = {d: table[rivals[d]][d] for d in domains}
        pairs.append((first, second))
        strongest = {d: best([table], [d]) for d in domains}
        results["networks"][network] = {
            kind: {d: [names[d], lead({d: first[d]}, {d: table[names[d]][d]})] for d in domains}
            for kind, names in {"rival": rivals, "best in hindsight": strongest}.items()
        } | {
            "lead": lead(first, second),
            "over each": {name: lead(first, runs) for name, runs in table.items()},
        }
    # A seed deals the same pictures to both networks, so they are averaged before the interval.
    sides = zip(*pairs, strict=True)
    both = [{d: np.mean([runs[d] for runs in side], axis=0) for d in domains} for side in sides]
    return results | {"lead": lead(*both)}


def by_count(ours, theirs, domains):
    """The default's lead over the best baseline on all the domains, from a network's two tables."""
    rivals = {k: best([table], domains) for k, table in theirs.items() if k in ours}
    return {k: [name, lead(ours[k]["default"], theirs[k][name])] for k, name in rivals.items()}


def main():
    argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    ).parse_args()
    runs = [su.teaching.recorded(f"parts_{name}").results for name in ("default", "baselines")]
    if runs[0]["domains"] != runs[1]["domains"]:
        raise SystemExit("The two records are of different pictures. Run parts.py for both again.")
    ours, theirs = ({n: t[f"{HEADLINE}"] for n, t in run["precision"].items()} for run in runs)
    domains = list(runs[0]["domains"])
    results = folds(ours, theirs, domains)
    for network, own in results["networks"].items():
        own["by count"] = by_count(*(run["precision"][network] for run in runs), domains)
    print(results)
    data = f"the records parts_default and parts_baselines; the choice is at {HEADLINE} concepts"
    record("part_folds", results, data=data, digits=3)


if __name__ == "__main__":
    main()
