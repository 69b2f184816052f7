"""Tiny runs of the benchmarks: in this process, on made-up data, with a small random model."""

import importlib
import json
import sys
from collections import OrderedDict
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.io import savemat
from torch import nn

import ssccd_utils as su
from benchmarks.shared.resume import BENCHMARKS
from ssccd_utils.networks.published import remember

TREES = {
    "imagenette2": "n01440764 n02102040 n02979186 n03000684 n03028079 n03394916 n03417042 "
    "n03425413 n03445777 n03888257",
    "imagewoof2": "n02086240 n02087394 n02088364 n02089973 n02093754 n02096294 n02099601 "
    "n02105641 n02111889 n02115641",
}
SIDE = 48


def tiny_model(seed=0):
    """Four stages of convolution, batch norm and ReLU. At 224 pixels layer3 is (7, 7, 24)."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        shapes = [(3, 8, 8, 8, 0), (8, 16, 3, 2, 1), (16, 24, 3, 2, 1), (24, 32, 3, 2, 1)]
        modules = OrderedDict()
        for number, shape in enumerate(shapes, 1):
            stage = nn.Conv2d(*shape), nn.BatchNorm2d(shape[1], momentum=1.0), nn.ReLU()
            modules[f"layer{number}"] = nn.Sequential(*stage)
        modules.update(pool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten(), fc=nn.Linear(32, 1000))
        model = nn.Sequential(modules)
        model(nn.functional.interpolate(torch.randn(8, 3, 7, 7), 224))  # sets the batch norms
    remember(model, (224, 224), torch.tensor(0.5), torch.tensor(0.25))  # as if it were published
    return model.eval()


def painting(path, rng, labels):
    """Save a picture of noisy rectangles, coloured by their labels, and return its label image."""
    found = rng.permutation(np.resize(labels, 16)).reshape(4, 4).repeat(12, 0).repeat(12, 1)
    colours = np.random.default_rng(0).integers(30, 226, size=(64, 3))
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = colours[found] + rng.integers(-30, 30, size=(SIDE, SIDE, 3))
    Image.fromarray(pixels.astype(np.uint8)).save(path)
    return found.astype(np.uint8)


def write_trees(root, rng):
    for tree, ids in TREES.items():
        for number, wnid in enumerate(ids.split()):
            for split, count in (("train", 16), ("val", 6)):
                for i in range(count):
                    painting(root / tree / split / wnid / f"{i}.JPEG", rng, number + np.arange(6))


def write_cars(root, rng):
    images, regions = [], []
    for i in range(48):
        cells = painting(root / f"{i}.jpg", rng, range(6))[::12, ::12]
        images.append({"id": i, "file_name": f"{i}.jpg", "width": SIDE, "height": SIDE})
        for y, x in (12 * np.argwhere(cells < 3)).tolist():
            polygon = [x, y, x + 12, y, x + 12, y + 12, x, y + 12]
            region = {"image_id": i, "category_id": int(cells[y // 12, x // 12])}
            regions.append({"id": len(regions), **region, "segmentation": [polygon]})
    names = [{"id": i, "name": name} for i, name in enumerate(["wheel", "glass", "light"])]
    coco = {"images": images, "annotations": regions, "categories": names}
    (root / "annotations.json").write_text(json.dumps(coco))


def write_faces(root, rng):
    attributes, partition = ["image_id,Male,Smiling,Young"], ["image_id,partition"]
    for i in range(64):
        bits = [i >> place & 1 for place in range(3)]
        painting(root / "img_align_celeba" / f"{i:06}.jpg", rng, 2 * np.arange(3) + bits)
        attributes.append(",".join([f"{i:06}.jpg", *(str(2 * bit - 1) for bit in bits)]))
        partition.append(f"{i:06}.jpg,{0 if i < 48 else 2}")
    (root / "list_attr_celeba.csv").write_text("\n".join(attributes))
    (root / "list_eval_partition.csv").write_text("\n".join(partition))


def write_streets(root, rng):
    for split, sequences in (("train", ["0001TP", "0006R0", "0016E5"]), ("val", ["0016E5"])):
        (root / f"{split}annot").mkdir(parents=True)
        for name in (f"{sequence}_{split}{i}.png" for sequence in sequences for i in range(12)):
            labels = painting(root / split / name, rng, range(12))
            Image.fromarray(labels).save(root / f"{split}annot" / name)


def write_people(root, rng):
    names = ["null", "bag", "coat", "dress", "hair", "pants", "shoes", "skin", "skirt"]
    (root / "annotations" / "pixel-level").mkdir(parents=True)
    savemat(root / "label_list.mat", {"label_list": np.array([names], dtype=object)})
    for i in range(1, 49):
        labels = painting(root / "photos" / f"{i:04}.jpg", rng, range(len(names)))
        savemat(root / "annotations" / "pixel-level" / f"{i:04}.mat", {"groundtruth": labels})


@pytest.fixture(scope="session")
def tiny_data(tmp_path_factory):
    """A folder laid out like SSCCD_DATA."""
    root, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    write_trees(root, rng)
    write_cars(root / "car-parts", rng)
    write_faces(root / "celeba", rng)
    write_streets(root / "CamVid", rng)
    write_people(root / "clothing-co-parsing", rng)
    return root


@pytest.fixture
def tiny(tiny_data, tmp_path, monkeypatch):
    """`tiny("script", "--option value")` calls its `main` and returns {name: recorded results}.

    Every model that `su.Network` is given by name becomes `tiny_model`, cut at layer3 if it has no
    layer of the name asked for. Calls within one test share their parts and their results.
    """
    monkeypatch.setenv("SSCCD_DATA", str(tiny_data))
    monkeypatch.setenv("SSCCD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("SSCCD_RESULTS", str(tmp_path / "results"))
    monkeypatch.delenv("SSCCD_FACES", raising=False)
    build = su.Network.__init__

    def small(self, model, layer=None, **options):
        if isinstance(model, str):
            model = tiny_model(len(model) + options.pop("pretrained", True))
            layer = layer if layer in (None, *dict(model.named_modules())) else "layer3"
        build(self, model, layer, **options)

    monkeypatch.setattr(su.Network, "__init__", small)

    def run(script, options=""):
        (path,) = BENCHMARKS.glob(f"[!_]*/{script}.py")
        monkeypatch.setattr(sys, "argv", [str(path), *options.split()])
        importlib.import_module(f"benchmarks.{path.parent.name}.{script}").main()
        paths = (tmp_path / "results").glob("*.json")
        return {path.stem: json.loads(path.read_text("utf-8"))["results"] for path in paths}

    return run


@pytest.fixture
def detector(monkeypatch):
    """It sees a dog or a truck, faintly, in the upper half's left quarter, and a cat everywhere."""

    def model(pixels):
        logits = torch.tensor([[0.0, 0, 1], [0, 9, 0]]).expand(len(pixels), 2, 3)
        boxes = torch.tensor([[0.125, 0.25, 0.25, 0.5], [0.5, 0.5, 1, 1]]).expand(len(pixels), 2, 4)
        return SimpleNamespace(logits=logits, pred_boxes=boxes)

    model.config = SimpleNamespace(label2id={"dog": 0, "truck": 0, "cat": 1})
    monkeypatch.setattr("benchmarks.subspaces._objects.detector", lambda: model)
