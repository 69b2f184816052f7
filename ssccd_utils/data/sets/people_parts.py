"""People with masks of hair, skin and clothes: Clothing Co-Parsing, or the scenes."""

from pathlib import Path

from ..._core.files import PathLike, faces_allowed
from ..images import find_images
from ..masks import match_files, read_array
from ..samples import find_in, holding, locate
from .parts import PartSet, name_order

_SHOES = "boots clogs flats heels loafers pumps sandals shoes sneakers wedges"
_NAMES = {
    "hair": ["hair"],
    "skin": ["skin"],
    "shoes": _SHOES.split(),
    "bag": ["bag", "purse", "wallet"],
    "trousers": ["pants", "jeans", "leggings"],
}
_FOLDERS = ("clothing-co-parsing", "clothing-co-parsing-master", "people")
_LAYOUT = "photos/, annotations/pixel-level/ and label_list.mat"


class _People(PartSet):
    _noun, _random_crop = "people", True
    _drawn = {"body": ["body"], "wheel": ["wheels"], "glass": ["windows"]}

    def _open(self, folder: Path) -> None:
        names = [str(name.item()) for name in read_array(folder / "label_list.mat").flat]
        labels = {p: [i for i, n in enumerate(names) if n in own] for p, own in _NAMES.items()}
        self._labels = {part: own for part, own in labels.items() if own}
        self.parts, self.all_parts = list(self._labels), list(self._labels)
        masks = find_in(folder, "annotations/pixel-level")
        # Only some of the published photographs have labels for their pixels.
        photos = [p for p in find_images(folder / "photos") if (masks / f"{p.stem}.mat").is_file()]
        if not photos:
            raise ValueError(f"No picture in {folder / 'photos'} has its .mat file in {masks}.")
        self._pictures = sorted(photos, key=lambda path: name_order(path.stem))
        self._label_files = match_files(photos, masks)
        self.note = (
            f"People: {len(photos):,} photographs of Clothing Co-Parsing, with labels by "
            "Yang, Luo and Lin (2014). The people can be recognised: do not publish them."
        )


def people(root: PathLike | None = None) -> PartSet:
    """Open people with masks of "hair", "skin", "shoes", "bag" and "trousers".

    They are never downloaded. Without clothing-co-parsing under SSCCD_DATA, or with
    SSCCD_FACES=0, the scenes stand in.

    Parameters
    ----------
    root : path, optional
        A copy of Clothing Co-Parsing's repository. If it is missing, that is an error.
    """
    reason = (
        "For real people, put the folder clothing-co-parsing under SSCCD_DATA, and leave "
        "SSCCD_FACES unset."
    )
    if root is None and not faces_allowed():
        return _People(None, reason)
    return _People(locate(root, _FOLDERS, holding("label_list.mat"), _LAYOUT), reason)
