"""Finding picture files, and reading them into one array."""

import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image, UnidentifiedImageError
from torch import Tensor

from .._core.progress import progress
from .._core.validation import Array, check_int
from .pixels import MAX_PIXELS, from_array, square, to_rgb
from .sources import EMPTY, Picture, is_pixels, open_source

T = TypeVar("T")
Read = TypeVar("Read")
MAX_SIZE = 4096
MAX_BATCH_BYTES = 4 * 2**30


class UnreadableError(ValueError):
    """A picture is damaged, missing or too large."""


def find_images(source: object, skip_unreadable: bool = False) -> list[Path]:
    """List the files that `load_images` reads, in the order of its rows.

    Parameters
    ----------
    source : path or list of paths
        A folder is searched with its subfolders and sorted by path, leaving out hidden files and
        folders and everything that is not a picture. A list keeps its own order.
    skip_unreadable : bool
        Decode each file and leave out, with a warning, those that `load_images` would skip.
    """
    paths = []
    for item, _ in open_source(source).pairs:
        if not isinstance(item, Path):
            raise TypeError(f"source must be a path or a list of paths, got {type(item).__name__}.")
        paths.append(item)
    if skip_unreadable:
        return [path for path, _ in read_each(paths, read_picture, True, len(paths))]
    return paths


def load_images(source: object, size: int = 224, skip_unreadable: bool = False) -> Array:
    """Read pictures as RGB, resize the short side to `size` and keep the central square.

    Greyscale, palette, CMYK and 16-bit pictures are converted, transparent ones are laid over
    white, and EXIF rotation is applied. Of several frames or pages, the first is read.

    Parameters
    ----------
    source : path, PIL image, array, a list of these, Dataset or DataLoader
        Files and folders as in `find_images`; pictures in memory as in `as_images`. Labels and
        masks that come with the pictures are left out. A shuffled loader is read in its Dataset's
        order, so that two calls give matching rows.
    size : int
        The side of the result, at most 4,096.
    skip_unreadable : bool
        Leave out, with a warning that names them, files that are damaged or have more than
        80 million pixels. Otherwise the first such file is an error.

    Returns
    -------
    (N, 3, size, size) uint8 array
    """
    opened = open_source(source)
    read = square_reader(opened.total, size)
    rows = read_each(opened.pairs, lambda pair: read(pair[0]), skip_unreadable, opened.total)
    return np.fromiter((row for _, row in rows), np.dtype((np.uint8, (3, size, size))))


def as_images(images: object, size: int | None = None) -> Array:
    """Return pictures in any accepted form as uint8 (N, 3, H, W), without copying where possible.

    Parameters
    ----------
    images : array, tensor, or anything else that `load_images` takes
        An array is one picture (H, W), (H, W, C) or (C, H, W), or a batch of such, with C = 1, 3
        or 4. Where both readings fit, a single NumPy picture is taken as (H, W, C), and a batch or
        a tensor as channels first. Values are integers in 0..255, uint16, booleans, or floats in
        [0, 1]. Transparent pixels are laid over white.
    size : int, optional
        Resize and crop as `load_images` does. Without it, the pictures must be of one size.
    """
    if isinstance(images, np.ndarray | Tensor) and is_pixels(images):
        batch = from_array(images)
        if len(batch) and (size is None or batch.shape[2:] == (size, size)):
            return batch
    if size is not None:
        return load_images(images, size)
    read = read_each((picture for picture, _ in open_source(images).pairs), read_picture)
    pictures = [np.asarray(picture).transpose(2, 0, 1) for _, picture in read]
    sizes = sorted({picture.shape[1:] for picture in pictures})
    if len(sizes) > 1:
        raise ValueError(
            f"images differ in size, such as {sizes[0]} and {sizes[-1]}. "
            "Bring them to one size with load_images(images, size=...)."
        )
    return np.ascontiguousarray(np.stack(pictures))


def empty_batch(count: int, size: int) -> Array:
    """Allocate uint8 (count, 3, size, size), unless that is past the limits."""
    check_batch(count, size)
    return np.empty((count, 3, size, size), np.uint8)


def check_batch(count: int, size: int) -> None:
    """Refuse a number or a size of pictures that is past the limits."""
    size = check_int(size, "size", maximum=MAX_SIZE)
    if count * 3 * size**2 > MAX_BATCH_BYTES:
        raise ValueError(
            f"{count:,} pictures of size {size} are past the limit of "
            f"{MAX_BATCH_BYTES / 2**30:g} GiB, which holds {MAX_BATCH_BYTES // (3 * size**2):,}. "
            "Take fewer, as in load_labelled(source, n=1000).images, or a smaller size."
        )


def square_reader(expected: int | None, size: int) -> Callable[[Picture], Array]:
    """A function that reads pictures as uint8 (3, size, size), until they pass the limit."""
    check_batch(expected or 0, size)
    counts = itertools.count(1)

    def read(picture: Picture) -> Array:
        image = read_picture(picture)
        check_batch(next(counts), size)
        return np.asarray(square(image, size)).transpose(2, 0, 1)

    return read


def read_picture(
    source: Picture, convert: Callable[[Image.Image], Image.Image] = to_rgb
) -> Image.Image:
    """Decode one picture as RGB. Its size is checked from the header, before any pixel is read."""
    if isinstance(source, np.ndarray | Tensor):
        return Image.fromarray(from_array(source)[0].transpose(1, 2, 0))
    try:
        if isinstance(source, Image.Image):  # Pillow decodes lazily, so damage may show only now
            return convert(source)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # ours is stricter
            # Given a name instead of a file, Pillow maps plain TIFFs and scrambles rotated ones.
            with source.open("rb") as file, Image.open(file) as image:
                return convert(image)
    except Image.DecompressionBombError:
        reason = f"It has too many pixels: the limit is {MAX_PIXELS:,}. Scale it down first."
    except UnidentifiedImageError:
        reason = "It is damaged, or in a format that Pillow cannot open; save it as JPEG or PNG."
    except MemoryError:
        raise
    except Exception as error:  # each of Pillow's decoders reports damage in its own way
        reason = str(error).rstrip(".") + "."
    name = getattr(source, "filename", "") or source
    raise UnreadableError(f"Cannot read the picture {name}: {reason}")


def read_each(
    items: Iterable[T], read: Callable[[T], Read], skip: bool = False, total: int | None = None
) -> Iterator[tuple[T, Read]]:
    """Yield each item with what `read` makes of it. With `skip`, pass over unreadable pictures."""
    failures, count = [], 0
    for item in progress(items, "Reading pictures", total):
        count += 1
        try:
            yield item, read(item)
        except UnreadableError as error:
            if not skip:
                advice = "load_images(..., skip_unreadable=True) goes on without it."
                raise UnreadableError(f"{error} {advice}") from None
            failures.append(str(error))
    if count == 0:
        raise ValueError(EMPTY)
    if len(failures) == count:
        raise ValueError(f"None of the {count} files could be read. {failures[0]}")
    if failures:
        report = "\n".join(failures)
        warnings.warn(f"Skipped {len(failures)} of {count} pictures.\n{report}", stacklevel=3)
