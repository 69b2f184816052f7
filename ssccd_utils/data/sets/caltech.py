"""Caltech-101, some of whose classes carry marks of how their pictures were prepared."""

from dataclasses import dataclass
from pathlib import Path

from ..._core.files import PathLike
from ..._core.validation import check_choice
from ..images import find_images
from ..samples import holding
from . import download

_INSIDE = "101_ObjectCategories"


@dataclass(frozen=True)
class Caltech:
    """What `caltech` returns: the `folder` of class folders, if there is one, and a `note`."""

    folder: Path | None
    note: str

    @property
    def real(self) -> bool:
        """Whether the data set was found."""
        return self.folder is not None

    def files(self, name: str) -> list[Path]:
        """The pictures of one class, in the order of their names. The faces are left out."""
        if self.folder is None:
            raise FileNotFoundError(self.note)
        classes = sorted(p.name for p in self.folder.glob("*/") if not p.name.startswith("Faces"))
        return find_images(self.folder / check_choice(name, "name", classes))


def caltech(root: PathLike | None = None) -> Caltech:
    """Find Caltech-101 under SSCCD_DATA, or download it there. Nothing stands in for it.

    Parameters
    ----------
    root : path, optional
        The folder that holds 101_ObjectCategories. If it is missing, that is an error.
    """
    names = ["caltech-101", "caltech101"]
    folder, reason = download.obtain(download.CALTECH, root, names, holding(_INSIDE), _INSIDE)
    note = "Photographs: Caltech-101, by Li, Andreetto, Ranzato and Perona."
    return Caltech(folder / _INSIDE, note) if folder else Caltech(None, reason)
