"""The photographs: Imagenette, Imagewoof, an ImageNet tree, or views of the bundled ones."""

import difflib
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..._core.files import PathLike
from ..._core.validation import Array, RandomState, check_choice, check_int, draw_seed
from ..images import empty_batch, find_images, load_images
from ..samples import SPLITS, Sample, at_most
from . import bundled, download

# The ImageNet indices of each selection's classes.
_IMAGENETTE = (0, 217, 482, 491, 497, 566, 569, 571, 574, 701)
_IMAGEWOOF = (155, 159, 162, 167, 182, 193, 207, 229, 258, 273)
_EDITIONS = ("2", "2-320", "2-160", "")
_LAYOUT = "train/<WordNet id>/ and val/<WordNet id>/, such as train/n03417042/"


class Photographs:
    """A set of photographs in ImageNet classes, as `photographs` returns it.

    Attributes
    ----------
    real : bool
        False for the bundled photographs.
    note : str
        Says which data this is; a chapter prints it.
    classes : list of str
        The classes that an experiment over "all classes" goes through. In a full ImageNet tree
        they are Imagenette's ten, and `sample` and `target` take any other name as well.
    main, varied, uniform : str
        The class of the running example, one whose pictures differ widely, and one whose
        pictures are alike.
    """

    real = True

    def __init__(self, root: Path, dogs: bool = False) -> None:
        self._root = root
        # For each ImageNet index, all the names that the class answers to.
        self._names = _classes_in(root, dogs)
        # Two classes are called "crane" and two "maillot"; these go by their ids.
        counts = Counter(_plain(names[0]) for names in self._names.values())
        present = [own[0 if counts[_plain(own[0])] == 1 else -1] for own in self._names.values()]
        self.classes = [present[i] for i in _IMAGENETTE] if len(present) == 1000 else present

        def first(*wishes: str) -> str:
            return next(name for name in wishes if name in present)

        wishes = ["golden retriever"] if dogs else ["garbage truck", "police van"]
        self.main = first(*wishes, present[0])
        self.varied = first("basketball", "chain saw", present[0])
        self.uniform = first("golden retriever", "English springer", present[-1])
        source = ""
        if dogs or set(self._names) <= set(_IMAGENETTE):
            source = f"{'Imagewoof' if dogs else 'Imagenette'}, Jeremy Howard's selection from "
        self.note = f"Photographs: {len(present):,} classes of {source}ImageNet."

    def target(self, name: str) -> int:
        """Return the ImageNet index of a class, given by any of its names or its WordNet id."""
        if not isinstance(name, str):
            raise TypeError(f"A class is given by its name, such as {self.main!r}; got {name!r}.")
        for names in (slice(1), slice(None)):  # a class's first name goes before another's synonym
            found = [i for i, own in self._names.items() if _plain(name) in map(_plain, own[names])]
            if len(found) == 1:
                return found[0]
            if found:
                ids = " or ".join(repr(self._names[index][-1]) for index in found)
                raise ValueError(f"Several classes are called {name!r}; give the id, {ids}.")
        known = [names[0] for names in self._names.values()]
        offer = known if len(known) <= 20 else difflib.get_close_matches(name, known, 5, 0)
        raise ValueError(f"These photographs have no class {name!r}. Try {offer}.")

    def sample(
        self,
        classes: str | Sequence[str] | None,
        n: int,
        split: str = "train",
        size: int = 224,
        random_state: RandomState = 0,
    ) -> Sample:
        """Draw `n` pictures without replacement. A smaller `n` gives a prefix of a larger one.

        Parameters
        ----------
        classes : str, list of str or None
            One class; several, which take turns; or None for a class-free sample, in which all
            classes take turns in a random order.
        n : int
            The number of pictures in all. If there are fewer, all come, with a warning.
        split : {"train", "test"}
            Pictures to discover concepts in, or others to judge them on.

        Returns
        -------
        Sample
            With `images`, uint8 (N, 3, size, size), and `labels`, their ImageNet indices.
        """
        n, split = check_int(n, "n"), check_choice(split, "split", SPLITS)
        seed = draw_seed(random_state)
        if classes is None:
            targets = np.random.default_rng(seed).permutation(list(self._names)).tolist()
        else:
            names = [classes] if isinstance(classes, str) else classes
            targets = list(dict.fromkeys(self.target(name) for name in names))
        if not targets:
            raise ValueError("classes is empty; give a name, a list of names, or None for all.")
        images, labels = self._draw(targets[:n], n, split, size, seed)
        at_most(n, len(images), f"{split} pictures of {classes or 'any class'!r}")
        return Sample(images, np.array(labels, dtype=np.int64))

    def _draw(
        self, targets: list[int], n: int, split: str, size: int, seed: int
    ) -> tuple[Array, list[int]]:
        """Return up to `n` pictures of the classes in turn, and their labels."""
        queues = []
        for target in targets:
            folder = self._root / ("val" if split == "test" else split) / self._names[target][-1]
            if not folder.is_dir():
                raise FileNotFoundError(f"{folder} is missing. The data must be in {_LAYOUT}.")
            paths = find_images(folder)
            order = np.random.default_rng([seed, target]).permutation(len(paths))[:n]
            queues.append([(paths[index], target) for index in order])
        chosen = [item for turn in itertools.zip_longest(*queues) for item in turn if item][:n]
        return load_images([path for path, _ in chosen], size), [label for _, label in chosen]

    def __repr__(self) -> str:
        return self.note


class _Bundled(Photographs):
    real = False
    main, varied, uniform = "motorcycle", "motorcycle", "cat"

    def __init__(self, reason: str) -> None:
        self.classes = list(bundled.CLASSES)
        self._names = {target: [name] for name, (target, _) in bundled.CLASSES.items()}
        self.note = (
            "Photographs: crops, flips and colour shifts of scikit-image's motorcycle, cat, coffee "
            f"and rocket. Views of one photograph are no evidence of generalisation. {reason}"
        )

    def _draw(
        self, targets: list[int], n: int, split: str, size: int, seed: int
    ) -> tuple[Array, list[int]]:
        images = empty_batch(n, size)
        rngs = {t: np.random.default_rng([seed, t, SPLITS.index(split)]) for t in targets}
        labels = [targets[row % len(targets)] for row in range(n)]
        for row, target in enumerate(labels):
            picture = bundled.view(self._names[target][0], split, size, rngs[target])
            images[row] = np.asarray(picture).transpose(2, 0, 1)
        return images, labels


def photographs(root: PathLike | None = None) -> Photographs:
    """Open the best set of photographs that can be had.

    That is an ImageNet or Imagenette tree under SSCCD_DATA; else Imagenette's 320-pixel edition,
    downloaded there unless SSCCD_DOWNLOAD is 0; else views of four photographs that come with
    scikit-image. The result's `note` says which.

    Parameters
    ----------
    root : path, optional
        A folder with train/<WordNet id>/ and val/<WordNet id>/. If it is missing, that is an
        error: nothing is downloaded and nothing takes its place.
    """
    names = ["imagenet", *(f"imagenette{edition}" for edition in _EDITIONS)]
    folder, reason = download.obtain(
        download.IMAGENETTE, root, names, lambda path: bool(_classes_in(path)), _LAYOUT
    )
    return Photographs(folder) if folder else _Bundled(reason)


def dogs(root: PathLike | None = None) -> Photographs:
    """Open Imagewoof's ten dog breeds, with the golden retriever as the main class.

    They are looked for, downloaded or replaced as in `photographs`. An ImageNet tree serves
    too, if it has all ten.
    """

    def fits(path: Path) -> bool:
        needed = len(_IMAGEWOOF) if root is None and path.name.lower() == "imagenet" else 1
        return len(_classes_in(path, dogs=True)) >= needed

    names = [*(f"imagewoof{edition}" for edition in _EDITIONS), "imagenet"]
    layout = _LAYOUT.replace("n03417042", "n02099601")
    folder, reason = download.obtain(download.IMAGEWOOF, root, names, fits, layout)
    return Photographs(folder, dogs=True) if folder else _Bundled(reason)


def _classes_in(root: Path, dogs: bool = False) -> dict[int, list[str]]:
    """For each ImageNet class that has a folder: its index, and its names followed by its id."""
    ids = {path.name for path in root.glob("train/n*") if path.is_dir()}
    if not ids:  # which spares importing timm
        return {}
    from timm.data import ImageNetInfo

    info = ImageNetInfo()
    return {
        index: [*info.label_name_to_description(wnid).split(", "), wnid]
        for index, wnid in enumerate(info.label_names())
        if wnid in ids and (index in _IMAGEWOOF or not dogs)
    }


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()
