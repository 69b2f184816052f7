"""Pictures with label images: one mask for each part, resized and cropped like its picture."""

import numbers
import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageColor
from scipy.io import loadmat

from .._core.files import PathLike
from .._core.progress import progress
from .._core.validation import Array, RandomState, draw_seed
from .images import MAX_BATCH_BYTES, empty_batch, find_images, read_picture
from .pixels import square, upright
from .samples import Sample
from .sources import SUFFIXES, walk

Label = int | str
Paths = PathLike | Sequence[PathLike]
Masked = tuple[Image.Image, Mapping[str, Array]]  # a picture, and each part's mask
MAX_UNNAMED_PARTS = 64
_ARRAYS = {".npy", ".mat"}
_TURN = ExifTags.Base.Orientation  # 2 to 4 keep a picture's width, 5 to 8 swap it for its height
_SMALLEST_CROP = 0.7  # of the short side
_COLOUR = 1 << 32  # added to 0xRRGGBB, so that no colour is taken for a number


def load_masks(
    pictures: Paths,
    masks: Paths,
    parts: Mapping[str, Label | Sequence[Label]] | None = None,
    size: int = 224,
    *,
    suffix: str = "",
    random_crop: bool = False,
    random_state: RandomState = 0,
) -> Sample:
    """Read pictures with their label images, and return a mask for each part.

    Parameters
    ----------
    pictures : path or list of paths
        Files and folders, as in `find_images`.
    masks : path or list of paths
        The label images, each named like its picture and of its size: grey, palette, 16-bit or
        colour pictures in a lossless format, or .npy or .mat files that hold one array.
    parts : dict, optional
        For each part, its label or a list of labels. A label is a number (a grey level or a
        palette index) or a colour such as "#ff0000". Without it, every label but 0 and black is a
        part, named by its number or colour; there may be 64.
    size : int
        The side of the result.
    suffix : str
        What a label image's name adds to its picture's, such as "_mask".
    random_crop : bool
        Keep a square of 70 to 100% of the short side, at a random place, and not the central one.
    random_state : int, Generator or None

    Returns
    -------
    Sample
        With `images`, uint8 (N, 3, size, size), and `masks`, {part: (N, size, size) bool}.
    """
    pairs = match_files(pictures, masks, suffix)
    if parts is None:
        found = sorted(_labels_in(pairs.values()) - {0, _COLOUR})
        if not 0 < len(found) <= MAX_UNNAMED_PARTS:
            raise ValueError(
                f"The label images hold {len(found):,} labels besides 0, and 1 to "
                f"{MAX_UNNAMED_PARTS} would do. If they were smoothed or resized, export them "
                'again; else say which to read, as in parts={"wheel": 3}.'
            )
        codes = {_spell(code): [code] for code in found}
    elif isinstance(parts, Mapping) and parts:
        codes = {part: _codes(part, labels) for part, labels in parts.items()}
    else:
        raise TypeError(f'parts must name each part\'s label, as in {{"wheel": 3}}; got {parts!r}.')
    items = (read_pair(*pair, codes) for pair in pairs.items())
    crop_seed = draw_seed(random_state) if random_crop else None
    sample = crop_together(items, len(pairs), list(codes), size, crop_seed)
    if empty := [part for part, mask in sample.masks.items() if not mask.any()]:
        held = ", ".join(map(_spell, sorted(_labels_in(list(pairs.values())[:10]))[:20]))
        warnings.warn(f"No picture shows {empty}. The first labels are {held}.", stacklevel=2)
    return sample


def match_files(pictures: Paths, masks: Paths, suffix: str = "") -> dict[Path, Path]:
    """Return each picture's label image, that of its stem; among several, by folder."""
    by_stem = defaultdict(list)
    for source in [masks] if isinstance(masks, str | os.PathLike) else masks:
        place = Path(source).expanduser()
        if not place.exists():
            raise FileNotFoundError(f"There is no file or folder '{source}' of label images.")
        for path in walk(place, SUFFIXES | _ARRAYS) if place.is_dir() else [place]:
            if path.stem.lower().endswith(suffix.lower()):
                by_stem[path.stem.lower()].append(path)
    labels = {path.resolve() for paths in by_stem.values() for path in paths}
    paths = [path for path in find_images(pictures) if path.resolve() not in labels]
    advice = 'Keep them in two folders, or say how the labels\' names end, as in suffix="_mask".'
    if not paths:
        raise ValueError(f"The pictures cannot be told from the label images. {advice}")
    pairs: dict[Path, Path] = {}
    for path in paths:
        found = by_stem[(path.stem + suffix).lower()]
        found = [label for label in found if label.parent.name == path.parent.name] or found
        if not found:
            raise FileNotFoundError(f"{path} has no label image {path.stem}{suffix}. {advice}")
        if len(found) > 1:
            raise ValueError(f"Both {found[0]} and {found[1]} could be the labels of {path}.")
        if pairs.setdefault(found[0], path) != path:
            raise ValueError(f"{found[0]} could be the labels of {pairs[found[0]]} or of {path}.")
    return {path: label for label, path in pairs.items()}


def read_pair(path: Path, label_path: Path, codes: Mapping[str, Sequence[int]]) -> Masked:
    """Read a picture and its label image; `codes` holds each part's labels."""
    picture, labels = read_picture(path), _open_labels(label_path)
    if labels.size != picture.size:
        raise ValueError(
            f"{path}, as a viewer shows it, has width and height {picture.size}, and its labels "
            f"{label_path} have {labels.size}. Use the pictures as they were labelled."
        )
    with Image.open(path) as opened:
        turn = opened.getexif().get(_TURN)
    keeps_size = turn in range(2, 9 if labels.width == labels.height else 5)
    if keeps_size and turn != labels.info.get("turn"):
        raise ValueError(
            f"{path} is turned by its EXIF tag, and its labels fit either way. Save it as it was "
            "labelled and without the tag, as PIL.ImageOps.exif_transpose does."
        )
    wanted = {code >= _COLOUR for own in codes.values() for code in own}
    layers = [_colours(labels) if in_colour else _values(labels) for in_colour in wanted]
    if wanted == {False} and layers[0].max() >= _COLOUR:
        held = ", ".join(map(_spell, np.unique(layers[0])[:10].tolist()))
        raise ValueError(f"{label_path} is in colour, so give the parts as colours: {held}.")
    return picture, {part: np.isin(layers, own).max(axis=0) for part, own in codes.items()}


def crop_together(
    items: Iterable[Masked], count: int, parts: Sequence[str], size: int, crop_seed: int | None
) -> Sample:
    """Resize and crop pictures and their masks alike: at random, or without a seed centrally."""
    images = empty_batch(count, size)
    if count * len(parts) * size**2 > MAX_BATCH_BYTES:
        raise ValueError(
            f"Masks of {len(parts)} parts in {count:,} pictures of size {size} are past the limit "
            f"of {MAX_BATCH_BYTES / 2**30:g} GiB. Take fewer pictures or parts, or a smaller size."
        )
    masks = {part: np.zeros((count, size, size), bool) for part in parts}
    for row, (picture, whole) in enumerate(progress(items, "Reading masks", count)):
        box = None
        if crop_seed is not None:
            rng = np.random.default_rng([crop_seed, row])
            side = max(1, round(min(picture.size) * rng.uniform(_SMALLEST_CROP, 1)))
            left, top = (int(rng.integers(length - side + 1)) for length in picture.size)
            box = (left, top, left + side, top + side)
        images[row] = np.asarray(square(picture.crop(box), size)).transpose(2, 0, 1)
        for part in parts:
            if whole[part].any():
                coverage = square(Image.fromarray(whole[part].astype(np.float32)).crop(box), size)
                masks[part][row] = np.asarray(coverage) >= 0.5
    return Sample(images, masks=masks)


def read_array(path: Path) -> Array:
    """Return the one array that a .npy or .mat file holds."""
    try:
        if path.suffix.lower() == ".npy":
            return np.load(path)
        (array,) = (value for name, value in loadmat(path).items() if name[0] != "_")
    except Exception as error:  # NumPy and SciPy each report damage in their own way
        raise ValueError(f"Cannot read one array from {path}: {error}") from error
    return array


def _open_labels(path: Path) -> Image.Image:
    if path.suffix.lower() in _ARRAYS:
        array = read_array(path)
        if array.ndim != 2 or array.dtype.kind not in "biuf" or (array % 1 != 0).any():
            raise ValueError(f"{path} must hold one array (H, W) of whole numbers.")
        return Image.fromarray(array.astype(np.int32))

    def decode(image: Image.Image) -> Image.Image:
        if image.format in ("JPEG", "MPO"):
            raise ValueError("JPEG changes a label image's values. Export the labels as PNG")
        tag = image.getexif().get(_TURN)
        image = upright(image)
        image.info["turn"] = tag
        return image

    return read_picture(path, decode)


def _colours(labels: Image.Image) -> Array:
    """Each pixel's colour as a code. Transparent pixels count as black."""
    rgba = np.asarray(labels.convert("RGBA")).astype(np.int64)
    return _COLOUR + (rgba[..., :3] @ [1 << 16, 1 << 8, 1]) * (rgba[..., 3] > 0)


def _values(labels: Image.Image) -> Array:
    """Each pixel's number; in a picture that is neither grey nor a palette, its colour."""
    if len(labels.getbands()) == 1:
        return np.asarray(labels).astype(np.int64)
    colours = _colours(labels)
    return colours & 255 if (colours == _COLOUR + (colours & 255) * 0x010101).all() else colours


def _labels_in(paths: Iterable[Path]) -> set[int]:
    found = {int(code) for path in paths for code in np.unique(_values(_open_labels(path)))}
    if max(found) >= _COLOUR:  # beside colours, a picture that is all grey holds colours too
        return {_COLOUR + code * 0x010101 if code < 256 else code for code in found}
    return found


def _codes(part: str, labels: Label | Sequence[Label]) -> list[int]:
    if isinstance(labels, tuple) and len(labels) == 3 and not isinstance(labels[0], str):
        raise ValueError(
            f"parts[{part!r}] = {labels} could be a colour or three labels. Write a colour as "
            f'"rgb{labels}", and several labels as a list.'
        )
    given = [labels] if isinstance(labels, str) or not isinstance(labels, Iterable) else [*labels]
    if not given or not all(isinstance(label, str | numbers.Integral) for label in given):
        raise TypeError(f'parts[{part!r}] must be whole numbers or colours like "#ff0000".')
    return [_colour(label) if isinstance(label, str) else int(label) for label in given]


def _colour(name: str) -> int:
    return _COLOUR + int.from_bytes(bytes(ImageColor.getrgb(name)[:3]), "big")


def _spell(code: int) -> str:
    return f"#{code - _COLOUR:06x}" if code >= _COLOUR else str(code)
