"""Cars with masks of their parts: a COCO-format folder, or the scenes."""

import itertools
import re
from pathlib import Path

import numpy as np

from ..._core.files import PathLike
from ..images import read_picture
from ..masks import Masked
from ..samples import find_in, holding
from . import download
from .coco import rasterize, read_coco
from .parts import PartSet, name_order

# Each part, and the word that ends the names of its categories. The first three are the default.
_WORDS = {"wheel": "wheel", "glass": "glass", "lights": "light", "door": "door", "bumper": "bumper"}
_FILES = ("annotations.json", "trainingset/annotations.json")
_FOLDERS = ["car-parts", "car-parts-segmentation", "car-parts-segmentation-master", "cars"]


class Cars(PartSet):
    """Vehicles with part masks, as `cars` returns them: a `PartSet`.

    Its `parts` are "wheel", "glass" and "lights", and `all_parts` adds "door" and "bumper", as far
    as the annotations have them.
    """

    _noun = "cars"
    _drawn = {"wheel": ["wheels"], "glass": ["windows"], "lights": ["lights"]}

    def _open(self, folder: Path) -> None:
        annotations = find_in(folder, *_FILES)
        records, categories = read_coco(annotations)
        last = {name: re.split("[ _-]", name.lower())[-1] for name in categories}
        groups = {part: [name for name in last if last[name] == w] for part, w in _WORDS.items()}
        self._groups = {part: names for part, names in groups.items() if names}
        self.all_parts = list(self._groups)
        self.parts = [part for part in self._groups if part in self._drawn]
        if not self.parts:
            raise ValueError(f"{annotations} has no wheel, glass or light among {categories}.")
        self._records = sorted((r for r in records if r.regions), key=lambda r: name_order(r.name))
        pictures = find_in(annotations.parent, "JPEGImages", ".")
        self._pictures = [pictures / record.name for record in self._records]
        source = f"in COCO format, from the categories {sum(groups.values(), [])}"
        if {"front_glass", "back_left_light", "tailgate"} <= set(categories):
            source = "drawn by Pasupa, Kittiworapanya, Hongngern and Woraratpanya (2021)"
        self.note = f"Cars: {len(self._records):,} photographs with part masks {source}."

    def _read(self, row: int, parts: list[str]) -> Masked:
        record, picture = self._records[row], read_picture(self._pictures[row])
        masks = {part: np.zeros(record.shape, bool) for part in parts}
        try:
            if picture.size[::-1] != record.shape:
                raise ValueError(f"they were drawn on {record.shape}, not {picture.size[::-1]}.")
            for part, (category, segmentation) in itertools.product(parts, record.regions):
                if category in self._groups[part]:
                    masks[part] |= rasterize(segmentation, record.shape)
        except (ValueError, KeyError, TypeError, OverflowError) as error:
            raise ValueError(f"Cannot read the masks of {self._pictures[row]}: {error}") from error
        return picture, masks


def cars(root: PathLike | None = None) -> Cars:
    """Open the cars in car-parts under SSCCD_DATA, or download them, or let the scenes stand in.

    Parameters
    ----------
    root : path, optional
        A folder with a COCO-format annotations.json and its pictures. If it is missing, that is an
        error.
    """
    layout = "a COCO-format annotations.json and its pictures"
    return Cars(*download.obtain(download.CARS, root, _FOLDERS, holding(*_FILES), layout))
