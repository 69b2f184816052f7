"""The paper's classes, networks and settings, and the concepts that its experiments share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import ssccd_utils as su
from benchmarks.shared.part_rules import Domain
from benchmarks.shared.records import require
from benchmarks.shared.resume import part_path
from ssccd_utils._core.files import data_dir
from ssccd_utils._core.validation import Array

NETWORKS = {
    "VGG16": ("vgg16.tv_in1k", "features.29"),
    "ResNet50": ("resnet50.tv_in1k", "layer3"),
    "ResNet50, last block": ("resnet50.tv_in1k", "layer4"),
    "DINOv2": ("facebook/dinov2-small", "encoder.layer.11"),  # only ever the judge
}
N_CONCEPTS, N_TRAIN, N_TEST = 5, 128, 50
POOL = 160  # of a class's pictures, from which each seed draws its 128
N_REFERENCE = 200  # training pictures of all classes
LAST_BLOCK = 4  # times as many pictures, since it has a quarter of the cells

# For each class of the paper: where the nearest that we have is kept, and its name there.
NEAREST = {
    "basketball": ("more-classes", "basketball"),
    "mobile home": ("Imagenette", "church"),
    "electric locomotive": ("Imagenette", "garbage truck"),
    "golden retriever": ("Imagewoof", "golden retriever"),
    "African grey": ("Caltech-101", "flamingo"),
    "Indian elephant": ("more-classes", "elephant"),
    "police van": ("Imagenette", "garbage truck"),
    "trimaran": ("Caltech-101", "ketch"),
    "monastery": ("Imagenette", "church"),
    "Model T": ("more-classes", "car"),
    "flamingo": ("Caltech-101", "flamingo"),
    "beach wagon": ("more-classes", "car"),
    "pickup": ("masks", "cars"),
    "tow truck": ("Caltech-101", "Motorbikes"),
    "trailer truck": ("Imagenette", "garbage truck"),
}
SETS = {"Imagenette": su.data.photographs, "Imagewoof": su.data.dogs}
# The classes of the other collections, with the output of the networks that each counts as.
OUTPUTS = {
    "more-classes": {
        "basketball": "basketball",
        "elephant": "Indian elephant",
        "car": "beach wagon",
    },
    "hymenoptera_data": {"ants": "ant", "bees": "bee"},
    "masks": {"cars": "beach wagon"},
    "Caltech-101": {
        "airplanes": "airliner",
        "car_side": "beach wagon",
        "Motorbikes": "moped",
        "ketch": "yawl",
        "flamingo": "flamingo",
        "elephant": "African elephant",
        "llama": "llama",
        "kangaroo": "wallaby",
        "butterfly": "monarch",
        "grand_piano": "grand piano",
        "accordion": "accordion",
        "cellphone": "cellular telephone",
        "chair": "rocking chair",
        "lamp": "table lamp",
        "laptop": "laptop",
        "minaret": "mosque",
        "schooner": "schooner",
        "umbrella": "umbrella",
    },
}


@dataclass(eq=False)
class Pictures:
    """A pool of pictures to discover concepts in, others to test them on, and their output."""

    name: str
    pool: Array
    test: Array
    target: int | str


def draw_rows(count, seed, n):
    """The pictures of a pool that a seed discovers concepts in."""
    return np.sort(np.random.default_rng([2, seed]).permutation(count)[:n])


def caltech(name):
    """All pictures of a class of Caltech-101, shuffled."""
    images = su.load_images(data_dir() / "caltech-101" / "101_ObjectCategories" / name)
    return images[np.random.default_rng(0).permutation(len(images))]


class Study:
    """Reads each set of pictures once, runs each network on it once, and keeps what is fitted."""

    def __init__(self, seeds, imagenet=None, figures=None, literal=False):
        self.seeds, self.figures, self.literal = seeds, figures, literal
        self.imagenet = imagenet and su.data.photographs(imagenet)
        self._networks, self._pictures = {}, {}

    @cached_property
    def cars(self):
        """The cars whose parts have masks."""
        return Domain("cars")

    @cached_property
    def reference(self):
        """Pictures in general: the baseline, the fillings, and what TCAV sets a concept against."""
        return self.photographs("Imagenette").sample(None, N_REFERENCE, "train").images

    def photographs(self, source):
        return self.imagenet or require(SETS[source](), source)

    def network(self, name):
        if name not in self._networks:
            self._networks[name] = su.Network(*NETWORKS[name], cache=True)
        return self._networks[name]

    def features(self, network, images):
        return self.network(network).features(images)

    def pictures(self, name, times=1):
        """The pictures of one of the paper's classes, or of the nearest."""
        return self.at(("ImageNet", name) if self.imagenet else NEAREST[name], times)

    def at(self, place, times=1):
        """The pictures of a collection's class."""
        if (place, times) not in self._pictures:
            source, name = place
            known = source in OUTPUTS
            target = OUTPUTS[source][name] if known else self.photographs(source).target(name)
            self._pictures[place, times] = Pictures(name, *self.read(*place, times), target)
        return self._pictures[place, times]

    def read(self, source, name, times=1):
        """A class's pool and its test pictures."""
        if source == "masks":
            train, test = self.cars.split(0)
            return self.cars.images[train], self.cars.images[test[:N_TEST]]
        if source in ("more-classes", "hymenoptera_data"):
            train, test = (data_dir() / source / split / name for split in ("train", "val"))
            return su.load_images(train)[:POOL], su.load_images(test)[:N_TEST]
        if source == "Caltech-101":  # it has no split, and fewer pictures than the paper takes
            images = caltech(name)
            return images[len(images) // 3 :], images[: len(images) // 3]
        photos = self.photographs(source)
        counts = {"train": max(POOL, times * N_TRAIN), "test": N_TEST}
        return [photos.sample(name, n, split).images for split, n in counts.items()]

    def drawn(self, network, pictures, times=1):
        """Yield each seed, and the activations of the pictures that it discovers concepts in."""
        features = self.features(network, pictures.pool)
        for seed in self.seeds:
            yield seed, features[draw_rows(len(features), seed, times * N_TRAIN)]


def discover(features, seed, counts=(N_CONCEPTS,)):
    """For each number of concepts: SSCCD as published, its first directions, and PCA."""
    kinds = "subspace", "first direction", "PCA"
    stem = part_path("paper", (features, seed), script=__name__)
    paths = {k: [stem.with_name(f"{k}{kind[0]}-{stem.name}") for kind in kinds] for k in counts}
    fitted = None
    for k, files in paths.items():
        if not all(path.exists() for path in files):
            fitted = fitted.recluster(k) if fitted else su.SSCCD(k, random_state=seed).fit(features)
            found = fitted, fitted.truncate(1), su.PCA(k).fit(features)
            for concepts, path in zip(found, files, strict=True):
                concepts.save(path)
    return {
        k: dict(zip(kinds, map(su.load_concepts, files), strict=True)) for k, files in paths.items()
    }


def cosines(concepts, features):
    """The paper's concept maps (N, H, W, K), as cosines: larger is closer."""
    return np.nan_to_num(np.cos(concepts.angles(features)))
