"""What the class-by-class experiments share: options, pictures, fitted concepts and resuming."""

import argparse
import contextlib
from collections.abc import Callable, Mapping
from pathlib import Path

from numpy.typing import ArrayLike

import ssccd_utils as su
from benchmarks.shared.records import require
from benchmarks.shared.resume import part, part_path
from ssccd_utils._core.cache import fingerprint
from ssccd_utils._core.files import cache_dir
from ssccd_utils._core.validation import Array
from ssccd_utils.data.samples import Sample
from ssccd_utils.discovery import Concepts

METHODS = {
    "ssccd": lambda k, seed: su.SSCCD(n_concepts=k, random_state=seed),
    "recommended": lambda k, seed: su.SSCCD.recommended(n_concepts=k, random_state=seed),
    "default": lambda k, seed: su.RecurringParts(n_concepts=k, random_state=seed),
    "pca": lambda k, seed: su.PCA(n_concepts=k, random_state=seed),
    "nmf": lambda k, seed: su.NMF(n_concepts=k, random_state=seed),
    "kmeans": lambda k, seed: su.KMeans(n_concepts=k, random_state=seed),
    "ace": lambda k, seed: su.ACE(random_state=seed),
}


def parser(description: str, test: int) -> argparse.ArgumentParser:
    """The options that both experiments take."""
    options = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = options.add_argument
    add("--paper", action="store_true", help="take the paper's settings as defaults (for a GPU)")
    add("--model", default="resnet18")
    add("--layer", default="layer3")
    add("--classes", nargs="+", help="class names; by default Imagenette's ten")
    add("--concepts", type=int, default=5)
    add("--train", type=int, default=64, help="discovery pictures a class")
    add("--test", type=int, default=test, help="test pictures a class")
    add("--reference", type=int, default=200, help="training pictures of all classes")
    add("--seed", type=int, default=0)
    add("--name", help="the name to record the results under")
    add("--parts", type=Path, default=cache_dir() / "benchmarks", help="folder of finished parts")
    return options


def parse(options: argparse.ArgumentParser, **paper: object) -> argparse.Namespace:
    """Read the command line. With --paper, `paper` replaces the defaults."""
    if options.parse_args().paper:
        options.set_defaults(train=128, test=50, reference=1000, **paper)
    return options.parse_args()


class Experiment:
    """One network and the photographs. Finished parts are kept on disk under their inputs' hash."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.photos = args, require(su.data.photographs(), "Imagenette or ImageNet")
        self.complete = True  # until a sample is smaller than was asked for
        self.classes = args.classes or self.photos.classes
        self.targets = [self.photos.target(name) for name in self.classes]
        self.network = su.Network(args.model, layer=args.layer, cache=True)
        self.identity = self.network.identity()
        self.reference = self.sample(None, args.reference, "train")

    def sample(self, name: str | None, n: int, split: str) -> Sample:
        sample = self.photos.sample(name, n, split, self.network.size, self.args.seed)
        self.complete &= len(sample) == n
        return sample

    def concepts(self, method: str, name: str, n_images: int) -> tuple[Concepts, str]:
        """Fit or load a class's concepts. Also return a key that identifies them."""
        fresh = METHODS[method](self.args.concepts, self.args.seed)
        images = self.sample(name, n_images, "train").images
        key = fingerprint(self.identity, repr(fresh), images)
        path = part_path(method, key, self.args.parts)
        with contextlib.suppress(OSError, ValueError):
            return su.load_concepts(path, self.network), key
        fresh.fit(self.network.features(images))
        fresh.save(path, self.network)
        return fresh, key

    def part(
        self, kind: str, key: object, compute: Callable[[], Mapping[str, ArrayLike]]
    ) -> dict[str, Array]:
        """Return the arrays stored for `key`, computing them if an earlier run has not."""
        return part(kind, (key, self.args.seed), compute, self.args.parts)

    def describe(self) -> str:
        """Say what was measured on."""
        args = self.args
        source = self.photos.note.removeprefix("Photographs: ").rstrip(".")
        return (
            f"{source}; {args.model} at {args.layer}; {args.train} discovery and {args.test} test "
            f"pictures for each of {len(self.classes)} classes"
        )
