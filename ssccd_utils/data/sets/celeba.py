"""Pictures with binary attributes: CelebA's faces, or the scenes."""

import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..._core.files import PathLike, faces_allowed
from ..._core.progress import progress
from ..._core.validation import Array, RandomState, check_choice, check_int, draw_seed
from ..images import empty_batch, load_images
from ..samples import SPLITS, Sample, at_most, find_in, holding, locate
from .scenes import ATTRIBUTES, scenes
from .tables import read_table

_PARTITION = {"train": "0", "test": "2"}
_PICTURE = (r"(?i).+\.(jpe?g|png)", "not a picture's file name")
_OFFICIAL = "a count, the names (no space within one), then each picture with a value for each name"
_CSV = "CSV with commas and a header"
_LAYOUT = "img_align_celeba/, list_attr_celeba.txt and list_eval_partition.txt (or .csv)"
# The official download has folders within, and Kaggle's has the pictures' twice over.
_PICTURES = ("img_align_celeba/img_align_celeba", "img_align_celeba", "Img/img_align_celeba")


class Faces:
    """Pictures with binary attributes, as `faces` returns them.

    Attributes
    ----------
    real : bool
        False for the drawn scenes.
    note : str
        Says which data this is; a chapter prints it.
    attributes : list of str
        CelebA's 40 names, or the scenes' six.
    """

    def __init__(self, folder: Path | None) -> None:
        self.real = folder is not None
        if folder is None:
            self.attributes = list(ATTRIBUTES)
            self.note = (
                "Attributes: drawn lorries stand in for faces, and are much simpler. For faces, "
                "put CelebA in the folder celeba under SSCCD_DATA, and leave SSCCD_FACES unset."
            )
            return
        self._pictures = find_in(folder, *_PICTURES)
        names, values = read_attributes(_find_list(folder, "list_attr_celeba", "Anno"))
        listed, partition = read_partition(_find_list(folder, "list_eval_partition", "Eval"))
        odd = (Counter(names) - Counter(set(listed))) + (Counter(listed) - Counter(set(names)))
        if odd:
            raise ValueError(
                f"Both lists in {folder} must name each picture once, and {min(odd)} is missing "
                "from one or comes twice. A list may have been cut short."
            )
        order = np.argsort(names)  # so that the order of the rows changes no sample
        self._names, self._partition = names[order], partition[np.argsort(listed)]
        self._values = {name: column[order] for name, column in values.items()}
        self.attributes = list(values)
        self.note = (
            f"Faces: {len(names):,} of CelebA, with {len(values)} attributes labelled for Liu, "
            "Luo, Wang and Tang (2015). For non-commercial research only; do not pass them on."
        )

    def sample(
        self,
        n: int | None,
        split: str = "train",
        size: int = 224,
        random_state: RandomState = 0,
        *,
        where: Mapping[str, bool] | None = None,
        on_disk: bool = False,
    ) -> Sample:
        """Draw `n` pictures without replacement. A smaller `n` gives a prefix of a larger one.

        Parameters
        ----------
        n : int or None
            If there are fewer pictures, all come, with a warning. None asks for all of CelebA's.
        split : {"train", "test"}
            CelebA's official partition; its validation pictures are in neither.
        where : dict, optional
            Only pictures with these values, such as {"Smiling": True, "Young": False}.
        on_disk : bool
            Keep CelebA's decoded pictures in a temporary file instead of in memory. The whole
            training split takes 24.5 GB at size 224.

        Returns
        -------
        Sample
            With `images`, uint8 (N, 3, size, size), and `attributes`, {name: (N,) bool}.
        """
        split, seed = check_choice(split, "split", SPLITS), draw_seed(random_state)
        wanted = self._check_where(where or {})
        if not self.real:
            return _sample_scenes(check_int(n, "n"), [seed, SPLITS.index(split)], size, wanted)
        fits = (self._partition == _PARTITION[split]) & _matches(self._values, wanted)
        rows = np.random.default_rng(seed).permutation(len(fits))
        rows = rows[fits[rows]]
        what = f"{split} faces" + (f" with {wanted}" if wanted else "")
        rows = rows[: at_most(len(rows) if n is None else check_int(n, "n"), len(rows), what)]
        paths = [self._pictures / name for name in self._names[rows]]
        images = _read_to_disk(paths, size) if on_disk else load_images(paths, size)
        return Sample(images, attributes={name: v[rows] for name, v in self._values.items()})

    def _check_where(self, where: Mapping[str, bool]) -> dict[str, bool]:
        if not isinstance(where, Mapping):
            raise TypeError(f"where must be like {{{self.attributes[0]!r}: True}}, got {where!r}.")
        for name, value in where.items():
            check_choice(name, "Each name in where", self.attributes)
            if value not in (True, False):
                raise ValueError(f"where[{name!r}] must be True or False, got {value!r}.")
        return dict(where)

    def __repr__(self) -> str:
        return self.note


def faces(root: PathLike | None = None) -> Faces:
    """Open CelebA in celeba under SSCCD_DATA, or else let the scenes stand in.

    SSCCD_FACES=0 chooses the scenes even where CelebA is present, for pages that will be published.

    Parameters
    ----------
    root : path, optional
        A folder with img_align_celeba/ and the attribute and partition lists, as .txt or .csv.
        If it is missing, that is an error.
    """
    if root is None and not faces_allowed():
        return Faces(None)
    return Faces(locate(root, ["celeba"], holding(*_PICTURES), _LAYOUT))


def read_attributes(path: Path) -> tuple[Array, dict[str, Array]]:
    """Return the pictures' file names, and {attribute: (N,) bool} from 1 and -1, or 1 and 0."""
    form = {"sep": r"\s+", "skiprows": 1} if path.suffix == ".txt" else {}
    layout = _OFFICIAL if form else _CSV
    table = read_table(path, {"image_id": _PICTURE}, layout, ("-?1|0", "not 1, -1 or 0"), **form)
    names = table.pop("image_id")
    zeros = [f"{a} of {names[row]}" for a in table for row in np.flatnonzero(table[a] == "0")[:1]]
    if zeros and any("-1" in column for column in table.values()):
        raise ValueError(f"In {path}, {zeros[0]} is 0, which among -1s could mean unknown.")
    return names, {attribute: column == "1" for attribute, column in table.items()}


def read_partition(path: Path) -> tuple[Array, Array]:
    """Return the pictures' file names, and "0" for training, "1" for validation or "2" for test."""
    rules = {"image_id": _PICTURE, "partition": ("[012]", "not 0, 1 or 2")}
    form = {"sep": r"\s+", "names": list(rules)} if path.suffix == ".txt" else {}
    layout = "a name and a number on each line" if form else _CSV
    table = read_table(path, rules, layout, None, **form)
    return table["image_id"], table["partition"]


def _find_list(folder: Path, stem: str, official: str) -> Path:
    return find_in(folder, f"{stem}.txt", f"{stem}.csv", f"{official}/{stem}.txt")


def _matches(values: Mapping[str, Array], wanted: Mapping[str, bool]) -> Array:
    fits = np.ones_like(next(iter(values.values())))
    for name, value in wanted.items():
        fits &= values[name] == value
    return fits


def _sample_scenes(n: int, stream: list[int], size: int, wanted: Mapping[str, bool]) -> Sample:
    images, rng = empty_batch(n, size), np.random.default_rng(stream)
    attributes = {name: np.empty(n, bool) for name in ATTRIBUTES}
    done = 0
    while done < n:  # in small lots, of which only the matching pictures are kept
        lot = scenes(8, size=size, random_state=rng)
        for row in np.flatnonzero(_matches(lot.attributes, wanted))[: n - done]:
            images[done] = lot.images[row]
            for name, values in attributes.items():
                values[done] = lot.attributes[name][row]
            done += 1
    return Sample(images, attributes=attributes)


def _read_to_disk(paths: list[Path], size: int) -> Array:
    with tempfile.TemporaryFile() as file:  # the mapping outlives this handle, and then frees it
        for path in progress(paths, "Reading faces"):
            file.write(load_images(path, size).tobytes())
        file.flush()
        return np.memmap(file, np.uint8, "r", shape=(len(paths), 3, size, size))
