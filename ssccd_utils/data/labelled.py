"""A bounded, stratified sample of a user's pictures, with their labels and names."""

import hashlib
import itertools
import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from .._core.validation import Array, RandomState, as_rng, check_int
from .images import read_each, square_reader
from .labels import (
    UNLABELLED,
    Class,
    Labels,
    class_of,
    folder_classes,
    given_classes,
    short_names,
    source_classes,
    source_files,
)
from .sources import Pair, Picture, open_source

Read = TypeVar("Read")
_CANDIDATES = 4  # pictures read for each one kept, where only reading tells the labels


@dataclass(frozen=True, eq=False, repr=False)
class Labelled:
    """Pictures as `load_labelled` returns them, in the order of their source.

    Attributes
    ----------
    images : (N, 3, S, S) uint8 array
    labels : (N,) int array or None
    class_names : list of str or None
        The name of each label, also of those that no picture here has.
    files : list of Path or None
        For each picture, its file if it has one.
    rows : (N,) int array
        Each picture's place in the source.
    total : int or None
        The number of pictures in the source; None for a stream that was not read to its end.
    """

    images: Array
    labels: Array | None
    class_names: list[str] | None
    files: list[Path | None]
    rows: Array
    total: int | None

    def __len__(self) -> int:
        return len(self.images)

    def __repr__(self) -> str:
        classes = "no labels" if self.labels is None else f"{len(set(self.labels))} classes"
        return f"Labelled({len(self)} pictures of size {self.images.shape[-1]}, {classes})"


def load_labelled(
    source: object,
    n: int | None = None,
    size: int = 224,
    *,
    labels: Labels = None,
    class_names: Sequence[str] | None = None,
    skip_unreadable: bool = False,
    random_state: RandomState = 0,
) -> Labelled:
    """Read at most `n` pictures with their labels, without loading a large source whole.

    Parameters
    ----------
    source : anything that `load_images` takes
        In a folder of class folders, classes and files have torchvision's `ImageFolder` order.
    n : int, optional
        The classes take turns to give a random picture, until there are `n`. Where only reading
        tells the labels, they choose among `4 * n` random pictures, or the first of a stream.
    size : int
        The side of the result.
    labels : list, dict, str or False, optional
        In place of the source's own: a number or a name for each picture, in their order or by
        file name or path within the folder; the key of the label in items that are dicts; or False
        for none.
    class_names : list of str, optional
        The name of each label. Labels that are names, such as those of folders, are numbered by
        this list, and else in sorted order.
    skip_unreadable : bool
        As in `load_images`.
    random_state : int, Generator or None
    """
    if isinstance(class_names, str | dict | set):
        raise TypeError(f"class_names must be a list in the labels' order, got {class_names!r}.")
    names = None if class_names is None else [str(name) for name in class_names]
    catalogue = Catalogue(source, labels, names or ())
    n = None if n is None else check_int(n, "n")
    total = catalogue.total or 0
    read = square_reader(min(n or total, total), size)
    drawn = catalogue.draw(n, read, skip_unreadable, as_rng(random_state))
    numbers = drawn.labels
    if numbers is not None and names is not None:
        if drawn.names:
            own = [drawn.names[number] for number in numbers]
            if missing := sorted(set(own) - set(names)):
                raise ValueError(f"class_names lacks the labels {missing[:10]}.")
            numbers = np.array([names.index(name) for name in own])
        elif numbers.max() >= len(names):
            raise ValueError(f"The labels reach {numbers.max()}, past 0 to {len(names) - 1}.")
    files = [catalogue.files[row] if catalogue.files else None for row in drawn.rows]
    images = np.array(drawn.pictures)
    return Labelled(images, numbers, names or drawn.names, files, drawn.rows, catalogue.total)


@dataclass
class Drawn(Generic[Read]):
    """The pictures that were read, their rows in the source, and their numbered classes."""

    pictures: list[Read]
    rows: Array
    labels: Array | None
    names: list[str] | None
    skipped: int


class Catalogue:
    """What can be known of a source's pictures without reading them, and a way to draw some.

    `files`, `short` and `classes` have an entry for each picture, or are empty if only reading
    would tell. `known` holds names that are certain to be classes.
    """

    def __init__(self, pictures: object, labels: Labels, known: Iterable[str]) -> None:
        self.source, self.labels = open_source(pictures), labels
        self.key = labels if isinstance(labels, str) else None
        self.classes: list[Class] = []
        self.names: list[str] | None = None
        root = Path(pictures).expanduser() if isinstance(pictures, str | os.PathLike) else None
        root = root if root and root.is_dir() else None
        if root and labels is None and (found := folder_classes(root, self.source, known)):
            self.source.pairs, self.names = found
        self.total, self.files = self.source.total, source_files(self.source)
        self.short = short_names(self.files, root)
        if labels is None or isinstance(labels, str):
            self.classes, names = source_classes(self.source, self.key)
            self.names = self.names or names
        elif labels is not False:
            self.classes = given_classes(labels, self.files, self.short)
            self._check_length()

    def draw(
        self, n: int | None, read: Callable[[Picture], Read], skip: bool, rng: np.random.Generator
    ) -> Drawn[Read]:
        """Read at most `n` pictures, for which the classes take turns."""
        pairs, unlabelled = self.source.pairs, self.labels is False
        # Where the labels are known beforehand, the pictures read are the sample itself.
        limit = n if n is None or unlabelled or (self.classes and self.total) else _CANDIDATES * n
        chosen: Iterable[tuple[int, Pair]]
        if isinstance(pairs, Iterator):
            chosen, count = enumerate(itertools.islice(pairs, limit)), None
        else:
            order = _take_turns(self.classes or [None] * len(pairs), limit, rng)
            chosen, count = ((row, pairs[row]) for row in order), len(order)
        tried: list[int] = []

        def read_row(item: tuple[int, Pair]) -> tuple[Read, Class]:
            row, (picture, label) = item
            tried.append(row)
            if self.labels is None or self.key:
                return read(picture), class_of(label, self.key)
            return read(picture), self.classes[row] if row < len(self.classes) else None

        found = [(row, *result) for (row, _), result in read_each(chosen, read_row, skip, count)]
        rows, pictures, classes = zip(*found, strict=True)
        if isinstance(pairs, Iterator):
            self._finish_stream(pairs, len(tried))
        keep = _take_turns(classes, n, rng)
        numbers, names = self._number([classes[i] for i in keep], classes)
        skipped = len(tried) - len(rows)
        return Drawn([pictures[i] for i in keep], np.take(rows, keep), numbers, names, skipped)

    def origin(self, row: int) -> object:
        """What is equal for two rows that are one picture, whatever a transform makes of them."""
        if self.files and (file := self.files[row]) and file.is_file():
            return hashlib.sha256(file.read_bytes()).hexdigest()
        return self.source.indices[row] if self.source.indices else row

    def _finish_stream(self, rest: Iterator[Pair], count: int) -> None:
        if next(rest, None) is None:
            self.total = count
            self._check_length()
        else:
            message = f"Only the stream's first {count:,} pictures were read."
            warnings.warn(f"{message} If sorted, shuffle it.", stacklevel=4)

    def _check_length(self) -> None:
        if self.classes and self.total not in (None, len(self.classes)):
            raise ValueError(f"There are {len(self.classes):,} labels for {self.total:,} pictures.")

    def _number(
        self, classes: list[Class], every: Sequence[Class]
    ) -> tuple[Array | None, list[str] | None]:
        """Return the classes as numbers, and the names that go with those."""
        if set(classes) <= {None, -1}:  # unlabelled test sets hold -1
            return None, self.names
        if None in classes:
            raise ValueError(f"Some pictures have a label and others have none. {UNLABELLED}")
        if any(isinstance(label, str) for label in classes):
            names = self.names or sorted({str(label) for label in [*self.classes, *every]})
            return np.array([names.index(str(label)) for label in classes]), names
        numbers = np.array(classes, np.int64)
        if numbers.min() < 0 or (self.names and numbers.max() >= len(self.names)):
            raise ValueError(
                f"The labels run from {numbers.min()} to {numbers.max()}. They must not be "
                "negative, nor lie past the names that the data set gives its classes."
            )
        return numbers, self.names


def _take_turns(classes: Sequence[Class], n: int | None, rng: np.random.Generator) -> list[int]:
    """Choose `n` rows, the classes taking turns, and return them in ascending order."""
    queues = defaultdict(list)
    for row in rng.permutation(len(classes)).tolist():
        queues[classes[row]].append(row)
    turns = (
        row for turn in itertools.zip_longest(*queues.values()) for row in turn if row is not None
    )
    return sorted(itertools.islice(turns, n))
