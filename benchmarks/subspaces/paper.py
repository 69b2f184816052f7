"""The experiments of Vielhaben et al. (2022), on their networks and with their settings.

    python -m benchmarks.subspaces.paper                       # all, on the nearest classes at hand
    python -m benchmarks.subspaces.paper vehicles              # one experiment
    python -m benchmarks.subspaces.paper --imagenet ROOT       # on the paper's own classes

  purity       tests the measure of coherence on known parts, and scores concepts against masks
  dimensions   figures 3 and 8 to 13: subspaces, their first directions, and PCA
  networks     figures 4 and 14 to 17: VGG16 beside ResNet50
  granularity  figures 18 and 19: a later layer, and two to seven concepts
  vehicles     figures 6 and 23: Grassmann distances, and concepts carried to other vehicles
  flipping     figures 7 and 24: SSCCD, PCA and ACE in concept flipping, and their coherence
  relevance    Table 1 and section 4.2: four variants of relevance, two networks, and backgrounds

The experiments share their activations and fitted concepts, and an interrupted run resumes.
"""

import argparse
import importlib
from pathlib import Path

from benchmarks.shared.records import record
from benchmarks.subspaces._paper_study import Study

EXPERIMENTS = (
    "purity",
    "dimensions",
    "networks",
    "granularity",
    "vehicles",
    "flipping",
    "relevance",
)
N_SEEDS = 10


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("experiments", nargs="*", metavar="EXPERIMENT", help="by default all")
    add("--imagenet", type=Path, metavar="ROOT", help="holds train/ and val/, by WordNet id")
    add("--figures", type=Path, metavar="FOLDER", help="draw the first seed's concept maps there")
    add("--literal", action="store_true", help="give each picture all 200 steps (for a GPU)")
    args = parser.parse_args()
    if unknown := sorted(set(args.experiments) - set(EXPERIMENTS)):
        parser.error(f"no experiment is called {unknown[0]}; there are {', '.join(EXPERIMENTS)}")
    study = Study(range(N_SEEDS), args.imagenet, args.figures, args.literal)
    for name in args.experiments or EXPERIMENTS:
        results, data = importlib.import_module(f"benchmarks.subspaces._paper_{name}").run(study)
        options, suffix = [name], ""
        if args.imagenet:
            options, suffix = [name, "--imagenet", str(args.imagenet)], "_imagenet"
        if args.literal and name == "relevance":
            options, suffix = [*options, "--literal"], f"{suffix}_literal"
        record(f"paper_{name}{suffix}", results, f"{data}; {N_SEEDS} seeds", 3, options=options)


if __name__ == "__main__":
    main()
