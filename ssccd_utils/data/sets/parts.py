"""What the data sets with part masks share: splits, pools, and the scenes that stand in."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from ..._core.validation import Array, RandomState, check_choice, check_int, draw_seed
from ..images import read_picture
from ..masks import Masked, crop_together, read_pair
from ..samples import SPLITS, Sample, at_most
from .scenes import scenes

POOLS = ("tuning", "final")
_TRAIN_SHARE = 0.64
# Among the published cars and people, thumbnails of one photograph correlate at 0.94 or more,
# and those of different ones at 0.88 or less.
_COPY_CORRELATION = 0.92


class PartSet:
    """Pictures with masks of their parts, as `cars`, `people` and `streets` return them.

    Attributes
    ----------
    real : bool
        False for the drawn scenes.
    note : str
        Says which data this is; a chapter prints it.
    parts : list of str
        The parts that `sample` gives masks of, unless it is asked for others.
    all_parts : list of str
        Every part that it can be asked for.
    """

    _noun: str
    _random_crop = False
    _drawn: Mapping[str, Sequence[str]]  # without real data: the scenes' masks for each part
    _pictures: list[Path]
    _label_files: dict[Path, Path]  # for each picture
    _labels: Mapping[str, Sequence[int]]

    def __init__(self, folder: Path | None, reason: str = "") -> None:
        self.real = folder is not None
        if folder is not None:
            self._open(folder)
            return
        self.parts, self.all_parts = list(self._drawn), list(self._drawn)
        self.note = (
            f"{self._noun.capitalize()}: drawn scenes with exact masks stand in for photographs, "
            f"and are much simpler. {reason}"
        )

    def _open(self, folder: Path) -> None:
        """List the real pictures, and set `parts`, `all_parts` and `note`."""
        raise NotImplementedError

    def sample(
        self,
        n: int,
        split: str = "train",
        size: int = 224,
        random_state: RandomState = 0,
        *,
        pool: str | None = None,
        parts: Sequence[str] | None = None,
        random_crop: bool | None = None,
    ) -> Sample:
        """Draw `n` pictures without replacement. A smaller `n` gives a prefix of a larger one.

        Parameters
        ----------
        n : int
            If there are fewer pictures, all come, with a warning.
        split : {"train", "test"}
            Pictures to discover concepts in, or others to judge them on.
        pool : {"tuning", "final"}, optional
            One half of the data: tune a method on the first, report it on the second. No picture
            changes its pool or split with the seed. None draws from both pools.
        parts : list of str, optional
            Some of `all_parts`; by default `parts`.
        random_crop : bool, optional
            Crop as `load_masks` does, so that a place says less about its part. By default only
            people are, since their central square has neither head nor feet.

        Returns
        -------
        Sample
            With `images`, uint8 (N, 3, size, size), and `masks`, {part: (N, size, size) bool}.
        """
        n, split = check_int(n, "n"), check_choice(split, "split", SPLITS)
        pools = POOLS if pool is None else (check_choice(pool, "pool", POOLS),)
        wanted = self.parts if parts is None else [parts] if isinstance(parts, str) else parts
        wanted = [check_choice(part, "parts", self.all_parts) for part in wanted]
        seed = draw_seed(random_state)
        cropped = self._random_crop and self.real if random_crop is None else random_crop
        crop_seed = seed + SPLITS.index(split) * 2**31 if cropped else None
        if not self.real:
            stream = [seed, SPLITS.index(split), (*POOLS, None).index(pool)]
            return self._draw_scenes(n, wanted, size, np.random.default_rng(stream), crop_seed)
        rows = [row for name in pools for row in self._share(name, split)]
        what = f"{split} {self._noun}" + (f" in the {pool} pool" if pool else "")
        order = np.random.default_rng(seed).permutation(len(rows))
        copies = self._copies if split == "test" else set()
        rows = [rows[index] for index in order if rows[index] not in copies]
        rows = rows[: at_most(n, len(rows), what)]
        items = (self._read(row, wanted) for row in rows)
        return crop_together(items, len(rows), wanted, size, crop_seed)

    def _share(self, pool: str, split: str) -> list[int]:
        """Deal the pictures' numbers to the two pools in turn, and cut each into its splits."""
        rows = list(range(len(self._pictures)))[POOLS.index(pool) :: 2]
        cut = round(_TRAIN_SHARE * len(rows))
        return rows[:cut] if split == "train" else rows[cut:]

    @cached_property
    def _copies(self) -> set[int]:
        """The test pictures that show a training picture again, rescaled or mirrored."""
        train, test = ([row for pool in POOLS for row in self._share(pool, s)] for s in SPLITS)
        if not train or not test:
            return set()
        seen, new = (_thumbnails(self._pictures[row] for row in rows) for rows in (train, test))
        both = np.concatenate([seen, seen[:, :, ::-1]])
        likeness = np.tensordot(new, both, ((1, 2), (1, 2))).max(axis=1)
        return {row for row, value in zip(test, likeness, strict=True) if value > _COPY_CORRELATION}

    def _read(self, row: int, parts: list[str]) -> Masked:
        labels = {part: self._labels[part] for part in parts}
        return read_pair(self._pictures[row], self._label_files[self._pictures[row]], labels)

    def _draw_scenes(
        self, n: int, parts: list[str], size: int, rng: np.random.Generator, crop_seed: int | None
    ) -> Sample:
        drawn = scenes(n, size=size, random_state=rng)
        masks = {p: np.any([drawn.masks[name] for name in self._drawn[p]], axis=0) for p in parts}
        if crop_seed is None:
            return Sample(drawn.images, drawn.labels, masks=masks)
        items = (
            (Image.fromarray(image.transpose(1, 2, 0)), {p: masks[p][row] for p in parts})
            for row, image in enumerate(drawn.images)
        )
        cropped = crop_together(items, n, parts, size, crop_seed)
        return Sample(cropped.images, drawn.labels, masks=cropped.masks)

    def __repr__(self) -> str:
        return self.note


def name_order(name: str) -> bytes:
    """A key to sort by that is the same everywhere, and unrelated to the order of the files."""
    return hashlib.sha256(name.encode()).digest()


def _thumbnails(paths: Iterable[Path]) -> Array:
    """Grey 24 × 24 thumbnails, centred and of unit length."""

    def shrink(image: Image.Image) -> Image.Image:
        image.draft("L", (64, 64))
        return image.convert("L").resize((24, 24), Image.Resampling.BOX)

    small = np.array([np.asarray(read_picture(path, shrink)) for path in paths], np.float32)
    small -= small.mean(axis=(1, 2), keepdims=True)
    return small / np.maximum(np.linalg.norm(small, axis=(1, 2), keepdims=True), 1e-6)
