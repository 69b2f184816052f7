"""Folders, lists, arrays, Datasets and DataLoaders, all opened as (picture, label) pairs."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor
from torch.utils import data

from .._core.validation import Array
from .pixels import count_in_array

Picture = Path | Image.Image | Array | Tensor
Pair = tuple[Picture, object]
# HEIC is listed although Pillow needs a plug-in for it, so that a phone's pictures are never
# passed over in silence.
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm"}
    | {".avif", ".heic", ".heif"}
)
EMPTY = "The list or batch of pictures is empty; give at least one."
_PICTURE_KEY = re.compile("images?|img|pixel_values|pictures?|inputs?|x", re.IGNORECASE)


@dataclass
class Source:
    """Pictures that have been listed, and not yet read.

    Attributes
    ----------
    pairs : sequence of (picture, label), or for a stream an iterator
        A label is as the source has it. For an item that is a dict, it is the rest of that dict.
    dataset, indices
        The Dataset inside any loader and Subsets, and where each pair is in it.
    transform : callable or None
        All that is done to a picture on its way out of the source, where that is certain.
    """

    pairs: Sequence[Pair] | Iterator[Pair]
    dataset: Any = None
    indices: Sequence[int] = field(default_factory=list)
    transform: Any = None

    @property
    def total(self) -> int | None:
        """The number of pictures; None if only reading would tell."""
        return None if isinstance(self.pairs, Iterator) else len(self.pairs)


def open_source(source: object) -> Source:
    """List the pictures in anything that `load_images` takes, without decoding a file."""
    if isinstance(source, str | os.PathLike):
        return Source([(path, None) for path in _files(source)])
    if isinstance(source, Image.Image):
        return Source([(source, None)])
    if isinstance(source, np.ndarray | Tensor) and is_pixels(source):
        count = count_in_array(tuple(source.shape))
        rows = [source] if count == 1 else [source[row : row + 1] for row in range(count)]
        return Source([(row, None) for row in rows])
    if _is_dataset(source):
        return _open_dataset(source)
    if isinstance(source, Mapping) or _is_labelled(source):
        return Source(_open_item(source))
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise TypeError(
            "Pictures must come as a path, a PIL image, an array, a list of these, a Dataset or a "
            f"DataLoader, got {type(source).__name__}."
        )
    pairs = (pair for part in source for pair in open_source(part).pairs)
    if isinstance(source, Iterator):
        return Source(pairs)
    if not (listed := list(pairs)):
        raise ValueError(EMPTY)
    return Source(listed)


def is_pixels(value: object) -> bool:
    """Whether `value` is a tensor or an array, other than an array of paths."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind not in "OU"
    return isinstance(value, Tensor)


def walk(
    folder: Path, suffixes: frozenset[str] = SUFFIXES, above: frozenset[Path] = frozenset()
) -> Iterator[Path]:
    """Yield the pictures below `folder`, following links except those that lead in a circle."""
    here = folder.resolve()
    for path in [] if here in above else folder.iterdir():
        if is_hidden(path.name):
            continue
        if path.is_dir():
            yield from walk(path, suffixes, above | {here})
        elif path.suffix.lower() in suffixes:
            yield path


def is_hidden(name: str) -> bool:
    """Whether a file or folder is one that systems, editors and file servers leave behind."""
    litter = ("__macosx", "@eadir", "@recycle", "#recycle", "#snapshot", "$recycle.bin")
    return name.startswith(".") or name.lower() in litter


def _files(source: str | os.PathLike[str]) -> list[Path]:
    path = Path(source).expanduser()
    if source == "" or not (path.exists() or path.is_symlink()):
        raise FileNotFoundError(
            f"There is no file or folder '{source}' (the working folder is {Path.cwd()})."
        )
    if not path.is_dir() and path.suffix.lower() in (".zip", ".tar", ".tgz", ".gz", ".7z", ".rar"):
        raise ValueError(f"{path} is an archive. Unpack it, and give the folder.")
    files = sorted(walk(path), key=lambda file: file.parts) if path.is_dir() else [path]
    if not files:
        raise ValueError(f"{path} holds no pictures ({', '.join(sorted(SUFFIXES))}).")
    return files


def _is_dataset(source: object) -> bool:
    if isinstance(source, data.Dataset | data.DataLoader):
        return True
    indexed = isinstance(source, Sized) and hasattr(source, "__getitem__")
    table = hasattr(source, "column_names") and not isinstance(source, Mapping)  # Hugging Face's
    return indexed and (table or not hasattr(source, "__iter__"))


def _open_dataset(source: Any) -> Source:
    loader = source if isinstance(source, data.DataLoader) else None
    dataset = source if loader is None else loader.dataset
    if isinstance(dataset, data.IterableDataset) or not isinstance(dataset, Sized):
        return Source((pair for item in source for pair in _open_item(item)), dataset)
    indices = range(len(dataset)) if loader is None else _order(loader, len(dataset))
    plain = loader is None or loader.collate_fn in (data.default_collate, data.default_convert)
    rows = _Rows(dataset, indices, None if plain else loader)
    while isinstance(dataset, data.Subset):
        indices, dataset = [int(dataset.indices[index]) for index in indices], dataset.dataset
    known = plain and type(dataset).__module__.startswith("torchvision.")
    return Source(rows, dataset, indices, getattr(dataset, "transform", None) if known else None)


@dataclass
class _Rows(Sequence[Pair]):
    """A Dataset's items, each read when it is asked for and collated by `loader` if given."""

    dataset: Any
    indices: Sequence[int]
    loader: data.DataLoader | None

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, row: int) -> Pair:  # type: ignore[override]
        item, loader = self.dataset[self.indices[row]], self.loader
        if loader is not None:
            item = loader.collate_fn(item if loader.batch_sampler is None else [item])
        if len(pairs := _open_item(item)) != 1:
            raise ValueError(
                f"Item {row} holds {len(pairs)} pictures. Give a Dataset of single pictures, and "
                "leave the batches to a DataLoader."
            )
        return pairs[0]

    def __iter__(self) -> Iterator[Pair]:
        return map(self.__getitem__, range(len(self)))


def _order(loader: data.DataLoader, count: int) -> Sequence[int]:
    """The indices that a loader visits, in an order that is the same every time."""
    sampler = getattr(loader.batch_sampler, "sampler", loader.sampler)
    if isinstance(sampler, data.RandomSampler | data.WeightedRandomSampler):
        return range(count)
    if isinstance(sampler, data.SubsetRandomSampler):
        return sorted(map(int, sampler.indices))
    batches = [sampler] if loader.batch_sampler is None else loader.batch_sampler
    first, second = ([index for batch in batches for index in batch] for _ in range(2))
    return first if first == second else sorted({*first, *second})


def _open_item(item: Any) -> list[Pair]:
    """The pairs in an item or a batch: its first picture or batch, and the rest as the label."""
    label: Any = None
    if isinstance(item, Mapping):
        named = [key for key in item if _PICTURE_KEY.fullmatch(str(key))]
        # A prepared tensor goes before the picture that it was made from.
        named.sort(key=lambda key: (key != "pixel_values", not is_pixels(item[key])))
        keys = named[:1] or [key for key in item if _is_picture(item[key]) and "mask" not in key]
        if len(keys) != 1:
            raise ValueError(
                f"Cannot tell the picture in a dict with the keys {list(item)}. If these are "
                'splits, give one of them; if it is one item, put its picture under "image".'
            )
        item, label = item[keys[0]], {key: v for key, v in item.items() if key != keys[0]}
    elif isinstance(item, list | tuple) and item:
        if len(item) == 1:
            return _open_item(item[0])
        place = next((i for i, part in enumerate(item) if _is_picture(part)), 0)
        item, rest = item[place], [*item[:place], *item[place + 1 :]]
        label = next((part for part in rest if not _is_picture(part)), rest[0])
    pictures = [picture for picture, _ in open_source(item).pairs]
    if len(pictures) == 1:
        return [(pictures[0], label)]
    return [(picture, _row(label, row, len(pictures))) for row, picture in enumerate(pictures)]


def _row(labels: object, row: int, count: int) -> object:
    if isinstance(labels, Mapping):
        return {key: _row(value, row, count) for key, value in labels.items()}
    if not isinstance(labels, list | tuple | np.ndarray | Tensor):
        return labels
    if len(labels) != count:
        raise ValueError(f"There are {len(labels):,} labels for {count:,} pictures.")
    return labels[row]


def _is_labelled(items: object) -> bool:
    """Whether a list or tuple is a picture or a batch with its labels, and not just pictures."""
    if not isinstance(items, list | tuple) or len(items) < 2 or not _is_picture(items[0]):
        return False
    first, second = items[:2]
    batch = getattr(first, "ndim", 0) == 4
    if isinstance(second, str):  # in a list, or after a file, it is a mistyped path
        named = isinstance(items, tuple) and not isinstance(first, str | os.PathLike)
        return named and not _is_picture(second)
    if not _is_picture(second) or (batch and getattr(second, "shape", ())[:-1] == (len(first),)):
        return second is not None and not _is_labelled(second)
    if len(items) <= 3 and (batch or isinstance(items, tuple)) and _colour(first) > _colour(second):
        raise ValueError(
            "A colour picture is paired with a grey one, which may be its mask. Give the pictures "
            "alone, in a list; su.data.load_masks reads masks."
        )
    return False


def _is_picture(value: object) -> bool:
    if isinstance(value, str):
        return Path(value).suffix.lower() in SUFFIXES or os.path.isdir(value)
    if isinstance(value, list | tuple):
        return bool(value) and all(map(_is_picture, value))
    return isinstance(value, os.PathLike | Image.Image) or getattr(value, "ndim", 0) > 1


def _colour(picture: object) -> int:
    """1 for a colour picture in memory, 0 for one without colour, and 1 where it is not known."""
    if isinstance(picture, Image.Image):
        return int(len(picture.getbands()) >= 3)
    shape = getattr(picture, "shape", (3, 3, 3))
    return int(len(shape) > 2 and 3 in (shape[-3], shape[-1]))
