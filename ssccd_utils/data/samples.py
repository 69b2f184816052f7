"""What the data sets share: the form of a sample, and how one is drawn and found."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from .._core.files import PathLike, data_dir
from .._core.validation import Array

Fits = Callable[[Path], bool]
SPLITS = ("train", "test")


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """Pictures drawn from a data set, with what is known about them.

    Attributes
    ----------
    images : (N, 3, S, S) uint8 array
    labels : (N,) int array or None
        The class of each picture; for photographs, its ImageNet index.
    attributes : dict of (N,) bool arrays
    masks : dict of (N, S, S) bool arrays
    """

    images: Array
    labels: Array | None = None
    attributes: dict[str, Array] = field(default_factory=dict)
    masks: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.images)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)} pictures of size {self.images.shape[-1]})"


def at_most(n: int, available: int, what: str) -> int:
    """Return how many of `n` pictures can be had, and warn when that is fewer."""
    if available == 0:
        raise ValueError(f"There are no {what}.")
    if n > available:
        message = f"Asked for {n:,} {what}, and there are {available:,}: using them all."
        warnings.warn(message, stacklevel=3)
    return min(n, available)


def locate(root: PathLike | None, names: Iterable[str], fits: Fits, layout: str) -> Path | None:
    """Find a data set's folder: `root` itself, or one of `names` in it or under SSCCD_DATA.

    Finding none is an error when the caller named a `root`, and None otherwise.
    """
    base = data_dir() if root is None else Path(root).expanduser()
    if base.is_dir():
        present = {path.name.lower(): path for path in sorted(base.iterdir()) if path.is_dir()}
        for folder in [*(present[name] for name in names if name in present), base]:
            if fits(folder):
                return folder
    if root is None:
        return None
    problem = "does not hold the data" if base.is_dir() else "is not a folder"
    raise FileNotFoundError(f"root='{base}' {problem}. It must hold {layout}.")


def holding(*paths: str) -> Fits:
    """The test for a folder that holds one of these paths."""
    return lambda folder: any((folder / path).exists() for path in paths)


def find_in(folder: Path, *paths: str) -> Path:
    """Return the first of these paths that a data set's folder holds."""
    for path in paths:
        if (folder / path).exists():
            return folder / path
    raise FileNotFoundError(f"{folder} is incomplete. It must hold {' or '.join(paths)}.")
