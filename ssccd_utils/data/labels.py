"""Where each picture's label comes from: its folder, its Dataset, or the user."""

import numbers
import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from torch import Tensor
from torch.utils.data import TensorDataset

from .._core.validation import to_numpy
from .sources import SUFFIXES, Pair, Source, is_hidden

Class = int | str | None
Labels = Iterable[int | str] | Mapping[str, int | str] | str | Literal[False] | None
UNLABELLED = "To go without labels, pass labels=False."
_LISTS = (list, np.ndarray, Tensor)
_SPLIT = re.compile(r"(train(ing)?|val(id(ation)?)?|eval|dev|test(ing)?)[ _-]?(set|data|\d*)", re.I)
_NO_LABEL = re.compile(r"(.*_)?(id|idx|index|name|path|file|filename|url|width|height)", re.I)


def class_of(label: object, key: str | None = None) -> Class:
    """The class that a label states as a number, a name or a one-hot vector; None if it is none.

    Of a dict, the entry `key` is taken, or else the one whose name says that it is the label.
    """
    if isinstance(label, Mapping):
        return class_of(label[found]) if (found := _label_key(label, key)) else None
    while isinstance(label, list | tuple) and len(label) == 1:
        label = label[0]
    if isinstance(label, str):
        return None if Path(label).suffix.lower() in SUFFIXES else str(label)
    listed = isinstance(label, list | tuple)
    if not listed and not isinstance(label, numbers.Real | np.generic | np.ndarray | Tensor):
        return None
    values = np.array(label, object) if listed else to_numpy(label).squeeze()
    if values.ndim > 1:  # a mask, or boxes
        return None
    if values.ndim == 0 and float(values).is_integer():
        return int(values)
    if values.ndim == 1 and np.count_nonzero(values) == 1 and 1 in values:
        return int(np.flatnonzero(values)[0])
    raise ValueError(
        f"The label {values.tolist()} is not one class; multi-label data and soft labels cannot be "
        f"used as they are. Give one class a picture with labels=. {UNLABELLED}"
    )


def _label_key(item: Mapping[str, object], key: str | None) -> str | None:
    if key is not None:
        if key not in item:
            raise ValueError(f"labels={key!r} is not one of the items' keys, {list(item)}.")
        return key
    for pattern in ("labels?|targets?|class|y", ".*(label|class|target).*"):
        if len(found := [name for name in item if re.fullmatch(pattern, name, re.I)]) == 1:
            return found[0]
    simple = [name for name in item if _is_single(item[name]) and not _NO_LABEL.fullmatch(name)]
    if found := found or simple:
        raise ValueError(
            f"Say which of {found} holds the label, as in labels={found[0]!r}. {UNLABELLED}"
        )
    return None


def _is_single(value: object) -> bool:
    return isinstance(value, str | int) or getattr(value, "shape", None) in ((), (1,))


def folder_classes(
    root: Path, source: Source, known: Iterable[str]
) -> tuple[list[Pair], list[str]] | None:
    """The files with their folders in `ImageFolder`'s order, and the folders' names; None if flat.

    Folders whose names are all `known` to be classes are never taken for splits.
    """
    places = {file: file.relative_to(root).parts[:-1] for file in source_files(source) if file}
    loose = [file for file, place in places.items() if not place]
    inside = defaultdict(set)
    for place in filter(None, places.values()):
        inside[place[0]].add(place[1:])
    if not inside or (loose and len(inside) == 1):
        return None
    first, *others = inside.values()
    alike = others and len(first) > 1 and all(other == first for other in others)
    classes_within = all(len(place) == 1 and not _SPLIT.fullmatch(place[0]) for place in first)
    splits = all(map(_SPLIT.fullmatch, inside)) or (alike and classes_within)
    if splits and not set(inside) <= set(known):
        raise ValueError(
            f"{root} holds splits, not classes. Give one, such as {root / min(inside)}. If "
            f"{sorted(inside)[:5]} are classes after all, name them in class_names=."
        )
    if loose:
        message = f"Left out {len(loose):,} pictures in no class's folder, such as {loose[0]}."
        warnings.warn(message, stacklevel=4)
    files = [file for file, place in places.items() if place]
    files.sort(key=lambda file: (places[file][0], str(file.parent), file.name))
    names = sorted(p.name for p in root.iterdir() if p.is_dir() and not is_hidden(p.name))
    return [(file, places[file][0]) for file in files], names


def source_classes(source: Source, key: str | None) -> tuple[list[Class], list[str] | None]:
    """The labels and the class names that are known without reading, if any.

    Those are a list's labels, and what torchvision's and Hugging Face's sets list.
    """
    if isinstance(source.pairs, list):
        return [class_of(label, key) for _, label in source.pairs], None
    dataset = source.dataset
    if getattr(dataset, "target_transform", None) is not None:
        return [], None
    names, numbered = getattr(dataset, "classes", None), getattr(dataset, "class_to_idx", None)
    if isinstance(numbered, dict):  # it decides the labels
        by_number = {number: name for name, number in reversed(numbered.items())}
        names = [by_number.get(number, number) for number in range(max(by_number) + 1)]
    targets = getattr(dataset, "targets", getattr(dataset, "labels", None))
    if isinstance(dataset, TensorDataset) and len(dataset.tensors) > 1:
        targets = dataset.tensors[1]
    columns = getattr(dataset, "column_names", None) or ()
    label = next(iter(source.pairs))[1] if source.total and columns else None
    if isinstance(label, Mapping) and (key := _label_key(label, key)) in columns:
        names = getattr(dataset.features[key], "names", None)
        targets = list(dataset.with_format(None)[key])
    classes: list[Class] = []
    if isinstance(targets, _LISTS) and source.total and len(targets) == len(dataset):
        classes = [class_of(targets[i]) for i in source.indices]
    if not isinstance(names, list | tuple):
        return classes, None
    return classes, [str(name[0] if isinstance(name, tuple) else name) for name in names]


def source_files(source: Source) -> list[Path | None]:
    """Each picture's file, where it is known without reading. It is empty for a stream."""
    found: list[object] = [None] * (source.total or 0)
    if isinstance(source.pairs, list):
        found = [picture for picture, _ in source.pairs]
    elif isinstance(samples := getattr(source.dataset, "samples", None), list) and source.total:
        found = [next(iter(samples[i])) if type(samples[i]) is tuple else 0 for i in source.indices]
    return [Path(file) if isinstance(file, str | Path) else None for file in found]


def short_names(files: Sequence[Path | None], root: Path | None = None) -> list[str | None]:
    """Each file's path within `root`, by default the deepest folder that holds them all."""
    if root is None and any(files):
        root = Path(os.path.commonpath([os.path.abspath(file.parent) for file in files if file]))
    return [Path(os.path.relpath(file, root)).as_posix() if file else None for file in files]


def given_classes(
    labels: Iterable[int | str] | Mapping[str, int | str],
    files: Sequence[Path | None],
    names: Sequence[str | None],
) -> list[Class]:
    """The user's labels, given in the pictures' order or under the files' `names`."""
    if not isinstance(labels, Iterable):
        raise TypeError(f"labels must be a list, an array or a dict, got {type(labels).__name__}.")
    table = dict(labels.items()) if hasattr(labels, "items") else {}  # a pandas Series too
    if isinstance(labels, Mapping) or any(isinstance(key, str) for key in table):
        by_name = {Path(str(key).replace("\\", "/")).as_posix(): v for key, v in table.items()}
        counts, labels = Counter(file.name for file in files if file), []
        for file, name in zip(files or [None], names or [None], strict=True):
            if file is None:
                raise ValueError("labels is a dict of file names, and these pictures have none.")
            keys = [str(name), file.as_posix()] + ([file.name] if counts[file.name] == 1 else [])
            if not (found := [by_name[key] for key in keys if key in by_name]):
                raise ValueError(f"labels has no entry {name!r}; its keys are like {[*table][:2]}.")
            labels.append(found[0])
    classes: list[Class] = []
    for row, label in enumerate(labels):
        try:
            classes.append(class_of(label))
            if classes[-1] is None:
                raise ValueError("It is neither a whole number, a name nor a one-hot vector.")
        except ValueError as error:
            raise ValueError(f"labels[{row}] will not do. {error}") from None
    return classes
